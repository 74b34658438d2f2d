"""Starts, pauses and ends a contender."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .commands import Failure
from .contenders import Contender
from .greeting import greet, socket_for
from .site import Site

START_TIMEOUT = 20


class Server:
    """A contender in a process group of its own, which `start` ends."""

    def __init__(self, process: subprocess.Popen[bytes], port: int, log: Path) -> None:
        self.port = port
        self.startup_ms = 0.0
        self._process = process
        self._log = log

    def await_first_reply(self, protocol: str, site: Site) -> None:
        started = time.perf_counter()
        while not greet(self.port, protocol, site.certificate):
            if self._process.poll() is not None or time.perf_counter() > started + START_TIMEOUT:
                raise Failure(f"did not start listening\n{self._output()[-2000:]}".strip())
            time.sleep(0.0001)
        self.startup_ms = (time.perf_counter() - started) * 1000

    def send_signal(self, number: signal.Signals) -> None:
        # Until the process is reaped, its id cannot be another's.
        if self._process.returncode is None:
            os.killpg(self._process.pid, number)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Servers are stopped between their turns, so that none can take time from another."""
        self.send_signal(signal.SIGCONT)
        try:
            yield
        finally:
            self.send_signal(signal.SIGSTOP)

    def pids(self) -> list[str]:
        found = []
        for entry in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if os.getpgid(int(entry)) == self._process.pid:
                    found.append(entry)
        return found

    def rss_kib(self) -> int:
        status = "".join(Path("/proc", pid, "status").read_text() for pid in self.pids())
        return sum(map(int, re.findall(r"VmRSS:\s+(\d+)", status)))

    def about(self) -> list[str]:
        """What it has printed on lines that start with `about: `."""
        return re.findall(r"^about: (.*)", self._output(), re.MULTILINE)

    def _output(self) -> str:
        return self._log.read_text(errors="replace")


def free_port(protocol: str) -> int:
    with socket_for(protocol) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def start(contender: Contender, protocol: str, site: Site, core: int) -> Iterator[Server]:
    """Runs `contender` on `core`, from its first right answer to the end of the block."""
    with tempfile.TemporaryDirectory(prefix="yardstick-") as folder:
        port = free_port(protocol)
        values = {"port": port, "protocol": protocol, "dir": folder,
                  "cert": site.certificate, "key": site.key, "root": site.root}

        def fill(text: str) -> str:
            return re.sub(r"\{(\w+)\}", lambda name: str(values.get(name[1], name[0])), text)

        if contender.config:
            Path(folder, contender.config.name).write_text(fill(contender.config.read_text()))
        log = Path(folder, "log")
        try:
            with log.open("w") as output:
                process = subprocess.Popen(
                    [fill(word) for word in contender.command], stdin=subprocess.DEVNULL,
                    stdout=output, stderr=output, start_new_session=True,
                    preexec_fn=lambda: os.sched_setaffinity(0, {core}))
        except OSError as error:
            raise Failure(error) from None
        server = Server(process, port, log)
        try:
            server.await_first_reply(protocol, site)
            yield server
        finally:
            server.send_signal(signal.SIGKILL)
            process.wait()
