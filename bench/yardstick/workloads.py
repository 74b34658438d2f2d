"""What is measured."""

from dataclasses import dataclass

# What the server has to speak, where the kind does not say it.
PROTOCOLS = {"churn": "echo", "idle": "echo", "startup": "echo",
             "handshake": "https", "bulk": "https"}


@dataclass(frozen=True)
class Workload:
    kind: str
    """A workload of the load generator, or `startup` or `micro`."""
    title: str
    connections: int = 128
    size: int = 64
    depth: int = 1

    @property
    def protocol(self) -> str:
        return PROTOCOLS.get(self.kind, self.kind)

    @property
    def needs_fresh_process(self) -> bool:
        return self.kind in ("idle", "startup", "micro")

    @property
    def rounds(self) -> int:
        return 3 if self.kind in ("idle", "micro") else 11

    @property
    def figures(self) -> tuple[str, ...]:
        """The keys of a sample that get a ratio. The first is the main one."""
        return {
            "idle": ("bytes_per_connection",),
            "startup": ("startup_ms", "rss_kib"),
            "micro": ("execute_ns", "timer_ns", "schedule_ns", "pipeline_ns"),
        }.get(self.kind, ("ops_per_s", "cpu_us", "p99_us"))


WORKLOADS = {
    "echo": Workload("echo", "Echo"),
    "echo-1": Workload("echo", "Echo, one connection", connections=1),
    "echo-4000": Workload("echo", "Echo, 4,000 connections", connections=4000),
    "echo-16k": Workload("echo", "Echo, 16 KiB", connections=32, size=16 << 10),
    "frames": Workload("frames", "Frames", size=32, depth=64),
    "frames-deep": Workload("frames", "Frames, deep", connections=32, size=16, depth=1024),
    "churn": Workload("churn", "Churn", connections=32),
    "http": Workload("http", "HTTP/1.1"),
    "http-16": Workload("http", "HTTP/1.1, pipelined", depth=16),
    "https": Workload("https", "HTTPS"),
    "https-handshake": Workload("handshake", "HTTPS, handshakes", connections=32),
    "https-bulk": Workload("bulk", "HTTPS, 1 MiB file", connections=8, size=1 << 20),
    "websocket": Workload("websocket", "WebSocket echo"),
    "websocket-16": Workload("websocket", "WebSocket echo, pipelined", depth=16),
    "broadcast": Workload("broadcast", "WebSocket broadcast", depth=16),
    "udp": Workload("udp", "UDP echo", connections=32, depth=4),
    "idle": Workload("idle", "Idle", connections=10000),
    "startup": Workload("startup", "Start-up", connections=1),
    "micro": Workload("micro", "Micro"),
}
