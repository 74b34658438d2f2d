"""Checks that each layer includes only what docs/architecture.md allows it."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Each may use those before it.
CORE = ["base", "buffer", "io", "loop", "channel", "bootstrap", "codec", "handler", "coro"]

# Each may use the core, and these.
LIBRARIES: dict[str, list[str]] = {
    "dns": [],
    "compress": [],
    "tls": [],
    "redis": [],
    "http": ["tls", "compress"],
    "websocket": ["http", "tls", "compress"],
    "http2": ["http", "tls", "compress"],
    "http_client": ["http2", "http", "tls", "compress"],
    "testing": [],
}
SEE_THE_PRIVATE_CORE = {"dns", "testing"}


def layers_below(layer: str) -> list[str]:
    return CORE + LIBRARIES[layer] if layer in LIBRARIES else CORE[:CORE.index(layer)]


def layer_of(path: str) -> str:
    name = re.sub(r"^(include/)?seine/|^src/", "", path).split("/")[0].removesuffix(".hpp")
    # The header for all of the core stands on its last layer.
    return {"seine": "coro", "version": "base"}.get(name, name)


def fault_in_include(path: str, quote: str, included: str) -> str | None:
    is_public = path.startswith("include/")
    is_seines = included.startswith("seine/")
    layer, other = layer_of(path), layer_of(included)
    if path.startswith("examples/"):
        return "is private" if re.search(r"^seine/.*/detail/|\bsrc/", included) else None
    if quote == "<" and not is_seines and not (ROOT / "src" / included).is_file():
        is_standard = re.fullmatch(r"[a-z_]+", included)
        return "is not of the C++ standard" if is_public and not is_standard else None
    if is_public and not is_seines:
        return "is not installed"
    if other == layer or "/" not in included:
        return None
    if other not in layers_below(layer):
        return f"is not below {layer}"
    is_private = not is_seines or "/detail/" in included
    if is_private and layer in LIBRARIES and layer not in SEE_THE_PRIVATE_CORE:
        return "is private"
    return None


def faults_in(path: str, text: str) -> list[str]:
    faults = [f"{path}: {included} {fault}"
              for quote, included in re.findall(r'^\s*#\s*include ([<"])(.*)[>"]', text, re.M)
              if (fault := fault_in_include(path, quote, included))]
    layer = layer_of(path)
    is_user = path.startswith("examples/") or layer in LIBRARIES.keys() - SEE_THE_PRIVATE_CORE
    if is_user and re.search(r"\bseine::(detail|io)::", text):
        faults.append(f"{path}: names a private part of the core")
    return faults


class Layers(unittest.TestCase):
    def test_the_sources_keep_to_them(self) -> None:
        paths = [path for folder in ("include", "src", "examples")
                 for path in sorted((ROOT / folder).rglob("*.[ch]pp"))]
        self.assertIn(ROOT / "include/seine/seine.hpp", paths)
        faults = [fault for path in paths
                  for fault in faults_in(path.relative_to(ROOT).as_posix(), path.read_text())]
        self.assertFalse(faults, "\n" + "\n".join(faults))

    def test_each_kind_of_fault_is_found(self) -> None:
        for path, text, fault in [
            ("src/loop/a.cpp", '#include "channel/channel_core.hpp"', "is not below loop"),
            ("src/loop/a.cpp", "#include <channel/channel_core.hpp>", "is not below loop"),
            ("src/codec/a.cpp", '#include "seine/handler/timeout.hpp"', "is not below codec"),
            ("src/coro/a.cpp", '#include "seine/tls.hpp"', "is not below coro"),
            ("src/tls/a.cpp", "#include <seine/http/url.hpp>", "is not below tls"),
            ("src/http/a.cpp", '#include "base/text.hpp"', "is private"),
            ("src/http2/a.cpp", '#include "seine/http/detail/wire.hpp"', "is private"),
            ("src/http/a.cpp", "seine::detail::copy_bytes();", "private part"),
            ("include/seine/base/a.hpp", "#include <unistd.h>", "is not of the C++ standard"),
            ("include/seine/loop/a.hpp", '#include "io/backend.hpp"', "is not installed"),
            ("examples/a.cpp", '#include "../src/base/text.hpp"', "is private"),
            ("examples/a.cpp", "#include <seine/coro/detail/root.hpp>", "is private"),
        ]:
            with self.subTest(path=path, text=text):
                self.assertIn(fault, "".join(faults_in(path, text)))


if __name__ == "__main__":
    unittest.main()
