#!/usr/bin/env python3
"""Checks each link of the manual to a file or a heading, and each page that the code names."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pages import ROOT, all_pages, read_page


def links_of(page: Path) -> Iterator[tuple[int, str]]:
    for number, line in read_page(page).text.items():
        for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", line)):
            if not re.match(r"[a-z]+:", target):
                yield number, target


def pages_named_in(source: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        for target in re.findall(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", line):
            yield number, target


def errors() -> Iterator[str]:
    links = [(page, page.parent, *link) for page in all_pages() for link in links_of(page)]
    for folder in ("bench", "examples", "include", "src", "tests"):
        for source in sorted(ROOT.glob(f"{folder}/**/*.[ch]pp")):
            links += [(source, ROOT, *link) for link in pages_named_in(source)]
    for source, base, number, target in links:
        name, _, anchor = target.partition("#")
        file = base / name if name else source
        if not file.exists():
            yield f"{source}:{number}: error: there is no {name}"
        elif anchor and anchor not in read_page(file).anchors:
            yield f"{source}:{number}: error: {file.name} has no heading for #{anchor}"

    readme, *pages = all_pages()
    listed = {ROOT / target.partition("#")[0] for _, target in links_of(readme)}
    yield from (f"{readme}: error: no link to {page.name}" for page in pages if page not in listed)


if __name__ == "__main__":
    sys.exit("\n".join(errors()) or 0)
