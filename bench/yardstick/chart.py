"""An SVG bar chart. Its only input is the Markdown table, so the two cannot disagree."""

from dataclasses import dataclass
from html import escape

# One for each column of ratios. These, and the grey of the text, show on both white and black.
COLOURS = ["#2f7de1", "#6db3f2", "#9aa0a6", "#e8890c", "#c4501b", "#2ea06c"]
TEXT = "#767d86"

PANELS = 3
PANEL_WIDTH = 300
LABEL_WIDTH = 98
LONGEST_BAR = 150
LINE = 15
MARGIN = 10


@dataclass(frozen=True)
class Bar:
    label: str
    figure: str
    """As the table has it."""
    colour: str
    is_best: bool


@dataclass(frozen=True)
class Panel:
    title: str
    bars: list[Bar]


def parse(table: str) -> list[Panel]:
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]]
                          for line in table.strip().splitlines())
    panels = []
    for title, *cells in rows:
        bars = []
        for heading, cell, colour in zip(headings[1:], cells, COLOURS):
            if cell:
                figure, _, name = cell.partition(" ")
                bars.append(Bar(name or heading, figure.strip("*"), colour, "*" in figure))
        panels.append(Panel(title, bars))
    return panels


def text(x: float, y: float, content: str, bold: bool = False, anchor: str = "start") -> str:
    style = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(content)}</text>'


def draw(panel: Panel, left: int, top: int) -> list[str]:
    """Each panel has a scale of its own, from zero, since the ratios span orders of magnitude."""
    unit = LONGEST_BAR / max([1, *(float(bar.figure) for bar in panel.bars)])
    zero = left + LABEL_WIDTH
    shapes = [text(left, top + 11, panel.title, bold=True)]
    for index, bar in enumerate(panel.bars):
        y = top + 4 + LINE * (index + 1)
        width = max(1, float(bar.figure) * unit)
        shapes += [
            text(zero - 6, y + 10, bar.label, anchor="end"),
            f'<rect x="{zero}" y="{y}" width="{width:.1f}" height="11" fill="{bar.colour}"/>',
            text(zero + width + 5, y + 10, bar.figure, bold=bar.is_best)]
    return shapes


def svg(table: str) -> str:
    panels = parse(table)
    caption = "Times as good as the baseline, 1.00. Longer is better; each panel has its own scale."
    shapes = [text(MARGIN, MARGIN + 11, caption)]
    top = MARGIN + 2 * LINE
    for first in range(0, len(panels), PANELS):
        line = panels[first:first + PANELS]
        for index, panel in enumerate(line):
            shapes += draw(panel, MARGIN + index * PANEL_WIDTH, top)
        top += LINE * (2 + max(len(panel.bars) for panel in line))
    width = 2 * MARGIN + PANELS * PANEL_WIDTH
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}" '
        f'viewBox="0 0 {width} {top}" role="img" font-family="sans-serif" font-size="12" '
        f'fill="{TEXT}">',
        "<title>Seine beside its peers</title>", *shapes, "</svg>\n"])
