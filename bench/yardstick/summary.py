"""One Markdown table for a whole run."""

from collections.abc import Iterable
from decimal import Decimal

from .commands import Failure
from .console import format_ratio
from .contenders import TUNED_NETTY
from .results import Result
from .workloads import WORKLOADS

HEADINGS = ["Workload", "Seine, io_uring", "Seine, epoll", "Floor", "Netty", "Netty, tuned",
            "Best other peer", "1.00 is"]
# The end of a row's title, and the unit.
FIGURES = {
    "ops_per_s": ("", "/s"),
    "cpu_us": (", by CPU time", " µs"),
    "p99_us": (", p99", " µs"),
    "bytes_per_connection": (", RSS a connection", " B"),
    "startup_ms": (", time", " ms"),
    "rss_kib": (", RSS", " KiB"),
    "execute_ns": (", task from another thread", " ns"),
    "timer_ns": (", timer", " ns"),
    "schedule_ns": (", timer with a future", " ns"),
    "pipeline_ns": (", ten handlers", " ns"),
}
# These get a row of their own, with this after the workload's title.
VARIANTS = {"seine-coro": ", coroutines", "seine+busy-wait": ", busy-waiting"}
SATURATED = 0.9


def is_floor(name: str) -> bool:
    return name.startswith("floor-")


def is_limited_by_load(result: Result) -> bool:
    """Whether the rates say more about the load generator than about some server."""
    if result.workload.kind in ("churn", "handshake"):
        return True
    return any(
        result.median(name, "server_busy") < min(SATURATED, result.median(name, "load_busy"))
        for name in result.samples)


def figures_that_count(result: Result) -> tuple[str, ...]:
    if "ops_per_s" not in result.workload.figures:
        return result.workload.figures
    if result.workload.connections == 1:
        return ("ops_per_s", "p99_us")
    main = "cpu_us" if is_limited_by_load(result) else "ops_per_s"
    return (main, "p99_us") if result.workload == WORKLOADS["echo"] else (main,)


def row(result: Result, key: str, variant: str = "") -> list[str]:
    ratios = {name: ratio for name in result.samples
              if (ratio := result.ratio(name, key)) is not None}

    def best(names: Iterable[str]) -> str:
        return max(names, key=lambda name: ratios[name], default="")

    floor = best(filter(is_floor, ratios))
    other = best(name for name in ratios if not is_floor(name) and not name.startswith("seine")
                 and name not in ("netty", *TUNED_NETTY))
    tuned = best(name for name in TUNED_NETTY if name in ratios)
    own = [variant, ""] if variant else ["seine", "seine-epoll"]
    shown = [*own, floor, "netty", tuned, other]
    winner = best(name for name in shown if name in ratios and name != floor)

    def cell(name: str) -> str:
        if name not in ratios:
            return ""
        text = format_ratio(ratios[name])
        if winner and name != floor and text == format_ratio(ratios[winner]):
            text = f"**{text}**"
        return f"{text} {name}" if name == other else text

    ending, unit = FIGURES[key]
    absolute = Decimal(f"{result.median(result.baseline, key):.3g}")
    return [result.workload.title + VARIANTS.get(variant, "") + ending, *map(cell, shown),
            f"{result.baseline}, {absolute:,f}{unit}"]


def markdown(results: Iterable[Result]) -> str:
    rows = []
    for result in results:
        # Without it, the table could pass over the peer that would have won.
        if result.errors:
            raise Failure(f"{', '.join(result.errors)} failed in '{result.workload.title}'")
        for variant in ["", *(name for name in VARIANTS if name in result.samples)]:
            rows += [row(result, key, variant) for key in figures_that_count(result)]
    lines = [f"| {' | '.join(cells)} |" for cells in (HEADINGS, *rows)]
    lines.insert(1, "|---" * len(HEADINGS) + "|")
    return "\n".join(lines) + "\n"
