#!/usr/bin/env python3
"""Compiles the C++ blocks of the manual, and the examples in the public headers' comments.

Each becomes a file under snippets/, named for its page and heading, or for its header and the
declaration that it explains. A context, which is a .cpp file in this folder, declares what the
snippet takes for granted and includes it in the right scope. A block with an #include and a main
function needs none: it is compiled alone.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pages import ROOT, TUTORIAL, all_pages, read_page

CONTEXTS = Path(__file__).resolve().parent
FLAGS = ["-std=c++23", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror",
         "-Wno-unused", "-Wno-unused-parameter", f"-I{ROOT}/include",
         "-Wno-subobject-linkage"]  # GCC takes a snippet for a header.


@dataclass
class Snippet:
    name: str
    source: Path
    first_line: int
    lines: list[str]

    def has(self, start: str) -> bool:
        return any(line.startswith(start) for line in self.lines)

    def is_program(self) -> bool:
        return self.has("#include") and self.has("int main(")

    def place(self, offset: int = 0) -> str:
        return f'#line {self.first_line + offset} "{self.source}"'


def page_snippets(page: Path) -> Iterator[Snippet]:
    for block in read_page(page).blocks:
        if block.language == "cpp":
            yield Snippet(f"{page.stem}/{block.anchor}", page, block.first_line, block.lines)


def declared_name(code: str) -> str:
    """The name that the first declaration in `code` introduces."""
    code = re.sub(r"//.*|\[\[.*?\]\]|\bSEINE_\w+|\brequires\b.*", "", code)
    count = 1
    while count:
        code, count = re.subn(r"<[^<>;{]*>", "", code)
    name = re.search(r"(\w+)\s*(?:final\s*)?(?:[({=;]|:(?!:))", code)
    return name[1] if name else "example"


def header_snippets(header: Path) -> Iterator[Snippet]:
    text = header.read_text(encoding="utf-8")
    stem = header.relative_to(ROOT / "include").with_suffix("").as_posix()
    # An example follows an empty line of the comment, and may have empty lines of its own.
    for example in re.finditer(r"(?<=///\n)(?: *///     .*\n(?: *///\n)?)+", text):
        lines = [line.lstrip()[len("///     "):] for line in example[0].splitlines()]
        name = declared_name(text[example.end():])
        yield Snippet(f"{stem}/{name}", header, text.count("\n", 0, example.start()) + 1, lines)


def all_snippets() -> dict[str, Snippet]:
    """By the path that a context includes. The second of one name ends in .2.inc."""
    found = [each for page in all_pages() if page != TUTORIAL for each in page_snippets(page)]
    for header in sorted(ROOT.glob("include/seine/**/*.hpp")):
        found += header_snippets(header)
    uses: Counter[str] = Counter()
    snippets = {}
    for snippet in found:
        uses[snippet.name] += 1
        repeat = f".{uses[snippet.name]}" if uses[snippet.name] > 1 else ""
        snippets[f"snippets/{snippet.name}{repeat}.inc"] = snippet
    return snippets


def write(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def extract(snippets: dict[str, Snippet], out: Path) -> list[Path]:
    """Writes the files for the contexts to include, and returns the whole programs."""
    for stale in out.glob("snippets/**/*.inc"):
        stale.unlink()
    programs = []
    includes = []
    for name, snippet in snippets.items():
        if snippet.is_program():
            programs.append((out / name).with_suffix(".cpp"))
            write(programs[-1], [snippet.place(), *snippet.lines])
        # A snippet lands in a namespace or a function, so its includes move to the context's top.
        body = [snippet.place()]
        for offset, line in enumerate(snippet.lines):
            is_include = line.startswith("#include")
            includes += [snippet.place(offset), line] if is_include else []
            body.append("" if is_include else line)
        if snippet.has("int main("):
            # In a namespace, main does not return 0 by itself.
            body = ["#pragma GCC diagnostic push", '#pragma GCC diagnostic ignored "-Wreturn-type"',
                    *body, "#pragma GCC diagnostic pop"]
        write(out / name, body)
    write(out / "snippets/includes.inc", includes)
    return programs


def mismatches(snippets: dict[str, Snippet]) -> Iterator[str]:
    included = set()
    for context in sorted(CONTEXTS.glob("*.cpp")):
        for number, line in enumerate(context.read_text(encoding="utf-8").splitlines(), 1):
            if include := re.match(r'#include "(snippets/.*)"', line):
                included.add(include[1])
                if include[1] not in snippets:
                    yield f"{context}:{number}: error: {include[1]} has gone, or has a new name"
    for name, snippet in snippets.items():
        if name not in included and not snippet.is_program():
            yield (f"{snippet.source}:{snippet.first_line}: error: nothing compiles this snippet; "
                   f'a context in tests/docs needs #include "{name}"')


def compile_all(compiler: list[str], files: list[Path], out: Path) -> bool:
    def compiles(file: Path) -> bool:
        return subprocess.run([*compiler, *FLAGS, f"-I{out}", file], check=False).returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(compiles, files)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["list", "extract", "match", "compile"],
                        help="print the snippets' names; write their files; check that snippets "
                        "and contexts match; or compile")
    parser.add_argument("files", nargs="*", type=Path,
                        help="compile only these contexts, and these pages' whole programs")
    parser.add_argument("--out", type=Path, default=ROOT / "build/docs-snippets")
    parser.add_argument("--compiler", type=shlex.split, default=["g++"])
    arguments = parser.parse_args()
    snippets = all_snippets()

    if arguments.action == "list":
        for name, snippet in snippets.items():
            print(f'{snippet.source.relative_to(ROOT)}:{snippet.first_line}: #include "{name}"')
        return 0
    if arguments.action == "match":
        errors = list(mismatches(snippets))
        sys.stderr.writelines(f"{error}\n" for error in errors)
        return 1 if errors else 0
    programs = extract(snippets, arguments.out)
    if arguments.action == "extract":
        return 0
    files = [*sorted(CONTEXTS.glob("*.cpp")), *programs]
    if arguments.files:
        pages = {file.stem for file in arguments.files if file.suffix == ".md"}
        files = [file for file in arguments.files if file.suffix != ".md"]
        files += [program for program in programs if program.parent.name in pages]
    return 0 if compile_all(arguments.compiler, files, arguments.out) else 1


if __name__ == "__main__":
    sys.exit(main())
