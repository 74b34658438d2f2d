"""Checks that the shared library exports what the public headers declare, and nothing else.

usage: exports_test.py LIBRARY INCLUDE_FOLDER COMPILER
"""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Index  # type: ignore[import]

CLASSES = (CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL, CursorKind.CLASS_TEMPLATE)
FUNCTIONS = (CursorKind.FUNCTION_DECL, CursorKind.CXX_METHOD, CursorKind.CONSTRUCTOR,
             CursorKind.DESTRUCTOR, CursorKind.CONVERSION_FUNCTION)


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def symbols_of(library: str, *flags: str) -> set[str]:
    lines = output_of("nm", "--defined-only", *flags, library).splitlines()
    return demangle(line.split()[2] for line in lines)


def demangle(names: Iterable[str]) -> set[str]:
    return set(output_of("c++filt", text="\n".join(names)).splitlines())


def all_headers(include: Path) -> str:
    return "".join(f'#include "{path}"\n' for path in sorted(include.glob("seine/*.hpp")))


def read_headers(include: Path) -> tuple[set[str], set[str], set[str]]:
    """Gives the classes, all functions and variables, and those that a program must link to."""
    unit = Index.create().parse("all.cpp", ["-std=c++23", f"-I{include}"],
                                [("all.cpp", all_headers(include))])
    if errors := [each for each in unit.diagnostics if each.severity >= each.Error]:
        sys.exit(f"cannot parse the headers: {errors[0]}")
    classes, declared, linked = set(), [], []

    def visit(parent: Cursor, scope: str) -> None:
        for cursor in parent.get_children():
            name = scope + cursor.spelling
            if cursor.kind == CursorKind.NAMESPACE and name.startswith("seine"):
                visit(cursor, name + "::")
            elif scope and cursor.kind in CLASSES and cursor.is_definition():
                classes.add(name)
                if cursor.kind != CursorKind.CLASS_TEMPLATE:
                    visit(cursor, name + "::")
            elif scope and cursor.kind in (*FUNCTIONS, CursorKind.VAR_DECL):
                declared.append(cursor.mangled_name)
                is_inline = cursor.get_definition() or cursor.is_default_method()
                if cursor.kind == CursorKind.VAR_DECL or not is_inline:
                    linked.append(cursor.mangled_name)

    visit(unit.cursor, "")
    return classes, demangle(declared), demangle(linked)


def is_made_of(classes: set[str], symbol: str) -> bool:
    """Whether each of Seine's names in it is one of `classes`, or a member of one."""
    names = re.findall(r"seine::[\w:]*\w", symbol.split("(")[0])
    return bool(names) and all(re.sub(r"::[a-z]\w*$", "", name) in classes for name in names)


def hidden_by_a_program(variables: set[str], include: Path, compiler: str) -> set[str]:
    """Those of which a program that is built with -fvisibility=hidden would have its own copy."""
    source = all_headers(include) + "".join(
        f"const void* use_{number}() {{ return &{name}; }}\n"
        for number, name in enumerate(variables))
    assembly = output_of(compiler, "-std=c++23", f"-I{include}", "-fvisibility=hidden", "-S",
                         "-o-", "-xc++", "-", text=source)
    return variables & demangle(re.findall(r"\.hidden\s+(\w+)", assembly))


def main() -> int:
    library, include, compiler = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    classes, declared, linked = read_headers(include)
    defined = symbols_of(library)
    exported = symbols_of(library, "--dynamic")

    def is_public(symbol: str) -> bool:
        plain = symbol.removeprefix("non-virtual thunk to ")
        if plain in declared:
            return True
        # No header spells out an instance of a template, a table or an implicit destructor.
        is_generated = "<" in plain.split("(")[0] or re.match(r"vtable|typeinfo|.*::~", plain)
        return bool(is_generated) and is_made_of(classes, plain)

    message_types = {symbol for symbol in defined if re.search(r"MessageModel<.*>::type$", symbol)
                     and "(anonymous" not in symbol and is_made_of(classes, symbol)}
    needed = (linked & defined) | message_types
    faults = [f"exported, but private: {symbol}" for symbol in exported if not is_public(symbol)]
    faults += [f"public, but not exported: {symbol}" for symbol in needed - exported]
    variables = {symbol for symbol in exported if symbol.startswith("seine") and "(" not in symbol}
    faults += [f"its type's header needs the pragma for default visibility: {symbol}"
               for symbol in hidden_by_a_program(variables, include, compiler)]
    if "seine::Channel::flush() const" not in needed or not message_types:
        faults.append("the headers and the library have nothing in common")
    print(*sorted(faults), f"{len(exported)} of {len(defined)} symbols are exported", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
