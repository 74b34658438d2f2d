"""A first exchange with a server, which shows that it is up and speaks the protocol."""

import contextlib
import socket
import ssl
from pathlib import Path

from .commands import Failure
from .site import PLAINTEXT

TIMEOUT = 10
PING = b"\0\0\0\4ping"
GET = b"GET /plaintext HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
UPGRADE = (b"GET /ws HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
           b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n")


def socket_for(protocol: str) -> socket.socket:
    return socket.socket(type=socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM)


def greet(port: int, protocol: str, certificate: Path) -> bool:
    """Returns False if nothing listens yet. Raises Failure if the answer is wrong."""
    try:
        with socket_for(protocol) as connection:
            connection.settimeout(TIMEOUT)
            connection.connect(("127.0.0.1", port))
            converse(connection, protocol, certificate)
    except ConnectionRefusedError:
        return False
    except OSError as error:
        raise Failure(f"first exchange: {error}") from None
    return True


def converse(connection: socket.socket, protocol: str, certificate: Path) -> None:
    if protocol == "http":
        exchange(connection, GET, PLAINTEXT)
    elif protocol == "https":
        context = ssl.create_default_context(cafile=certificate)
        with context.wrap_socket(connection, server_hostname="localhost") as secured:
            exchange(secured, GET, PLAINTEXT)
    elif protocol in ("websocket", "broadcast"):
        if not (head := exchange(connection, UPGRADE, b"\r\n\r\n")).startswith(b"HTTP/1.1 101"):
            raise Failure(f"no upgrade to WebSocket: {head[:200]!r}")
        # A binary message, masked with zeros.
        exchange(connection, b"\x82\x84\0\0\0\0ping", b"\x82\x04ping")
    elif protocol == "frames":
        # A server that only echoes bytes would pass the load generator's check.
        connection.sendall(PING[:6])
        connection.settimeout(0.5)
        with contextlib.suppress(TimeoutError):
            connection.recv(1)
            raise Failure("answered half a frame, so it is not decoding frames")
        connection.settimeout(TIMEOUT)
        exchange(connection, PING[6:], PING)
    else:
        exchange(connection, PING, PING)


def exchange(connection: socket.socket, request: bytes, ending: bytes) -> bytes:
    connection.sendall(request)
    reply = b""
    while not reply.endswith(ending):
        try:
            more = connection.recv(4096)
        except TimeoutError:
            more = b""
        if not more or len(reply) > 4096:
            raise Failure(f"wrong first reply: {reply[:200]!r}")
        reply += more
    return reply
