"""Lets the contenders take turns at one workload."""

import contextlib
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .commands import Failure, call
from .contenders import Contender, built_in
from .paths import LOAD
from .results import Result, Sample
from .server import Server, start
from .site import Site
from .workloads import Workload

MAX_DISTURBANCE = 0.05


@dataclass(frozen=True)
class Method:
    server_core: int
    load_core: int
    seconds: float = 0.4
    rounds: int | None = None
    """None stands for the workload's own number."""
    jvm_warmup: float = 8
    retries: int = 1
    load_io: str = "auto"


def measure(workload: Workload, method: Method, entrants: Sequence[Contender | str],
            baseline: str) -> Result:
    """A string among `entrants` names a built-in contender."""
    with tempfile.TemporaryDirectory(prefix="yardstick-") as folder:
        result = Contest(workload, method, Site(Path(folder), workload)).run(entrants)
    result.baseline = baseline if baseline in result.samples else next(iter(result.samples), "")
    return result


def parse_sample(output: str, workload: Workload) -> Sample:
    """Takes the numbers of the JSON object on the last line."""
    try:
        fields = json.loads(output.splitlines()[-1]).items()
    except (ValueError, IndexError, AttributeError):
        raise Failure(f"printed no JSON object: {output[-200:]!r}") from None
    sample: Sample = {key: value for key, value in fields if isinstance(value, (int, float))}
    # Most have only one kind of timer.
    if "timer_ns" in sample:
        sample.setdefault("schedule_ns", sample["timer_ns"])
    if missing := [key for key in workload.figures if key not in sample]:
        raise Failure(f"printed no {', '.join(missing)}")
    return sample


class Contest:
    def __init__(self, workload: Workload, method: Method, site: Site) -> None:
        self._workload = workload
        self._method = method
        self._site = site
        self._result = Result(workload)
        self._servers: dict[str, Server] = {}

    def run(self, entrants: Sequence[Contender | str]) -> Result:
        contenders = []
        with contextlib.ExitStack() as stack:
            for entrant in entrants:
                with self._blame(entrant if isinstance(entrant, str) else entrant.name):
                    contenders.append(self._enter(entrant, stack))
            for turn in range(self._method.rounds or self._workload.rounds):
                # Back and forth, so that none always follows the same other.
                for contender in contenders[::-1 if turn % 2 else 1]:
                    if contender.name not in self._result.errors:
                        with self._blame(contender.name):
                            self._result.samples[contender.name].append(self._sample(contender))
        return self._result

    @contextlib.contextmanager
    def _blame(self, name: str) -> Iterator[None]:
        """A contender that fails once is reported as failed, with no figures."""
        try:
            yield
        except Failure as error:
            self._result.errors[name] = str(error)
            self._result.samples.pop(name, None)

    def _enter(self, entrant: Contender | str, stack: contextlib.ExitStack) -> Contender:
        protocol = self._workload.protocol
        contender = built_in(entrant, protocol) if isinstance(entrant, str) else entrant
        about = [contender.about]
        if not self._workload.needs_fresh_process:
            server = self._servers[contender.name] = stack.enter_context(self._start(contender))
            # Several short runs, so that a JIT also sees connections open and close.
            warm_ups = [self._method.jvm_warmup / 4] * 4 if contender.is_jvm else [0.1]
            with server.turn():
                for seconds in warm_ups:
                    self._load(server, seconds)
            about += server.about()
        self._result.about[contender.name] = ", ".join(filter(None, about))
        self._result.samples[contender.name] = []
        return contender

    def _start(self, contender: Contender) -> contextlib.AbstractContextManager[Server]:
        return start(contender, self._workload.protocol, self._site, self._method.server_core)

    def _sample(self, contender: Contender) -> Sample:
        if self._workload.kind == "micro":
            cores = [self._method.server_core, self._method.load_core]
            return parse_sample(call(contender.command, 120, cores), self._workload)
        if not self._workload.needs_fresh_process:
            return self._sample_warm(self._servers[contender.name])
        with self._start(contender) as server:
            time.sleep(0.2)
            if self._workload.kind == "idle":
                return self._load(server, 0.2)
            return {"startup_ms": server.startup_ms, "rss_kib": server.rss_kib()}

    def _sample_warm(self, server: Server) -> Sample:
        with server.turn():
            best = self._load(server, self._method.seconds)
            for _ in range(self._method.retries):
                if best["disturbance"] > MAX_DISTURBANCE:
                    again = self._load(server, self._method.seconds)
                    best = min(best, again, key=lambda sample: sample["disturbance"])
        return best

    def _load(self, server: Server, seconds: float) -> Sample:
        workload, method = self._workload, self._method
        settings = {"port": server.port, "workload": workload.kind,
                    "connections": workload.connections, "size": workload.size,
                    "depth": workload.depth, "seconds": seconds, "warmup": 0.1,
                    "io": method.load_io, "server-core": method.server_core}
        pairs = [*settings.items(), *(("server-pid", pid) for pid in server.pids())]
        words = [word for key, value in pairs for word in (f"--{key}", str(value))]
        return parse_sample(call([LOAD, *words], seconds + 40, [method.load_core]), workload)
