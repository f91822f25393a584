"""The API tables, held against the real libraries and against their own annotations."""

import re
from pathlib import Path

import pytest
from api import catalogue, libraries
from api.annotations import functions as function_notes
from api.annotations import values as value_notes
from api.values import leaves, matches
from rig import packages

slow = pytest.mark.slow
NCCLS = ("2.14.3", "2.21.5", "2.25.1", "2.27.7", "2.28.9", "2.32.3")


def system_verbs():
    return next(Path("/usr/lib").glob("*/libibverbs.so.1"))


REAL = [
    *(pytest.param(lambda v=v: packages.cudart(v), id=f"runtime-{v}") for v in (11, 12, 13)),
    *(pytest.param(lambda v=v: packages.nccl(v), id=f"nccl-{v}") for v in NCCLS[::2]),
    *(pytest.param(lambda v=v: packages.nccl(v), id=f"nccl-{v}", marks=slow) for v in NCCLS[1::2]),
    *(
        pytest.param(lambda v=v: packages.driver(v), id=f"driver-{v}", marks=slow)
        for v in (575, 595)
    ),
    pytest.param(lambda: packages.find("cuda-13.5", "libcudart.so.13"), id="13.5", marks=slow),
    pytest.param(lambda: packages.find("hip", "libamdhip64.so"), id="hip", marks=slow),
    pytest.param(system_verbs, id="verbs"),
]


@pytest.fixture(scope="module")
def all_facts():
    return {source: catalogue.read(source) for source in catalogue.SOURCES}


@pytest.fixture(scope="module")
def rows(all_facts):
    return catalogue.functions(all_facts)


@pytest.mark.parametrize("library", REAL)
def test_each_export_is_traced_or_excluded_by_name(library, rows):
    traced = {(row.name, version) for row in rows for version in row.versions}
    public = r"(__)?(cu|cuda|nccl|hip)[A-Z]\w+|_?ibv_\w+"
    exports = [pair for pair in libraries.exports(library()) if re.fullmatch(public, pair[0])]
    assert len(exports) > 20
    assert not [
        (name, version)
        for name, version in exports
        if (name, version) not in traced
        and not matches(function_notes.EXCLUDED, catalogue.source_spelling(name))
    ]


def test_every_pattern_for_functions_matches_one(rows):
    spellings = {catalogue.source_spelling(row.name) for row in rows}
    patterns = [*function_notes.EXCLUDED, *(names for names, _, _ in function_notes.ACTIONS)]
    patterns += [pattern for group in function_notes.FLAGS.values() for pattern in group]
    assert not [p for p in patterns if not any(matches([p], name) for name in spellings)]


def test_every_pattern_for_values_matches_one(all_facts):
    places = set()
    for facts in all_facts.values():
        for name, signature in facts.functions.items():
            for argument in signature.arguments:
                place = f"{catalogue.source_spelling(name)}:{argument.name}"
                places.add(place)
                struct = argument.type.lstrip("*&").removeprefix("struct:")
                if struct in facts.structs:
                    places.update(f"{place}.{leaf.name}" for leaf in leaves(facts, struct))
    lists = ("ARRAYS", "INPUTS", "OMITTED", "COUNTS", "KERNELS", "FLAGS")
    lists += ("STRUCT_OUTPUTS", "STRUCT_ADDRESSES")
    patterns = [pattern for name in lists for pattern in getattr(value_notes, name)]
    assert not [p for p in patterns if not any(map(re.compile(p).fullmatch, places))]


NEEDED_ROLES = {
    "GET_PROC": {"SYMBOL", "ADDRESS"},
    "ALLOCATE": {"MEMORY", "BYTES"},
    "FREE": {"MEMORY"},
    "LAUNCH": {"KERNEL", "STREAM"},
    "GRAPH_LAUNCH": {"HANDLE", "STREAM"},
    "INSTANTIATE_GRAPH": {"HANDLE", "GRAPH"},
    "NAME_KERNEL": {"HANDLE"},
    "REGISTER_KERNEL": {"HANDLE", "SYMBOL"},
    "BEGIN_CAPTURE": {"STREAM"},
    "END_CAPTURE": {"STREAM", "GRAPH"},
    "SET_DEVICE": {"DEVICE"},
    "MAKE_CONTEXT": {"HANDLE", "DEVICE"},
    "SET_CONTEXT": {"HANDLE"},
    "RECORD_EVENT": {"EVENT", "STREAM"},
    "WAIT_EVENT": {"EVENT", "STREAM"},
    "AWAIT_EVENT": {"EVENT"},
    "AWAIT_STREAM": {"STREAM"},
    "COMM_INIT": {"NEW_COMM", "UNIQUE_ID", "RANK", "RANK_COUNT"},
    "COMM_INIT_ALL": {"NEW_COMM", "RANK_COUNT", "LIST"},
    "COMM_SPLIT": {"COMM", "NEW_COMM"},
    "COMM_DESTROY": {"COMM"},
    "COMM_ABORT": {"COMM"},
    "COLLECTIVE": {"COMM", "STREAM", "DATA_TYPE"},
    "SEND": {"COMM", "STREAM", "COUNT", "PEER"},
    "RECEIVE": {"COMM", "STREAM", "COUNT", "PEER"},
    "ASYNC_ERROR": {"COMM", "ASYNC_RESULT"},
}


def test_each_action_has_the_values_that_it_needs(rows):
    assert not [
        row.name
        for row in rows
        if NEEDED_ROLES.get(row.description.action, set())
        - {value.role for value in row.description.values}
    ]


def test_no_array_is_read_as_an_output(rows):
    """An array may be empty. Its name is a plural, and so are these single values'."""
    single = r".*([fF]lags|[sS]tatus(_out)?|[aA]ccess|[aA]ddress|Class|[rR]easons|Us|ms|Fps|bias)"
    single += r"|p?[nN](um|b)\w+|pMilliseconds|\w*(bytes|Rows|Types|InElements|eccCounts)"
    assert not {
        f"{row.name}:{value.name}"
        for row in rows
        for value in row.description.values
        if value.source == "OUTPUT"
        and re.fullmatch(r"\w*(s|List|_arr)", value.name)
        and not re.fullmatch(single, value.name)
    }


def test_a_runtime_function_has_a_row_for_each_signature(rows):
    spans = [(r.first_major, r.last_major, r.versions) for r in rows if r.name == "cudaMemAdvise"]
    assert spans == [
        (0, 12, ["libcudart.so.11.0", "libcudart.so.12"]),
        (13, 255, ["libcudart.so.13", ""]),
    ]
