"""Calls grpc_echo_server through Python's grpcio. Messages are plain bytes."""

import argparse
import queue
import random
from collections.abc import Callable

import grpc  # type: ignore[import]

UNARY = "/echo.Echo/Unary"
STREAM = "/echo.Echo/Stream"
LIMIT = 4 << 20
PATIENCE = 15


def expect(actual: object, wanted: object) -> None:
    if actual != wanted:
        raise SystemExit(f"wanted {wanted!r:.100}, got {actual!r:.100}")


def outcome(call: grpc.Call) -> tuple[str, str]:
    return call.code().name, call.details() or ""


class Dialogue:
    """A streaming call that sends each message only once the last has come back."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.call = channel.stream_stream(STREAM)(iter(self.outbox.get, None), timeout=PATIENCE)

    def exchange(self, message: bytes) -> None:
        self.outbox.put(message)
        expect(next(self.call), message)

    def finish(self) -> None:
        self.outbox.put(None)
        expect(list(self.call), [])
        expect(outcome(self.call), ("OK", ""))


def check_unary(channel: grpc.Channel) -> None:
    unary = channel.unary_unary(UNARY)
    # More than the server takes at once.
    messages = [b"", random.Random(1).randbytes(LIMIT), *(b"%d" % i for i in range(150))]
    calls = [unary.future(message, timeout=PATIENCE) for message in messages]
    for call, message in zip(calls, messages):
        expect(call.result(), message)


def check_stream(channel: grpc.Channel) -> None:
    noise = random.Random(1).randbytes(LIMIT)
    dialogue = Dialogue(channel)
    for message in (b"one", b"", noise, b"two"):
        dialogue.exchange(message)
    dialogue.finish()
    Dialogue(channel).finish()
    burst = [noise[i:i * 200] for i in range(200)]
    expect(list(channel.stream_stream(STREAM)(iter(burst), timeout=PATIENCE)), burst)


def check_statuses(channel: grpc.Channel) -> None:
    def call(method: str, *messages: bytes) -> tuple[str, str]:
        return outcome(channel.stream_unary(method).future(iter(messages), timeout=PATIENCE))

    bystander = Dialogue(channel)
    bystander.exchange(b"before")
    expect(call("/echo.Echo/Other", b"a"), ("UNIMPLEMENTED", "unknown method"))
    expect(call(UNARY), ("UNIMPLEMENTED", "no message"))
    expect(call(UNARY, b"a", b"b"), ("UNIMPLEMENTED", "more than one message"))
    for method in (UNARY, STREAM):
        expect(call(method, bytes(LIMIT + 1)), ("RESOURCE_EXHAUSTED", "message larger than 4 MiB"))
        start = channel.unary_unary(method).future
        compressed = start(bytes(1000), timeout=PATIENCE, compression=grpc.Compression.Gzip)
        expect(outcome(compressed), ("UNIMPLEMENTED", "compression is not supported"))
    bystander.exchange(b"after")
    bystander.finish()


def check_cancellation(channel: grpc.Channel) -> None:
    bystander = Dialogue(channel)
    # More than the server takes at once, so each must give up its place.
    for _ in range(120):
        dialogue = Dialogue(channel)
        dialogue.exchange(b"never mind")
        expect(dialogue.call.cancel(), True)
        dialogue.outbox.put(None)
    bystander.exchange(b"still here")
    bystander.finish()


def check_drain(channel: grpc.Channel) -> None:
    states: queue.SimpleQueue[object] = queue.SimpleQueue()
    dialogue = Dialogue(channel)
    dialogue.exchange(b"before")
    channel.subscribe(states.put)
    expect(states.get(timeout=PATIENCE), grpc.ChannelConnectivity.READY)
    print("ready for the signal", flush=True)
    # That is what a GOAWAY does to a channel.
    expect(states.get(timeout=PATIENCE), grpc.ChannelConnectivity.IDLE)
    channel.unsubscribe(states.put)
    dialogue.exchange(b"after")
    dialogue.finish()


CHECKS: dict[str, Callable[[grpc.Channel], None]] = {
    "unary": check_unary,
    "stream": check_stream,
    "statuses": check_statuses,
    "cancellation": check_cancellation,
    "drain": check_drain,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="the server's IPv4 address and port")
    parser.add_argument("check", choices=CHECKS)
    flags = parser.parse_args()
    options = [("grpc.enable_http_proxy", 0), ("grpc.enable_retries", 0)]
    with grpc.insecure_channel(f"ipv4:{flags.address}", options) as channel:
        CHECKS[flags.check](channel)


if __name__ == "__main__":
    main()
