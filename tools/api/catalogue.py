"""Joins facts and annotations into the rows of the tables."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from api import abi, values
from api.annotations import functions as notes
from api.facts import FACTS, Facts, Signature
from api.values import Value, matches

ANNOTATIONS = FACTS.parent / "annotations"
VALUE_LIMIT = 32
STRING_LIMIT = 2
OPEN_MAJOR = 255
# Twice what any known function takes, other than for a struct passed by value.
UNKNOWN_STACK_WORDS = 16
# The shim wraps no function that has exactly these flags.
EXCLUDED_FLAGS = ("PASSIVE", "FAILURES_ONLY")

SUFFIXES = re.compile(r"(_v\d+|R0\d{3})?(_ptsz|_ptds|_spt)?$")
PER_THREAD = re.compile(r"(_ptsz|_ptds|_spt)$")


@dataclass(frozen=True)
class Source:
    name: str
    library: str
    status: str = ""  # the enum that its functions return
    major: int = 0
    # Whether the header is newer than any library that its exports could be listed from.
    exports_all_declared: bool = False


SOURCES = (
    Source("driver", "DRIVER", "CUresult", exports_all_declared=True),
    Source("runtime-11", "RUNTIME", "cudaError_t", 11),
    Source("runtime-12", "RUNTIME", "cudaError_t", 12),
    Source("runtime-13", "RUNTIME", "cudaError_t", 13),
    Source("nccl", "NCCL", "ncclResult_t"),
    Source("hip", "HIP", "hipError_t"),
    Source("nvml", "NVML", "nvmlReturn_t", exports_all_declared=True),
    Source("verbs", "VERBS"),
)


@dataclass(frozen=True)
class Description:
    """All that the shim knows of one signature. Pairs are in the order of abi.ABIS."""

    library: str
    result: str
    flags: tuple[str, ...]
    action: str = "NONE"
    values: tuple[Value, ...] = ()
    places: tuple[tuple[abi.Place, ...], ...] = ()
    stack_words: tuple[int, ...] = (0, 0)


@dataclass
class Function:
    name: str
    description: Description
    first_major: int = 0
    last_major: int = OPEN_MAJOR
    versions: list[str] = field(default_factory=list)  # of the symbols that the shim exports


def source_spelling(symbol: str) -> str:
    return SUFFIXES.sub("", symbol, count=1)


def read(source: Source) -> Facts:
    facts = Facts()
    facts.read(FACTS / f"{source.name}.txt")
    written = ANNOTATIONS / f"{source.library.lower()}.txt"
    if written.exists():
        facts.read(written)
    if source.exports_all_declared:
        facts.exports = dict.fromkeys(facts.functions, "") | facts.exports
    return facts


def signature_of(facts: Facts, symbol: str) -> Signature | None:
    return facts.functions.get(symbol) or facts.functions.get(PER_THREAD.sub("", symbol))


def describe(source: Source, facts: Facts, symbol: str) -> Description:
    spelling = source_spelling(symbol)
    signature = signature_of(facts, symbol)
    if matches(notes.EXCLUDED, spelling) or (signature and signature.variadic):
        return Description(source.library, "VOID", EXCLUDED_FLAGS)
    flags: tuple[str, ...] = ("PER_THREAD_STREAM",) if PER_THREAD.search(symbol) else ()
    if not signature:
        result = "STATUS" if source.status else "RAW"
        words = (UNKNOWN_STACK_WORDS,) * len(abi.ABIS)
        return Description(source.library, result, (*flags, "UNKNOWN"), stack_words=words)

    flags += tuple(flag for flag, patterns in notes.FLAGS.items() if matches(patterns, spelling))
    action, roles = next(
        ((action, roles) for names, action, roles in notes.ACTIONS if matches([names], spelling)),
        ("NONE", {}),
    )
    roles = roles | notes.COMMON_ROLES
    layouts = [abi.lay_out(each, facts, signature) for each in abi.ABIS]
    is_completion = symbol == notes.COMPLETION
    return Description(
        "COMPLETION" if is_completion else source.library,
        "STATUS" if is_completion else _result(source, spelling, signature.result),
        flags,
        action,
        _values(facts, spelling, signature, roles),
        tuple(tuple(places) for places, _ in layouts),
        tuple(words for _, words in layouts),
    )


def _result(source: Source, spelling: str, kind: str) -> str:
    if kind.startswith("struct:"):
        raise ValueError(f"{spelling} returns a struct, so it must be excluded")
    if kind == f"enum:{source.status}":
        return "STATUS"
    if kind == "void":
        return "VOID"
    if source.library == "VERBS" and not matches([notes.RAW_RESULTS], spelling):
        return "POINTER" if kind[0] == "*" else "ERRNO" if kind == "i32" else "RAW"
    return "RAW"


def _values(
    facts: Facts, spelling: str, signature: Signature, roles: dict[str, str]
) -> tuple[Value, ...]:
    """Inputs first, then outputs. Only the first value that could have a role gets it."""
    found: list[Value] = []
    for index, argument in enumerate(signature.arguments):
        for value in values.of_argument(facts, spelling, index, argument):
            role = next(
                (r for r, names in roles.items() if matches([names], value.name)), value.role
            )
            is_taken = any(earlier.role == role for earlier in found)
            found.append(replace(value, role="NONE" if is_taken else role))
    if len(found) > VALUE_LIMIT or sum(value.kind == "STRING" for value in found) > STRING_LIMIT:
        raise ValueError(f"{spelling} has too many values to record")
    return tuple(sorted(found, key=lambda value: value.source == "OUTPUT"))


def functions(all_facts: dict[Source, Facts]) -> list[Function]:
    """Sorted by name, then major version."""
    by_name: dict[str, list[Function]] = defaultdict(list)
    for source, facts in all_facts.items():
        inline = [name for name in notes.UNEXPORTED if name in facts.functions]
        for symbol in [*facts.exports, *inline]:
            description = describe(source, facts, symbol)
            rows = by_name[symbol]
            if not rows:
                rows.append(Function(symbol, description))
            elif rows[-1].description != description:
                rows[-1].last_major = source.major - 1
                rows.append(Function(symbol, description, source.major))
            if symbol in facts.exports and description.flags != EXCLUDED_FLAGS:
                rows[-1].versions.append(facts.exports[symbol])
    # For callers that were linked without symbol versions.
    for *_, newest in by_name.values():
        if newest.description.library in ("RUNTIME", "HIP") and newest.versions:
            newest.versions.append("")
    return [row for name in sorted(by_name) for row in by_name[name]]
