"""Reads the manual's Markdown: its headings, its fenced blocks and the text between them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = ROOT / "docs/tutorial.md"


@dataclass
class Block:
    language: str
    anchor: str  # Of the heading above it.
    lead: str  # The paragraph before it, as one line.
    first_line: int
    lines: list[str] = field(default_factory=list)


@dataclass
class Page:
    anchors: set[str] = field(default_factory=set)
    blocks: list[Block] = field(default_factory=list)
    text: dict[int, str] = field(default_factory=dict)  # By the number of the line.


def all_pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchor_of(heading: str) -> str:
    """The anchor that GitHub gives a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def read_page(path: Path) -> Page:
    page = Page()
    uses: Counter[str] = Counter()
    anchor = lead = ""
    block: Block | None = None
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        fence = re.fullmatch(r"\s*```(\S*)\s*", line)
        if block and fence:
            block = None
        elif block:
            block.lines.append(line)
        elif fence:
            block = Block(fence[1], anchor, lead, number + 1)
            page.blocks.append(block)
            lead = ""
        else:
            if line:
                lead = f"{lead} {line}" if page.text.get(number - 1) else line
            page.text[number] = line
            if heading := re.fullmatch(r"#+ (.*)", line):
                plain = anchor_of(heading[1])
                anchor = f"{plain}-{uses[plain]}" if uses[plain] else plain
                uses[plain] += 1
                page.anchors.add(anchor)
    if block:
        raise SystemExit(f"{path}:{block.first_line - 1}: error: this block has no end")
    return page
