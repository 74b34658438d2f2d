#!/usr/bin/env python3
"""Makes docs/options.md from the headers' comments. `./dev docs` runs it, after Doxygen."""

import argparse
import difflib
import re
import sys
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from doxygen_xml import (ROOT, comment_of, name_of, place_of, public_members, public_scopes,
                         text_of)

PAGE = ROOT / "docs/options.md"

INTRODUCTION = """\
# Options

Every option, with its default. `./dev docs --renew` makes this page from the comments in the
headers. Options are fields of plain structs, so name those that you change, in the order given
here, as in `{.width = 2, .max_length = 4096}`. Where the default is *unset*, the meaning says what
applies then.
"""

# For each library, the page that explains the options in a header, or in a folder of them.
LIBRARIES = {
    "core": {
        "loop/event_loop_group": "threads-and-ownership.md#groups-and-loops",
        "loop/loop_options": "threads-and-ownership.md#groups-and-loops",
        "loop/offload_pool": "threads-and-ownership.md#groups-and-loops",
        "loop/watchdog": "observability.md#the-watchdog",
        "channel/channel_options": "channels.md",
        "base/socket_options": "connecting.md#the-socket",
        "base/datagram_options": "udp.md#options",
        "channel/channel_group": "groups-and-links.md#groups",
        "bootstrap/connection_pool": "pools.md#a-pool",
        "bootstrap/reconnector": "pools.md#reconnecting",
        "bootstrap/backoff": "pools.md#back-off",
        "codec/proxy_protocol": "proxy-protocol.md#behind-a-proxy",
        "codec/": "codecs.md#framing",
        "handler/chunked_write": "large-writes-and-rates.md#chunked-writes",
        "handler/reply_queue": "sharding.md#replies-in-order",
        "handler/traffic_": "large-writes-and-rates.md#traffic-shaping",
        "handler/": "handlers.md",
        "coro/": "streams.md",
    },
    "dns": {"dns/": "dns.md"},
    "compress": {"compress/": "compression.md"},
    "tls": {"tls/": "tls.md"},
    "http": {
        "http/compression": "http-content.md",
        "http/static_files": "http-content.md#static-files",
        "http/url": "http-content.md#queries-and-forms",
        "http/": "http.md",
    },
    "http2": {"http2/": "http2.md"},
    "http_client": {"http_client/": "http-client.md"},
    "websocket": {"websocket/": "websocket.md"},
    "redis": {"redis/": "redis.md#limits-and-bad-input"},
    "testing": {
        "testing/decoder_verifier": "codecs.md#testing-a-decoder",
        "testing/": "simulation.md",
    },
}

TIME_UNITS = {"microseconds": "µs", "milliseconds": "ms", "seconds": "s", "minutes": "min",
              "hours": "h"}
PLAIN_WORDS = {"true": "on", "false": "off", "SIZE_MAX": "no limit", "UINT64_MAX": "no limit"}

Structs = dict[str, Element]  # By Doxygen's id.


def fail(element: Element, problem: str) -> SystemExit:
    header, line = place_of(element)
    return SystemExit(f"include/{header}:{line}: error: {name_of(element)} {problem}")


def fields_of(struct: Element) -> list[Element]:
    return [member for member in public_members(struct)
            if member.get("kind") == "variable" and member.get("static") == "no"]


def struct_in(field: Element, structs: Structs) -> Element | None:
    """The one of `structs` that is the field's whole type."""
    link = field.find("type/ref")
    if link is None or link.text != text_of(field, "type"):
        return None
    return structs.get(link.get("refid", ""))


def option_structs() -> Structs:
    """Those named for options or limits, and the structs that are their fields."""
    structs = {each.get("id", ""): each for each in public_scopes() if each.get("kind") == "struct"}
    named = [each for each in structs.values() if name_of(each).endswith(("Options", "Limits"))]
    nested = [struct_in(field, structs) for each in named for field in fields_of(each)]
    return {key: each for key, each in structs.items() if each in named or each in nested}


def title_of(struct: Element) -> str:
    return name_of(struct).removeprefix("seine::")


def link_to(struct: Element) -> str:
    return f"[`{title_of(struct)}`](#{title_of(struct).replace('::', '').lower()})"


def initializer_of(field: Element, structs: Structs) -> str:
    """Its default as code. One that names a constant or another option is looked up."""
    code = text_of(field, "initializer").removeprefix("=").strip()
    source = re.fullmatch(r"(?:([\w:]+)\(\)\.)?([a-z_]+)", code)
    for struct in structs.values() if source else ():
        members = list(public_members(struct))
        if source and (title_of(struct) == source[1] if source[1] else field in members):
            for member in members:
                if name_of(member) == source[2]:
                    return initializer_of(member, structs)
    return code


def number_in(code: str) -> int | None:
    """The value of a whole number, a product of them, or a shift."""
    code = re.sub(r"std::\w+\{(\d+)\}", r"\1", code).replace("'", "")
    if not (parts := re.fullmatch(r"(\d+)(?: (<<|\*) (.+))?", code)):
        return None
    if not parts[2]:
        return int(parts[1])
    if (rest := number_in(parts[3])) is None:
        return None
    return int(parts[1]) << rest if parts[2] == "<<" else int(parts[1]) * rest


def amount(number: int, field: Element) -> str:
    """Binary units are for bytes alone: 4,096 names are not 4 KiB."""
    is_bytes = (re.search(r"(bytes|body_size|window|water_mark|buffer)$", name_of(field))
                or re.search(r"\bbytes\b", comment_of(field)))
    for unit, shift in ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if is_bytes and number and number % (1 << shift) == 0:
            return f"{number >> shift} {unit}"
    return f"{number:,}"


def empty_value(field: Element, structs: Structs) -> str:
    kind = text_of(field, "type")
    if (nested := struct_in(field, structs)) is not None:
        return link_to(nested)
    if kind == "Duration":
        return "0 s"
    if "by default" in comment_of(field).lower():
        return "unset"
    if kind.startswith("std::optional"):
        raise fail(field, 'is an empty optional, so its comment must say what applies "by default"')
    return "none"


def default_of(field: Element, structs: Structs) -> str:
    code = initializer_of(field, structs)
    if not code:
        raise fail(field, "is an option without a default")
    if code == "{}":
        return empty_value(field, structs)
    if code in PLAIN_WORDS:
        return PLAIN_WORDS[code]
    if (number := number_in(code)) is not None:
        return amount(number, field)
    if time := re.fullmatch(r"std::chrono::(\w+)\((\d+)\)", code):
        return f"{time[2]} {TIME_UNITS[time[1]]}"
    if re.fullmatch(r"[\d.]+", code):
        return code
    # Enumerators lose their scope, and strings their quotes.
    code = re.sub(r"(?:\w+::)+|^\"|\"$", "", code).replace("{ ", "{")
    nested = struct_in(field, structs)
    return f"`{code}`" if nested is None else f"{link_to(nested)} with `{code}`"


def home_of(struct: Element) -> tuple[int, str, str]:
    """Its rank on the page, its library and its page in the manual."""
    homes = [(library, start, page)
             for library, pages in LIBRARIES.items() for start, page in pages.items()]
    for rank, (library, start, page) in enumerate(homes):
        if place_of(struct)[0].startswith(f"seine/{start}"):
            return rank, library, page
    raise fail(struct, "needs a page of the manual in tools/options_page.py")


def section(struct: Element, structs: Structs) -> Iterator[str]:
    page = home_of(struct)[2]
    heading = (PAGE.parent / page.partition("#")[0]).read_text(encoding="utf-8").splitlines()[0]
    yield from ("", f"### {title_of(struct)}", "")
    yield f"{comment_of(struct)} See [{heading.removeprefix('# ')}]({page})."
    yield from ("", "| Option | Default | Meaning |", "|---|---|---|")
    for field in fields_of(struct):
        cells = f"`{name_of(field)}`", default_of(field, structs), comment_of(field)
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def page_lines() -> Iterator[str]:
    structs = option_structs()
    ordered = sorted(structs.values(), key=lambda struct: (home_of(struct), place_of(struct)))
    by_library = {library: [struct for struct in ordered if home_of(struct)[1] == library]
                  for library in LIBRARIES}
    yield from INTRODUCTION.splitlines()
    yield from ("", "| Library | Structs |", "|---|---|")
    for library, members in by_library.items():
        yield f"| `seine::{library}` | {', '.join(map(link_to, members))} |"
    for library, members in by_library.items():
        yield from ("", f"## seine::{library}")
        for struct in members:
            yield from section(struct, structs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renew", action="store_true", help="write the page, and not compare it")
    wanted = list(page_lines())
    if parser.parse_args().renew:
        PAGE.write_text("\n".join(wanted) + "\n", encoding="utf-8")
    present = PAGE.read_text(encoding="utf-8").splitlines() if PAGE.exists() else []
    if present == wanted:
        return 0
    changes = difflib.unified_diff(present, wanted, "the page", "the headers", n=0, lineterm="")
    print(*changes, "docs/options.md: error: out of date; renew it with: ./dev docs --renew",
          sep="\n", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
