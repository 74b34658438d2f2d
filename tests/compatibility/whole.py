"""Fails, and says what is missing, unless the frozen programs use the whole public API."""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from clang import cindex  # type: ignore[import]

from public_api import (Access, Cursor, Kind, Promise, PublicApi, Use, children_of, file_of,
                        is_copy_or_move, overridden_by, place_of, scopes_of)

HANDLER_MAKERS = ("add_first", "add_last", "add_before", "add_after", "replace")


def parse(source: Path, *flags: str) -> Any:
    unit = cindex.Index.create(excludeDecls=True).parse(str(source), ["-std=c++23", "-w", *flags])
    errors = [str(note) for note in unit.diagnostics if note.severity >= cindex.Diagnostic.Error]
    if errors:
        sys.exit("\n".join([f"{source} does not compile:", *errors]))
    return unit


def made_by_pipeline(call: Cursor) -> Iterator[Promise]:
    """libclang does not look into `add_last<H>`. If `H` has one constructor, that is what runs."""
    handler = call.type.get_canonical().get_declaration()
    handler = cindex.conf.lib.clang_getSpecializedCursorTemplate(handler) or handler
    constructors = [each for each in children_of(handler, Kind.CONSTRUCTOR)
                    if each.access_specifier == Access.PUBLIC and not is_copy_or_move(each)]
    if len(constructors) == 1:
        yield Promise(place_of(constructors[0]), Use.NAME)


def designated_in(braces: Cursor) -> Iterator[Promise]:
    fields = [designator.referenced for element in braces.get_children()
              for designator in children_of(element, Kind.MEMBER_REF)]
    if fields:
        record = fields[0].semantic_parent
        if len(fields) == len(list(record.type.get_fields())):
            yield Promise(place_of(record), Use.DESIGNATE)


def used_by(cursor: Cursor) -> Iterator[Promise]:
    kind = cursor.kind
    if kind == Kind.CXX_METHOD:
        yield from (Promise(place_of(base), Use.OVERRIDE) for base in overridden_by(cursor))
    elif kind == Kind.INIT_LIST_EXPR:
        yield from designated_in(cursor)
    elif kind == Kind.VAR_DECL:
        # The name of a specialisation, such as `std::hash<Channel>`, refers to the template.
        record = cursor.type.get_canonical().get_declaration()
        if record.kind.is_declaration() and scopes_of(record) == ["std"]:
            yield Promise(place_of(record), Use.NAME)
    elif (kind.is_reference() or kind.is_expression()) and (target := cursor.referenced):
        yield Promise(place_of(target), Use.NAME)
        if (kind == Kind.CALL_EXPR and target.spelling in HANDLER_MAKERS
                and scopes_of(target) == ["seine", "Pipeline"]):
            yield from made_by_pipeline(cursor)


def kept_by(program: Path, flags: list[str]) -> set[Promise]:
    return {promise for declaration in parse(program, *flags).cursor.get_children()
            if file_of(declaration).parent == program.parent
            for cursor in declaration.walk_preorder() for promise in used_by(cursor)}


def find_gaps(include: Path, programs: list[Path], scratch: Path) -> tuple[list[str], int]:
    """Gives a line for each thing that the programs leave out, and how many things there are."""
    headers = sorted(path.relative_to(include) for path in include.glob("seine/**/*.hpp"))
    headers = [header for header in headers if "detail" not in header.parts]
    code = re.sub("//.*", "", "".join(program.read_text() for program in programs))
    included = {Path(name) for name in re.findall(r"^#include <(.*)>", code, re.MULTILINE)}
    gaps = [f"{header}: no program includes it" for header in headers if header not in included]
    macros = {name: header for header in headers for name in
              re.findall(r"^#define (\w+)", (include / header).read_text(), re.MULTILINE)}
    gaps += [f"{header}: {Use.NAME.value} {name}" for name, header in macros.items()
             if not re.search(rf"\b{name}\b", code)]

    everything, precompiled = scratch / "everything.hpp", scratch / "everything.pch"
    everything.write_text("".join(f"#include <{header}>\n" for header in headers))
    unit = parse(everything, f"-I{include}")
    unit.save(str(precompiled))
    promises = PublicApi(unit, include).promises

    flags = [f"-I{include}", "-include-pch", str(precompiled)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        kept = set[Promise]().union(*pool.map(lambda program: kept_by(program, flags), programs))
    for promise in sorted(promises.keys() - kept, key=lambda each: (each.place, each.use.name)):
        file, line, _ = promise.place
        gaps.append(f"{os.path.relpath(file, include)}:{line}: "
                    f"{promise.use.value} {promises[promise]}")
    return gaps, len(headers) + len(macros) + len(promises)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("include", type=Path, help="the folder that holds seine/")
    parser.add_argument("releases", type=Path, help="the folder that holds 0.1/ and the like")
    arguments = parser.parse_args()
    include = arguments.include.resolve()
    if not any(include.glob("seine/*.hpp")):
        parser.error(f"{include} has no headers in seine/")
    programs = sorted(arguments.releases.resolve().glob("[0-9]*/*.cpp"))

    with tempfile.TemporaryDirectory() as scratch:
        gaps, total = find_gaps(include, programs, Path(scratch))
    if gaps:
        print(*gaps, sep="\n")
        print(f"Left out: {len(gaps)} of {total}. Use each in a program in the next release's "
              "folder, or make it private: see docs/compatibility.md.")
        return 1
    print(f"{len(programs)} programs leave out none of {total} headers, names and field orders.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
