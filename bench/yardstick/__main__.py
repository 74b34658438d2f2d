"""The program behind `./dev bench yardstick`."""

import json
import os
import resource
import signal
import sys

from . import console, report
from .commands import Failure
from .measure import measure
from .options import Options, parse_options
from .workloads import WORKLOADS


def run(options: Options) -> int:
    # An exit unwinds the stack, which ends the servers.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    file_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (file_limit, file_limit))
    os.sched_setaffinity(0, {options.method.load_core})

    results = {}
    for name, lineup in options.lineups.items():
        results[name] = measure(WORKLOADS[name], options.method, lineup.entrants, lineup.baseline)
        print(console.table(name, results[name]), file=sys.stderr if options.json else sys.stdout,
              flush=True)
    if options.json:
        print(json.dumps({name: result.to_json() for name, result in results.items()}))
    return 1 if any(result.errors for result in results.values()) else 0


def main(arguments: list[str]) -> int:
    try:
        if arguments[:1] == ["report"]:
            return report.main(arguments[1:])
        return run(parse_options(arguments))
    except (Failure, OSError) as error:
        sys.exit(f"yardstick: {error}")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
