"""The full table of one workload, for a terminal."""

from .results import Result

# The heading and the format of each figure that a sample may have, in the order of the columns.
COLUMNS = {
    "ops_per_s": ("ops/s", ",.0f"),
    "bytes_per_connection": ("bytes/connection", ",.0f"),
    "startup_ms": ("ms to first echo", ".1f"),
    "execute_ns": ("execute ns", ".1f"),
    "spread": ("spread", ".0%"),
    "timer_ns": ("timer ns", ".1f"),
    "schedule_ns": ("with a future ns", ".1f"),
    "pipeline_ns": ("pipeline ns", ".1f"),
    "user_us": ("user us", ".4f"),
    "sys_us": ("sys us", ".4f"),
    "cpu_us": ("cpu us", ".4f"),
    "p50_us": ("p50 us", ",.1f"),
    "p99_us": ("p99 us", ",.1f"),
    "rss_kib": ("RSS KiB", ",.0f"),
    "server_busy": ("server", ".0%"),
    "load_busy": ("load", ".0%"),
    "disturbance": ("other", ".0%"),
}


def format_ratio(ratio: float | None) -> str:
    if ratio is None:
        return "-"
    return f"{ratio:.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}"


def table(name: str, result: Result) -> str:
    rows = {contender: result.medians(contender) for contender in result.samples}
    columns = []
    for key, (heading, spec) in COLUMNS.items():
        if all(key in row for row in rows.values()):
            columns.append([heading, *(format(row[key], spec) for row in rows.values())])
            if key in result.workload.figures:
                columns.append(["ratio", *(format_ratio(result.ratio(c, key)) for c in rows)])

    names = [name, *rows]
    abouts = ["", *(result.about.get(contender, "") for contender in rows)]
    aligned = [[cell.ljust(max(map(len, names))) for cell in names]]
    aligned += [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    lines = ["  ".join(cells).rstrip() for cells in zip(*aligned, abouts)] if rows else [name]
    lines += [f"{contender} FAILED: {error}" for contender, error in result.errors.items()]
    if rows:
        lines.append(f"(medians; a ratio above 1 is better than {result.baseline})")
    return "\n".join(lines) + "\n"
