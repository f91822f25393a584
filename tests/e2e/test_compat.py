"""Traces of every released format stay readable. Never record these again: add a new version's.

They come from the simulator and from qemu, and their binaries are gone, as a finished pod's are.
"""

import re

import pytest
from rig import decoder
from rig.paths import ROOT

V1 = ROOT / "tests/compat/v1"


def test_a_failure_inside_nccl():
    verdict = decoder.verdict(V1 / "failed")
    finding = verdict["findings"][0]
    call = finding["call"]
    assert verdict["status"] == "failed"
    assert finding["chain"] == ["ncclCommInitRankConfig", "cudaMemPoolCreate", "cuMemPoolCreate"]
    assert (call["code"], call["source"]) == (801, "init.cc:423")
    assert call["stack"][0]["function"] == "commAlloc"


def test_a_hang():
    verdict = decoder.verdict(V1 / "hung")
    finding = verdict["findings"][0]
    assert (verdict["status"], finding["ranks"]) == ("hung", [2])
    assert "collective #6" in finding["summary"]


def test_compressed_calls_from_aarch64():
    calls = decoder.calls("--function", "cuMemAlloc", V1 / "aarch64")
    assert [call["args"]["bytesize"] for call in calls] == list(range(1, 10001))


def test_every_format_version_has_its_traces():
    header = (ROOT / "include/format.h").read_text()
    newest = int(re.search(r"#define TRACE_VERSION (\d+)", header)[1])
    assert {folder.name for folder in V1.parent.glob("v*")} == {f"v{n + 1}" for n in range(newest)}


@pytest.mark.parametrize(("job", "count", "failures"), [("python", 394, 3), ("ring", 141643, 28)])
def test_every_call_is_there(job, count, failures):
    folder = V1 / job
    assert all(process["damage"] == [] for process in decoder.verdict(folder)["processes"])
    calls = decoder.calls(folder)
    assert sum(call["repeat"] for call in calls) == count
    assert sum(call["repeat"] for call in calls if call["failed"]) == failures
    assert not any(call["lost_before"] for call in calls)


def test_arguments_facts_and_python_frames():
    verdict = decoder.verdict("--facts", V1 / "python")
    cause, (process,) = verdict["findings"][0], verdict["processes"]
    call = cause["call"]
    assert (verdict["status"], process["exit_status"]) == ("failed", 1)
    assert cause["chain"] == ["ncclCommInitAll", "cudaMemPoolCreate", "cuMemPoolCreate"]
    assert (call["code"], call["source"]) == (801, "init.cc:423")
    assert call["args"]["poolProps"]["allocType"] == "cudaMemAllocationTypePinned"
    assert call["stack"][0]["function"].startswith("commAlloc")
    assert (call["python"][0]["function"], call["python"][0]["line"]) == ("main", 12)
    assert process["facts"]["gpu.0.name"] == "GRID A100D-80C"
    (allocation,) = decoder.calls("--function", "cudaMalloc", V1 / "python")
    assert allocation["args"]["size"] == 1 << 20


def test_a_hang_after_thousands_of_collectives():
    verdict = decoder.verdict(V1 / "ring")
    cause = verdict["findings"][0]
    assert (verdict["status"], cause["ranks"]) == ("hung", [1])
    assert "#2001" in cause["summary"]
    assert (cause["call"]["function"], cause["call"]["args"]["count"]) == ("ncclAllReduce", 1024)
    assert [process["ending"] for process in verdict["processes"]] == ["died", "died"]
