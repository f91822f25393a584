"""Traces that released versions wrote still open, whole."""

import re

import pytest
from rig import decoder
from rig.paths import ROOT

COMPAT = ROOT / "tests/compat"


def test_every_format_version_has_its_traces():
    header = (ROOT / "include/format.h").read_text()
    newest = int(re.search(r"#define TRACE_VERSION (\d+)", header)[1])
    assert {folder.name for folder in COMPAT.glob("v*")} == {f"v{n + 1}" for n in range(newest)}


@pytest.mark.parametrize(("job", "count", "failures"), [("failed", 394, 3), ("hung", 141643, 28)])
def test_version_1_has_every_call(job, count, failures):
    folder = COMPAT / "v1" / job
    assert all(process["damage"] == [] for process in decoder.verdict(folder)["processes"])
    calls = decoder.calls(folder)
    assert sum(call["repeat"] for call in calls) == count
    assert sum(call["repeat"] for call in calls if call["failed"]) == failures
    assert not any(call["lost_before"] for call in calls)


def test_version_1_of_a_failure():
    verdict = decoder.verdict("--facts", COMPAT / "v1/failed")
    cause, (process,) = verdict["findings"][0], verdict["processes"]
    call = cause["call"]
    assert (verdict["status"], process["exit_status"]) == ("failed", 1)
    assert cause["chain"] == ["ncclCommInitAll", "cudaMemPoolCreate", "cuMemPoolCreate"]
    assert (call["code"], call["source"]) == (801, "init.cc:423")
    assert call["args"]["poolProps"]["allocType"] == "cudaMemAllocationTypePinned"
    assert call["stack"][0]["function"].startswith("commAlloc")
    assert (call["python"][0]["function"], call["python"][0]["line"]) == ("main", 12)
    assert process["facts"]["gpu.0.name"] == "GRID A100D-80C"
    (allocation,) = decoder.calls("--function", "cudaMalloc", COMPAT / "v1/failed")
    assert allocation["args"]["size"] == 1 << 20


def test_version_1_of_a_hang():
    verdict = decoder.verdict(COMPAT / "v1/hung")
    cause = verdict["findings"][0]
    assert (verdict["status"], cause["ranks"]) == ("hung", [1])
    assert "#2001" in cause["summary"]
    assert (cause["call"]["function"], cause["call"]["args"]["count"]) == ("ncclAllReduce", 1024)
    assert [process["ending"] for process in verdict["processes"]] == ["died", "died"]
