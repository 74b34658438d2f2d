"""An echo server, and a client that checks one, on Python's websockets."""

import argparse
import asyncio
import random
import ssl

from websockets.client import connect
from websockets.extensions.permessage_deflate import ClientPerMessageDeflateFactory
from websockets.server import WebSocketServerProtocol, serve
from websockets.typing import Subprotocol

CHAT = [Subprotocol("chat")]


def expect(actual: object, wanted: object) -> None:
    if actual != wanted:
        raise SystemExit(f"wanted {wanted!r:.100}, got {actual!r:.100}")


async def check_echo(url: str, ca: str | None, offer: str) -> None:
    strictest = ClientPerMessageDeflateFactory(True, True, 9, 9)
    async with connect(
        url,
        ssl=ssl.create_default_context(cafile=ca) if ca else None,
        subprotocols=CHAT,
        compression="deflate" if offer == "default" else None,
        extensions=[strictest] if offer == "strictest" else None,
    ) as peer:
        expect(peer.subprotocol, "chat")
        expect(bool(peer.extensions), offer != "none")
        noise = random.Random(1).randbytes(300_000)
        messages: list[str | bytes] = ["", b"", "é€🐟" * 50, "é€🐟" * 50, noise, "a" * 1_000_000]
        for message in messages:
            await peer.send(message)
            expect(await peer.recv(), message)
        await peer.send(["in ", "", "fragments"])
        expect(await peer.recv(), "in fragments")
        await (await peer.ping(b"there?"))
        await peer.close(4000, "done")
        expect(peer.close_code, 4000)


async def echo(peer: WebSocketServerProtocol) -> None:
    async for message in peer:
        await (await peer.ping())
        middle = len(message) // 2
        await peer.send([message[:middle], message[middle:]])
    print(f"closed {peer.close_code}, compressed {bool(peer.extensions)}", flush=True)


async def serve_echo(certificate: str | None, key: str | None, offer: str) -> None:
    context = None
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
    compression = None if offer == "none" else "deflate"
    async with serve(echo, "127.0.0.1", 0, ssl=context, compression=compression) as server:
        print(next(iter(server.sockets)).getsockname()[1], flush=True)
        await asyncio.Future()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="the server to check; without it, serve")
    parser.add_argument("--deflate", choices=["none", "default", "strictest"], required=True)
    for name in ("--ca", "--cert", "--key"):
        parser.add_argument(name)
    flags = parser.parse_args()
    if flags.url:
        asyncio.run(check_echo(flags.url, flags.ca, flags.deflate))
    else:
        asyncio.run(serve_echo(flags.cert, flags.key, flags.deflate))


if __name__ == "__main__":
    main()
