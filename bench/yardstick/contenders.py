"""Who is measured, and the command line of each."""

from dataclasses import dataclass
from pathlib import Path

from . import netty
from .paths import EXAMPLES, MICRO, PEER_SOURCES, PEERS
from .workloads import Workload

SEINE_EXAMPLES = {
    "echo": "echo_server", "frames": "frame_server", "http": "http_server", "https": "http_server",
    "websocket": "http_server", "broadcast": "ws_chat_server", "udp": "udp_echo_server",
}
NATIVE_PEERS = {
    "asio": "asio_server", "libuv": "libuv_server", "libh2o": "h2o_server",
    "floor-epoll": "floor_epoll", "floor-uring": "floor_uring", "floor-udp": "floor_udp",
}

NETTY = ["netty", "netty-uring"]
TUNED_NETTY = ["netty+coalesce", "netty-uring+coalesce"]
FLOORS = ["floor-epoll", "floor-uring"]
# The first for each protocol is the usual baseline.
USUAL_PEERS = {
    "echo": [*NETTY, "asio", "libuv", *FLOORS],
    "frames": [*NETTY, *TUNED_NETTY, "asio", "libuv", *FLOORS],
    "http": [*NETTY, "nginx", "h2o", "libh2o", *FLOORS],
    "https": ["nginx", "h2o"],
    "websocket": NETTY,
    "broadcast": NETTY,
    "udp": ["floor-udp"],
    "micro": ["netty", "asio"],
}


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    """Names in braces, such as `{port}`, are filled in at each start."""
    config: Path | None = None
    """Filled in likewise, and copied to `{dir}`."""
    about: str = ""

    @property
    def is_jvm(self) -> bool:
        return Path(self.command[0]).name == "java"


def usual_seine(workload: Workload) -> list[str]:
    if workload.kind == "micro":
        return ["seine"]
    names = ["seine", "seine-epoll"]
    if workload.kind == "frames":
        names.append("seine-coro")
    if workload.kind == "echo" and workload.connections == 1:
        names.append("seine+busy-wait")
    return names


def takes_part(name: str, workload: Workload) -> bool:
    return name.split("+")[0] in usual_seine(workload) + USUAL_PEERS[workload.protocol]


def built_in(name: str, protocol: str) -> Contender:
    """`name` may end in flags of its program, as in `floor-epoll+level+drain`."""
    base, *words = name.split("+")
    flags = [f"--{word}" for word in words]
    if base.startswith("seine"):
        return Contender(name, seine_command(base, protocol) + flags)
    if base in ("nginx", "h2o"):
        config = PEER_SOURCES / (f"{base}_tls.conf" if protocol == "https" else f"{base}.conf")
        prefix = ["-p", "{dir}", "-e", "stderr"] if base == "nginx" else []
        return Contender(name, [base, *prefix, "-c", f"{{dir}}/{config.name}", *flags], config)

    arguments = flags if protocol == "micro" else ["{protocol}", "{port}", *flags]
    if base in NETTY:
        server = "NettyServer" if base == "netty" else "NettyUringServer"
        command = netty.command("NettyMicro" if protocol == "micro" else server)
        return Contender(name, command + arguments, about=f"Netty {netty.version()}")
    program = "asio_micro" if protocol == "micro" else NATIVE_PEERS[base]
    return Contender(name, [str(PEERS / program), *arguments])


def seine_command(base: str, protocol: str) -> list[str]:
    if protocol == "micro":
        return [str(MICRO)]
    example = "coro_frame_server" if base == "seine-coro" else SEINE_EXAMPLES[protocol]
    transport = "epoll" if base == "seine-epoll" else "io_uring"
    tls = ["--cert", "{cert}", "--key", "{key}", "--root", "{root}"] if protocol == "https" else []
    return [str(EXAMPLES / example), "--threads", "1", "--transport", transport,
            "--port", "{port}", *tls]
