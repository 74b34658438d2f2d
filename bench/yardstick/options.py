"""The command line of a run."""

import argparse
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from .contenders import USUAL_PEERS, Contender, takes_part, usual_seine
from .measure import Method
from .workloads import WORKLOADS


@dataclass(frozen=True)
class Lineup:
    entrants: list[Contender | str]
    baseline: str


@dataclass(frozen=True)
class Options:
    lineups: dict[str, Lineup]
    """By the name of the workload."""
    method: Method
    json: bool


def names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def numbers(text: str) -> list[int]:
    return [int(name) for name in names(text)]


def outside_server(text: str) -> Contender:
    name, _, command = text.partition("=")
    if not name or not command.strip():
        raise argparse.ArgumentTypeError("expected NAME='COMMAND with {port}'")
    return Contender(name, shlex.split(command))


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev bench yardstick",
        description="Measures servers side by side on 127.0.0.1. See docs/benchmarks.md.",
        epilog="'%(prog)s report RESULTS [PAGE]' makes a table and a chart of what --json prints.")
    add = parser.add_argument
    add("--workload", type=names, default=["all"], metavar="NAMES",
        help=f"all, the default, or some of {', '.join(WORKLOADS)}")
    add("--seine", type=names, metavar="NAMES",
        help="Seine's contenders, separated by commas (default: all that apply)")
    add("--against", type=names, metavar="NAMES", help="the peers, likewise")
    add("--server", type=outside_server, action="append", default=[], metavar="NAME=COMMAND",
        help="an outside server; {port}, {protocol}, {cert}, {key} and {root} are filled in; "
             "may be repeated")
    add("--baseline", metavar="NAME", help="what the ratios refer to (default: the first peer)")
    add("--seconds", type=float, default=Method.seconds,
        help="measured time in each round (default: %(default)s)")
    add("--rounds", type=int, help="rounds for each contender (default: 11; idle and micro: 3)")
    add("--jvm-warmup", type=float, default=Method.jvm_warmup, metavar="SECONDS",
        help="load on a JVM before its first round (default: %(default)s)")
    add("--retries", type=int, default=Method.retries,
        help="repeats of a disturbed round (default: %(default)s)")
    add("--cores", type=numbers, default=sorted(os.sched_getaffinity(0))[:2],
        metavar="SERVER,LOAD", help="(default: the first two)")
    add("--load-io", choices=["auto", "uring", "epoll"], default=Method.load_io,
        help="the load generator's back end")
    add("--json", action="store_true", help="print JSON, and the tables on standard error")
    return parser


def make_method(given: argparse.Namespace) -> Method:
    if len(given.cores) != 2 or len(set(given.cores) & os.sched_getaffinity(0)) != 2:
        raise ValueError("two different cores are needed")
    if given.rounds is not None and not 1 <= given.rounds <= 100:
        raise ValueError("--rounds must be 1 to 100")
    if not (0.1 <= given.seconds <= 120 and 0.1 <= given.jvm_warmup <= 120):
        raise ValueError("--seconds and --jvm-warmup must be 0.1 to 120")
    return Method(given.cores[0], given.cores[1], given.seconds, given.rounds, given.jvm_warmup,
                  given.retries, given.load_io)


def make_lineup(name: str, given: argparse.Namespace) -> Lineup:
    workload = WORKLOADS[name]
    seine = usual_seine(workload) if given.seine is None else given.seine
    peers = USUAL_PEERS[workload.protocol] if given.against is None else given.against
    peers = [peer for peer in peers if takes_part(peer, workload)]
    built_in = list(dict.fromkeys([*(s for s in seine if takes_part(s, workload)), *peers]))

    everyone = built_in + [server.name for server in given.server]
    if not everyone:
        raise ValueError(f"{name} has no contender")
    if len(set(everyone)) != len(everyone):
        raise ValueError("two contenders have the same name")
    if given.baseline and given.baseline not in everyone:
        raise ValueError(f"--baseline {given.baseline} is not a contender in {name}")
    return Lineup([*given.server, *built_in], given.baseline or (peers or everyone)[0])


def make_lineups(given: argparse.Namespace) -> dict[str, Lineup]:
    chosen = list(WORKLOADS) if given.workload == ["all"] else given.workload
    if not chosen or not set(chosen) <= set(WORKLOADS):
        raise ValueError(f"the workloads are {', '.join(WORKLOADS)}")
    for name in (given.seine or []) + (given.against or []):
        if not any(takes_part(name, WORKLOADS[workload]) for workload in chosen):
            raise ValueError(f"{name} is not a contender in any of the chosen workloads")
    return {name: make_lineup(name, given) for name in chosen}


def parse_options(arguments: Sequence[str]) -> Options:
    parser = make_parser()
    given = parser.parse_args(arguments)
    try:
        return Options(make_lineups(given), make_method(given), given.json)
    except ValueError as error:
        parser.error(str(error))
