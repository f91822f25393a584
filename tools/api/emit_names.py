"""The decoder's tables: see decoder/model/names_table.h."""

import errno
import os
import re
from collections import defaultdict
from typing import NamedTuple

from api.annotations.values import FLAG_SETS
from api.catalogue import Function, Source, source_spelling
from api.emit import NOTICE, Strings, table
from api.facts import Facts

LOW_32_BITS = 0xFFFFFFFF
# Members that mark the end of an enum, or its width.
NOT_VALUES = re.compile(r"nccl(Num\w+|MaxRedOp)")


def _types(all_facts: dict[Source, Facts]) -> dict[str, dict[str, int]]:
    """The members of each enum and flag set. Names from newer versions come first."""
    types: dict[str, dict[str, int]] = defaultdict(dict)
    for facts in reversed(all_facts.values()):
        sets = {
            name: {
                macro: bits for macro, bits in facts.defines.items() if re.fullmatch(members, macro)
            }
            for name, members in FLAG_SETS.items()
        }
        for name, members in (facts.enums | sets).items():
            for member, number in members.items():
                if not NOT_VALUES.fullmatch(member):
                    types[name].setdefault(member, number)
    return types


class Code(NamedTuple):
    library: str
    number: int
    name: str
    text: str


def codes(all_facts: dict[Source, Facts]) -> list[Code]:
    """Where versions name or word a code differently, the newest is first."""
    found = [
        Code(source.library, number, name, facts.texts.get(number, ""))
        for source, facts in reversed(all_facts.items())
        for name, number in facts.enums.get(source.status, {}).items()
        if not NOT_VALUES.fullmatch(name)
    ]
    found += [Code("VERBS", n, name, os.strerror(n)) for n, name in errno.errorcode.items()]
    found += [
        Code("COMPLETION", number, name, "")
        for facts in all_facts.values()
        for name, number in facts.enums.get("ibv_wc_status", {}).items()
    ]
    return list(dict.fromkeys(found))


def tables(all_facts: dict[Source, Facts], functions: list[Function]) -> str:
    strings = Strings()
    types = _types(all_facts)
    used = {value.type for row in functions for value in row.description.values if value.type}
    if missing := used - types.keys():
        raise ValueError(f"the facts have no members for {sorted(missing)}")
    members: list[tuple[int, str]] = []
    type_rows = []
    for name in sorted(used):
        type_rows.append((strings.add(name), len(members), len(types[name])))
        members += [(strings.add(text), f"{n & LOW_32_BITS}u") for text, n in types[name].items()]
    code_rows = [
        (f"API_{library}", code, strings.add(name), strings.add(text))
        for library, code, name, text in codes(all_facts)
    ]
    names = {name for row in functions for name in (row.name, source_spelling(row.name))}
    function_rows = [(strings.add(name),) for name in sorted(names)]
    parts = [
        NOTICE + '#include "decoder/model/names_table.h"\n',
        table("names_member", "names_members", members),
        table("names_type", "names_types", type_rows, "names_type_count"),
        table("names_status", "names_statuses", code_rows, "names_status_count"),
        table("names_function", "names_functions", function_rows, "names_function_count"),
        strings.definition("names_strings"),
    ]
    return "\n".join(parts)
