"""Reads the XML that Doxygen writes with docs/reference/Doxyfile."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, parse

ROOT = Path(__file__).resolve().parents[1]
XML = ROOT / "build/docs/xml"


def public_scopes() -> list[Element]:
    """The namespaces, classes and concepts, and the files, which hold macros and global names."""
    index = parse(XML / "index.xml").getroot()
    scopes = [scope for entry in index if entry.get("kind") not in ("dir", "page")
              for scope in parse(XML / f"{entry.get('refid')}.xml").getroot()]
    private = tuple(f"{name_of(scope)}::" for scope in scopes if scope.get("prot") == "private")
    return [scope for scope in scopes if not f"{name_of(scope)}::".startswith(private)]


def public_members(scope: Element) -> Iterator[Element]:
    """Those that users may name, so protected ones too, in the order of the header."""
    members = (each for each in scope.iter("memberdef") if each.get("prot") != "private")
    yield from sorted(members, key=lambda member: place_of(member)[1])


def text_of(element: Element, child: str) -> str:
    found = element.find(child)
    return "" if found is None else " ".join("".join(found.itertext()).split())


def name_of(element: Element) -> str:
    return text_of(element, "compoundname") or text_of(element, "name")


def place_of(element: Element) -> tuple[str, int]:
    """The header, as it is included, and the line."""
    location = element.find("location")
    if location is None:
        return "", 0
    return location.get("file", ""), int(location.get("line", "1"))


def comment_of(element: Element) -> str:
    """Its comment as one line of Markdown, without the examples."""
    def markdown(node: Element) -> str:
        if node.tag == "verbatim":
            return " "
        if node.tag == "computeroutput":
            return f"`{''.join(node.itertext())}`"
        return (node.text or "") + "".join(markdown(child) + (child.tail or "") for child in node)

    parts = [*element.findall("briefdescription"), *element.findall("detaileddescription")]
    return " ".join(" ".join(map(markdown, parts)).split())
