#!/usr/bin/env python3
"""Fails if a public name has no comment. `./dev docs` runs it, after Doxygen."""

import re
import sys
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from doxygen_xml import comment_of, name_of, place_of, public_members, public_scopes, text_of


def needs_no_comment(member: Element, scope: Element) -> bool:
    """Destructors, overrides, defaulted comparisons, and copy and move members."""
    name, signature = name_of(member), text_of(member, "argsstring")
    if name.startswith("~") or re.search(r"\)[^()]*\b(override|final)\b", signature):
        return True
    if name in ("operator==", "operator<=>"):
        return signature.endswith("=default")
    own_name = name_of(scope).partition("<")[0].rpartition("::")[2]
    parameters = [text_of(parameter, "type") for parameter in member.findall("param")]
    return (name in (own_name, "operator=") and len(parameters) == 1
            and re.fullmatch(rf"(const )?{own_name} ?&*", parameters[0]) is not None)


def is_declared_only(member: Element) -> bool:
    """A friend class, whose own definition has the comment."""
    return member.get("kind") == "friend" and not text_of(member, "argsstring")


def uncommented(scope: Element) -> Iterator[tuple[Element, str]]:
    """Each name, with the declaration to point at."""
    is_file = scope.get("kind") == "file"
    prefix = "" if is_file else f"{name_of(scope)}::"
    if not is_file and not comment_of(scope):
        yield scope, name_of(scope)
    for member in public_members(scope):
        name = prefix + name_of(member)
        if not (comment_of(member) or needs_no_comment(member, scope) or is_declared_only(member)):
            yield member, name
        for enumerator in member.findall("enumvalue"):
            if not comment_of(enumerator):
                yield member, f"{name}::{name_of(enumerator)}"


def main() -> int:
    found = sorted((place_of(declaration), name)
                   for scope in public_scopes() for declaration, name in uncommented(scope))
    for (header, line), name in found:
        print(f"include/{header}:{line}: error: {name} has no /// comment", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
