"""Turns the output of --json into a Markdown table and a chart."""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path

from . import chart, summary
from .commands import Failure
from .results import Result

BEGIN = "<!-- yardstick -->"
END = "<!-- /yardstick -->"
TABLE = re.compile(f"(?<={BEGIN}).*?(?={END})", re.DOTALL)


def read_results(file: Path) -> list[Result]:
    try:
        return [Result.from_json(data) for data in json.loads(file.read_bytes()).values()]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Failure(f"{file} is not the output of --json") from None


def update_page(page: Path, table: str) -> None:
    text, count = TABLE.subn(lambda _: f"\n\n{table}\n", page.read_text("utf-8"))
    if count != 1:
        raise Failure(f"{page} needs one place for the table, between {BEGIN} and {END}")
    page.with_suffix(".svg").write_text(chart.svg(table), "utf-8")
    page.write_text(text, "utf-8")


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="./dev bench yardstick report", description=__doc__)
    parser.add_argument("results", type=Path, metavar="RESULTS", help="what --json has printed")
    parser.add_argument(
        "page", type=Path, nargs="?", metavar="PAGE",
        help=f"a Markdown file that gets the table between {BEGIN} and {END}; the chart goes "
             "beside it, with the suffix .svg (default: only print the table)")
    options = parser.parse_args(arguments)
    table = summary.markdown(read_results(options.results))
    if options.page:
        update_page(options.page, table)
    else:
        print(table, end="")
    return 0
