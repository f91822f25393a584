"""Traces of every released format stay readable. Never record these again: add a new version's.

They come from the simulator and from qemu, and their binaries are gone, as a finished pod's are.
"""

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
