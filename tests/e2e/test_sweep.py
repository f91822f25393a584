"""Fails, one at a time, the calls that NCCL makes while it sets up. Whenever NCCL then fails and
prints a file and line, the verdict must name that call at that line."""

from collections import Counter

import pytest
from rig.decoder import findings
from rig.writer import SOAK

# NCCL connects its ranks during the first collective.
SCRIPT = "init allreduce sync"
NOT_SUPPORTED = {"cu": 801, "nv": 3}
# NCCL prints the last line of a call that spans several. For a release that the index of its
# source lacks, the verdict has only the first, which may be this many lines above.
UNINDEXED = {"2.32.3": 4}
RIGHT = ("named", "survived", "unreported", "shown")


def call_sites(run, rank):
    """For each line of NCCL that calls the GPU: the function, and which use of it that is."""
    uses, sites = Counter(), {}
    for call in run.calls("--stacks", "--rank", rank):
        function, caller = call["function"], call["stack"][0]
        if not function.startswith("nccl") and "libnccl" in caller["module"] and caller["file"]:
            sites.setdefault((function, caller["file"], caller["line"]), uses[function] + 1)
        uses[function] += call["repeat"]
    return [(function, nth) for (function, _, _), nth in sites.items()]


def reports(run, rank, function):
    """NCCL's lines about the fault. No other call on the simulator fails with these words."""
    return [
        each
        for each in run.nccl_warnings(rank)
        if each.text.startswith(("Cuda failure", function)) and "not supported" in each.text.lower()
    ]


def finish(run, rank, function):
    """After some of these faults NCCL prints its line and then hangs."""

    def hangs():
        return ": stall: " in run.outputs[rank] and reports(run, rank, function)

    run.wait_for(lambda: None not in run.codes or any(run.codes) or hangs())
    return run.kill() if run.codes[rank] or set(run.codes) == {None} else run.wait()


def names(finding, warning, slack):
    """Whether the finding's call is at the line where NCCL printed that warning."""
    source = (finding["call"] or {}).get("source") or ""
    file, line = warning.source.split(":")
    starts = [f"{file}:{int(line) - back}" for back in range(slack + 1)]
    return source in starts or warning.source in " ".join(finding["evidence"]).split()


def judge(run, rank, function, slack):
    """What became of one fault: one of RIGHT, or the verdict's mistake."""
    if set(run.codes) == {0}:
        verdict = run.verdict()
        healthy = verdict["status"] == "ok" and not findings(verdict, "cause")
        return "survived" if healthy else "blamed in a healthy run"
    warnings = reports(run, rank, function)
    if not warnings:
        return "unreported"
    verdict = run.verdict()
    cause = next(iter(findings(verdict, "cause")), {})
    call = cause.get("call") or {}
    printed = [each for each in warnings if each.text.startswith("Cuda failure")]
    if (call.get("function"), call.get("code")) == (function, NOT_SUPPORTED[function[:2]]):
        at_line = not printed or names(cause, printed[0], slack)
        return "named" if at_line else f"{printed[0]}, but the verdict says {call['source']}"
    # There NCCL looks for features. It goes on without one, and fails later in another call because
    # its ranks no longer agree. That call is the cause, and the fault is shown beside it.
    if warnings[0].source.startswith("misc/cudawrap.cc") and any(
        names(each, warnings[0], slack) for each in findings(verdict, "degraded")
    ):
        return "shown"
    return f"{warnings[0]}, but the verdict names {call.get('function')}"


def sweep(job, version, ranks, stride=1):
    rank = ranks - 1
    healthy = job.nccl(version, SCRIPT, ranks=ranks).succeeded()
    slack = UNINDEXED.get(version, 0)
    results = {}
    for function, nth in call_sites(healthy, rank)[::stride]:
        fault = {rank: {"FAIL": f"{function}:{NOT_SUPPORTED[function[:2]]}:{nth}:1"}}
        options = {"rank_sim": fault, "env": {"LIBTRACE_STALL": 1}, "wait": False}
        run = job.nccl(version, SCRIPT, ranks=ranks, **options)
        results[f"{function}:{nth}"] = judge(finish(run, rank, function), rank, function, slack)
    print(f"NCCL {version} on {ranks} ranks: {Counter(results.values())}")
    mistakes = [f"{site}: {result}" for site, result in results.items() if result not in RIGHT]
    assert not mistakes, "\n".join(mistakes)
    return list(results.values()).count("named")


def test_a_sample_on_one_rank(job):
    assert sweep(job, "2.25.1", ranks=1, stride=8) >= 3


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("version, stride", [("2.25.1", 1), ("2.14.3", 5), ("2.32.3", 7)])
def test_two_ranks(job, version, stride):
    """`make soak` takes every site of each version."""
    stride = 1 if SOAK else stride
    assert sweep(job, version, ranks=2, stride=stride) >= 40 // stride
