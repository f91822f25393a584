"""The tables of include/api.h, and the lists from which the shim's exports are made."""

from collections.abc import Iterable

from api import abi
from api.catalogue import Description, Function
from api.emit import NOTICE, Strings, table
from api.emit_names import Code
from api.facts import Variant
from api.values import Value

PROLOGUE = """#include "include/api.h"

#if defined(__x86_64__)
#define BY_ABI(x86_64, aarch64) x86_64
#elif defined(__aarch64__)
#define BY_ABI(x86_64, aarch64) aarch64
#else
#error "The tables know the calling conventions of x86-64 and aarch64 only."
#endif
"""

Row = tuple[object, ...]


def _by_abi(choices: Iterable[object]) -> object:
    first, second = choices
    return first if first == second else f"BY_ABI({first}, {second})"


def _location(value: Value, place: abi.Place) -> tuple[int, int, str]:
    """The offset, slot and source. A field of a struct in registers is in its own word's slot."""
    if value.source != "ARGUMENT" or place.by_reference:
        source = "INPUT" if place.by_reference else value.source
        return value.offset, place.slot, f"API_FROM_{source}"
    return value.offset % abi.WORD, place.slot + value.offset // abi.WORD, "API_FROM_ARGUMENT"


def _value_row(strings: Strings, description: Description, value: Value) -> Row:
    locations = [_location(value, places[value.argument]) for places in description.places]
    offset, slot, source = map(_by_abi, zip(*locations, strict=True))
    names = strings.add(value.name), strings.add(value.type)
    return (
        *names,
        offset,
        slot,
        value.size,
        f"API_KIND_{value.kind}",
        source,
        f"API_ROLE_{value.role}",
    )


def _function_row(strings: Strings, function: Function, first_value: int) -> Row:
    description = function.description
    outputs = sum(value.source == "OUTPUT" for value in description.values)
    return (
        f"{strings.add(function.name)} /* {function.name} */",
        first_value,
        " | ".join(f"API_{flag}" for flag in description.flags) or 0,
        f"API_{description.library}",
        f"API_RESULT_{description.result}",
        f"API_ACTION_{description.action}",
        len(description.values) - outputs,
        outputs,
        _by_abi(description.stack_words),
        function.first_major,
        function.last_major,
    )


def _exports(functions: list[Function]) -> list[tuple[int, str]]:
    return [(index, version) for index, row in enumerate(functions) for version in row.versions]


def tables(functions: list[Function], variants: list[Variant], codes: list[Code]) -> str:
    strings = Strings()
    value_rows: list[Row] = []
    function_rows = []
    starts: dict[tuple[Row, ...], int] = {}  # functions with equal values share them
    for function in functions:
        description = function.description
        rows = tuple(_value_row(strings, description, value) for value in description.values)
        if rows not in starts:
            starts[rows] = len(value_rows)
            value_rows += rows
        function_rows.append(_function_row(strings, function, starts[rows]))
    export_rows = [(index, strings.add(version)) for index, version in _exports(functions)]
    index_of = {function.name: index for index, function in enumerate(functions)}
    variant_rows = [
        (
            strings.add(variant.name),
            variant.version,
            index_of[variant.symbol],
            int(variant.per_thread),
        )
        for variant in variants
    ]
    code_rows = dict.fromkeys(
        (strings.add(code.name), code.number, f"API_{code.library}") for code in codes
    )
    parts = [
        NOTICE + PROLOGUE,
        table("api_value", "api_values", value_rows),
        table("api_function", "api_functions", function_rows, "api_function_count"),
        table("api_export", "api_exports", export_rows, "api_export_count"),
        table("api_variant", "api_variants", variant_rows, "api_variant_count"),
        table("api_code", "api_codes", code_rows, "api_code_count"),
        strings.definition("api_strings"),
    ]
    return "\n".join(parts)


def export_list(functions: list[Function]) -> str:
    return NOTICE + "".join(
        f'EXPORT({number}, {functions[index].name}, "{version}")\n'
        for number, (index, version) in enumerate(_exports(functions))
    )


def version_list(functions: list[Function]) -> str:
    versions = {version for _, version in _exports(functions) if version}
    return "".join(f"{version}\n" for version in sorted(versions))
