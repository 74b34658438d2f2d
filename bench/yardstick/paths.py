"""Where `./dev bench yardstick` has put things."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEER_SOURCES = ROOT / "bench/yardstick/peers"
NETTY_JARS = Path(os.environ.get("NETTY_JARS") or ROOT / "build/netty").resolve()
JAVA_CLASSES = ROOT / "build/netty-peers"

BUILD = ROOT / "build/release"
EXAMPLES = BUILD / "examples"
MICRO = BUILD / "bench/micro"
LOAD = BUILD / "bench/yardstick/load/load"
PEERS = BUILD / "bench/yardstick/peers"
