"""Decides what is recorded of one argument."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from api.annotations import values as notes
from api.facts import Facts, Member

POINTER_SIZE = 8
ENUM_SIZE = 4


@dataclass(frozen=True)
class Value:
    name: str
    kind: str
    size: int
    argument: int  # its index
    source: str = "ARGUMENT"
    offset: int = 0
    type: str = ""
    role: str = "NONE"


@cache
def _compiled(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


def matches(patterns: Iterable[str], text: str) -> bool:
    return _compiled(*patterns).fullmatch(text) is not None


def look_up(table: Mapping[str, str], text: str) -> str | None:
    """The entry of the first pattern that matches, with its groups filled in."""
    if not matches(table, text):
        return None
    return next(found.expand(table[key]) for key in table if (found := re.fullmatch(key, text)))


def of_argument(facts: Facts, function: str, index: int, argument: Member) -> list[Value]:
    """`function` is the source spelling."""
    place = f"{function}:{argument.name}"
    if matches(notes.OMITTED, place):
        return []
    address = Value(argument.name, "POINTER", POINTER_SIZE, index)
    if argument.type == "&char":
        return [replace(address, kind="STRING")]
    if argument.type.startswith("struct:"):
        return _of_struct(facts, function, address, argument.type, notes.INPUT_FIELDS)
    if argument.type[0] not in "*&":
        return [_of_scalar(function, address, argument.type)]

    pointee = argument.type[1:]
    is_const = argument.type[0] == "&"
    if pointee.startswith("struct:"):
        if matches(notes.STRUCT_ADDRESSES, place):
            return [address]
        reversed_here = matches(notes.STRUCT_OUTPUTS, place)
        is_output = reversed_here or matches(notes.OUTPUT_FIELDS, pointee.removeprefix("struct:"))
        within = replace(address, source="OUTPUT" if is_output else "INPUT")
        tables = notes.INPUT_FIELDS | notes.OUTPUT_FIELDS
        return _of_struct(facts, function, within, pointee, tables) or [address]
    if is_const or pointee in ("char", "u8", "other") or matches(notes.ARRAYS, place):
        return [address]
    source = "INPUT" if matches(notes.INPUTS, place) else "OUTPUT"
    return [_of_scalar(function, replace(address, source=source), pointee)]


def _of_struct(
    facts: Facts, function: str, base: Value, kind: str, table: Mapping[str, str]
) -> list[Value]:
    name = kind.removeprefix("struct:")
    if matches([notes.DIGESTS], name):
        return [replace(base, kind="DIGEST", size=facts.structs[name].size)]
    wanted = next((table[key] for key in table if matches([key], name)), None)
    if not wanted:
        return []
    return [
        _of_scalar(
            function, replace(base, name=f"{base.name}.{leaf.name}", offset=leaf.offset), leaf.type
        )
        for leaf in leaves(facts, name)
        if matches([wanted], leaf.name)
    ]


def leaves(facts: Facts, struct: str) -> Iterator[Member]:
    """The fields of a struct, with those of the structs inside it."""
    for field in facts.structs[struct].fields:
        if not field.type.startswith("struct:"):
            yield field
            continue
        for inner in leaves(facts, field.type.removeprefix("struct:")):
            yield Member(f"{field.name}.{inner.name}", inner.type, field.offset + inner.offset)


def _of_scalar(function: str, base: Value, kind: str) -> Value:
    """`base` is a pointer so far."""
    place = f"{function}:{base.name}"
    shape, _, alias = kind.partition(":")
    if kind[0] in "*&" or shape in ("ptr", "handle"):
        role = look_up(notes.HANDLE_ROLES, alias) if shape == "handle" else None
        if base.source == "OUTPUT":
            return base
        if role == "KERNEL" or matches(notes.KERNELS, place):
            return replace(base, kind="KERNEL", role="KERNEL")
        return replace(base, role=role or "NONE")

    size = ENUM_SIZE if shape == "enum" else 1 if shape == "char" else int(shape[1:]) // 8
    if flags := look_up(notes.FLAGS, place):
        return replace(base, kind="FLAGS", size=size, type=flags)
    if shape == "enum":
        return replace(base, kind="ENUM", size=size, type=alias)
    if alias == "size_t":
        return replace(base, kind="UNSIGNED" if matches(notes.COUNTS, place) else "SIZE")
    if alias and shape[0] == "u":
        return replace(base, size=size)
    return replace(base, kind={"f": "FLOAT", "u": "UNSIGNED"}.get(shape[0], "SIGNED"), size=size)
