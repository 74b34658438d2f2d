"""Lists what Seine's headers declare in public, from libclang's tree of them."""

import ctypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

from clang import cindex  # type: ignore[import]

Cursor = Any
Kind = cindex.CursorKind
Access = cindex.AccessSpecifier

CLASSES = (Kind.CLASS_DECL, Kind.STRUCT_DECL, Kind.UNION_DECL, Kind.CLASS_TEMPLATE,
           Kind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION)
FUNCTIONS = (Kind.FUNCTION_DECL, Kind.FUNCTION_TEMPLATE, Kind.CXX_METHOD, Kind.CONSTRUCTOR,
             Kind.CONVERSION_FUNCTION)
ALIASES = (Kind.TYPE_ALIAS_DECL, Kind.TYPEDEF_DECL, Kind.TYPE_ALIAS_TEMPLATE_DECL)
UNNAMEABLE = (Kind.DESTRUCTOR, Kind.TEMPLATE_TYPE_PARAMETER, Kind.TEMPLATE_NON_TYPE_PARAMETER,
              Kind.TEMPLATE_TEMPLATE_PARAMETER)

# A file, a line and a column. A template's instances have the place of the template.
Place = tuple[Path, int, int]


class Use(Enum):
    """What a program has to do with a declaration. The value says that none does."""

    NAME = "no program uses"
    OVERRIDE = "no program overrides"
    DESIGNATE = "no program designates, in one list, all the fields of"


@dataclass(frozen=True)
class Promise:
    place: Place
    use: Use


@cache
def real_path(name: str) -> Path:
    return Path(name).resolve()


def file_of(cursor: Cursor) -> Path:
    file = cursor.location.file
    return real_path(file.name) if file else Path()


def place_of(declaration: Cursor) -> Place:
    definition = declaration.get_definition() if declaration.kind in CLASSES else None
    chosen = definition or declaration.canonical
    return file_of(chosen), chosen.location.line, chosen.location.column


def scopes_of(declaration: Cursor) -> list[str]:
    parent = declaration.semantic_parent
    if parent is None or parent.kind == Kind.TRANSLATION_UNIT:
        return []
    return [*scopes_of(parent), parent.spelling]


def is_detail(declaration: Cursor) -> bool:
    return "detail" in scopes_of(declaration)


def children_of(cursor: Cursor, *kinds: Any) -> list[Cursor]:
    return [child for child in cursor.get_children() if child.kind in kinds]


def overridden_by(method: Cursor) -> Iterator[Cursor]:
    """Each virtual function that `method` overrides, directly or not. The bindings lack this."""
    array, count = ctypes.POINTER(cindex.Cursor)(), ctypes.c_uint()
    cindex.conf.lib.clang_getOverriddenCursors(method, ctypes.byref(array), ctypes.byref(count))
    for base in array[:count.value] if count.value else []:
        base._tu = method.translation_unit
        yield base
        yield from overridden_by(base)


def is_copy_or_move(function: Cursor) -> bool:
    return bool(function.is_copy_constructor() or function.is_move_constructor()
                or function.is_copy_assignment_operator_method()
                or function.is_move_assignment_operator_method())


def text_of(declaration: Cursor) -> str:
    return "".join(token.spelling for token in declaration.get_tokens())


def is_refusal(function: Cursor) -> bool:
    """Whether it is there to keep a call from compiling."""
    is_deleted = function.availability == cindex.AvailabilityKind.NOT_AVAILABLE
    return is_deleted or bool(re.search(r"{static_assert\(sizeof\(\w+\)==0,", text_of(function)))


def is_open(record: Cursor) -> bool:
    """Whether users may derive from it."""
    return not children_of(record, Kind.CXX_FINAL_ATTR)


class PublicApi:
    """`promises` holds all that the headers under `folder` promise, with a name for each."""

    def __init__(self, unit: Any, folder: Path) -> None:
        self.folder = folder
        self.promises: dict[Promise, str] = {}
        self.detail_classes: dict[str, list[Cursor]] = {}
        declarations = list(self.namespace_members(unit.cursor))
        for record in declarations:
            if record.kind in CLASSES and is_detail(record):
                self.detail_classes.setdefault(record.spelling, []).append(record)
        for declaration in declarations:
            # A member that is defined outside its class is listed with the class.
            if not is_detail(declaration) and declaration.access_specifier == Access.INVALID:
                self.add(declaration)

    def namespace_members(self, scope: Cursor) -> Iterator[Cursor]:
        for child in scope.get_children():
            if file_of(child).is_relative_to(self.folder):
                is_namespace = child.kind == Kind.NAMESPACE
                yield from self.namespace_members(child) if is_namespace else [child]

    def promise(self, declaration: Cursor, use: Use = Use.NAME) -> None:
        name = "::".join([*scopes_of(declaration), declaration.displayname])
        self.promises[Promise(place_of(declaration), use)] = name

    def add(self, declaration: Cursor) -> None:
        kind = declaration.kind
        if kind in CLASSES:
            self.add_class(declaration)
        elif kind in FUNCTIONS:
            self.add_function(declaration)
        elif kind == Kind.ENUM_DECL:
            self.promise(declaration)
            for enumerator in children_of(declaration, Kind.ENUM_CONSTANT_DECL):
                self.promise(enumerator)
        elif kind in ALIASES:
            self.promise(declaration)
            # A member such as `promise_type` names a class for the compiler alone.
            if declaration.semantic_parent.kind == Kind.NAMESPACE:
                self.add_detail_members(declaration, with_protected=False)
        elif kind == Kind.USING_DECLARATION:
            self.add_using(declaration)
        elif kind.is_declaration() and declaration.spelling and kind not in UNNAMEABLE:
            self.promise(declaration)

    def add_function(self, function: Cursor) -> None:
        if is_copy_or_move(function) or is_refusal(function):
            return
        bases = list(overridden_by(function))
        if any(file_of(base).is_relative_to(self.folder) for base in bases):
            return
        # What it overrides is unknown where its class derives from a template's parameter.
        if not bases and children_of(function, Kind.CXX_OVERRIDE_ATTR, Kind.CXX_FINAL_ATTR):
            return
        is_callback = function.is_virtual_method() and not bases
        self.promise(function, Use.OVERRIDE if is_callback else Use.NAME)

    def add_using(self, using: Cursor) -> None:
        library = cindex.conf.lib
        overloads = using.referenced
        for index in range(library.clang_getNumOverloadedDecls(overloads)):
            self.add(library.clang_getOverloadedDecl(overloads, index))

    def add_class(self, record: Cursor) -> None:
        if text_of(record).startswith("externtemplate"):
            return
        is_declared_here = record.is_definition() or record.kind == Kind.CLASS_TEMPLATE
        if is_declared_here and record.kind != Kind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION:
            self.promise(record)
        fields = children_of(record, Kind.FIELD_DECL)
        is_aggregate = not children_of(record, Kind.CONSTRUCTOR) and all(
            field.access_specifier == Access.PUBLIC for field in fields)
        if is_aggregate and len(fields) > 1:
            self.promise(record, Use.DESIGNATE)
        self.add_members(record, is_open(record))

    def add_members(self, record: Cursor, with_protected: bool) -> None:
        visible = (Access.PUBLIC, Access.PROTECTED) if with_protected else (Access.PUBLIC,)
        for member in record.get_children():
            if member.kind == Kind.FRIEND_DECL:
                for friend in children_of(member, *FUNCTIONS):
                    if friend.is_definition() and not is_detail(friend):
                        self.add(friend)
            elif member.access_specifier not in visible:
                continue
            elif member.kind == Kind.CXX_BASE_SPECIFIER:
                self.add_detail_members(member, with_protected)
            elif not (member.kind == Kind.CONSTRUCTOR and is_detail(record)):
                self.add(member)

    def add_detail_members(self, mention: Cursor, with_protected: bool) -> None:
        """Adds what users reach of the detail classes in a base specifier or an alias."""
        for name in children_of(mention, Kind.TYPE_REF, Kind.TEMPLATE_REF):
            if is_detail(name.referenced):
                for record in self.detail_classes.get(name.referenced.spelling, []):
                    self.add_members(record, with_protected)
