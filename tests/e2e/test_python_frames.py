"""Python frames in a trace, compared with what each real interpreter says of itself."""

import ast
import re
import sys
from pathlib import Path

import pytest
from rig import packages
from rig.paths import ROOT

SCRIPT = ROOT / "tests/jobs/python/frames.py"
DEPTH_KEPT = 128
ILLEGAL_ADDRESS = 700
CONDA = [pytest.param(f"python-3.{minor}", marks=pytest.mark.slow) for minor in range(9, 15)]


@pytest.fixture(scope="module", params=["system", *CONDA])
def python(request):
    return sys.executable if request.param == "system" else packages.python(request.param)


@pytest.fixture(scope="module")
def helper(module_job):
    return module_job.compile(SCRIPT.with_suffix(".c"), cuda=12, shared=True)


def announced(run, label="stack"):
    lines = re.findall(rf"^{label} (.*)", run.output, re.M)
    return [ast.literal_eval(line)[:DEPTH_KEPT] for line in lines]


def plain(frames):
    return [{key: frame[key] for key in ("function", "file", "line")} for frame in frames]


def recorded(run, *flags):
    calls = run.calls("--stacks", "--function", "cudaStreamSynchronize", *flags)
    return [plain(call["python"]) for call in calls]


def test_every_kind_of_frame_is_as_python_reports_it(job, python):
    run = job.run([python, SCRIPT, "kinds"]).succeeded()
    assert len(announced(run)) == 57
    assert recorded(run) == announced(run)


def test_a_failure_while_another_thread_holds_the_gil(job, python, helper):
    fault = {"FAIL": f"cudaStreamSynchronize:{ILLEGAL_ADDRESS}"}
    run = job.run([python, SCRIPT, "gil_held", helper], sim=fault)
    call = run.cause()["call"]
    assert (call["function"], call["code"]) == ("cudaStreamSynchronize", ILLEGAL_ADDRESS)
    assert [plain(call["python"])] == announced(run)


def test_calls_from_exit_handlers_and_from_finalizers(job, python):
    run = job.run([python, SCRIPT, "shutdown"]).succeeded()
    assert [stack[0]["function"] for stack in announced(run)] == ["call", "__del__"]
    assert recorded(run) == announced(run)


def test_a_daemon_thread_that_calls_through_shutdown(job, python, helper):
    # The debug allocator overwrites what it frees.
    run = job.run([python, SCRIPT, "daemon", helper], env={"PYTHONMALLOC": "debug"}).succeeded()
    (expected,) = announced(run)
    stacks = recorded(run)
    assert stacks[-1] == []
    assert {str(stack) for stack in stacks} == {str(expected), "[]"}


@pytest.mark.slow
def test_a_free_threaded_build_is_skipped_and_the_verdict_says_so(job):
    run = job.run([packages.python("python-3.14t"), SCRIPT, "kinds"]).succeeded()
    assert recorded(run) == [[]] * len(announced(run))
    assert "Python frames (a free-threaded CPython cannot be read)" in " ".join(run.text().split())


def test_an_unknown_version_is_skipped_and_the_verdict_says_so(job):
    source = """
        #include <cuda_runtime_api.h>
        const char *Py_GetVersion(void) { return "3.99.0 (main)"; }
        int main(void) { return cudaDeviceSynchronize(); }"""
    run = job.run([job.compile(source, "-rdynamic", cuda=12)]).succeeded()
    assert run.facts()["python.version"] == "3.99.0"
    assert "Python frames (only CPython 3.9 to 3.14" in " ".join(run.text().split())


def test_a_failure_on_nccls_helper_thread_shows_the_callers_python_stack(job, tmp_path):
    script = tmp_path / "start.py"
    script.write_text(
        "import ctypes, sys\n"
        "nccl = ctypes.CDLL('libnccl.so.2')\n"
        "def connect():\n"
        "    return nccl.ncclCommInitAll((ctypes.c_void_p * 2)(), 2, None)\n"
        "sys.exit(connect())\n"
    )
    sim = {"PROFILE": "vgpu", "DEVICES": 2}
    run = job.run(
        [sys.executable, script], nccl="2.27.7", preload=[packages.nccl("2.27.7")], sim=sim
    )
    call = run.cause()["call"]
    assert (call["function"], call["code"]) == ("cudaMemPoolCreate", 801)
    assert all(each["tid"] != each["pid"] for each in run.calls("--function", call["function"]))
    assert [(each["function"], each["line"]) for each in call["python"]] == [
        ("connect", 4),
        ("<module>", 5),
    ]


def test_a_stall_shows_every_thread_while_one_holds_the_gil(job, python, helper):
    options = {"sim": {"BLOCK": "cudaStreamSynchronize"}, "env": {"LIBTRACE_STALL": 0.3}}
    run = job.start([python, SCRIPT, "gil_held", helper], **options)

    def threads():
        (process,) = run.verdict("--facts")["processes"]
        return {thread["tid"]: plain(thread["python"]) for thread in process["python_threads"]}

    run.wait_for("stall:")
    stacks = run.wait_for(threads)
    main = run.processes[0].pid
    assert [stacks.pop(main)] == announced(run)
    ((tid, stack),) = stacks.items()
    assert [stack] == announced(run, "holder")
    assert Path(f"/proc/{main}/task/{tid}").exists()
    assert re.search(rf"Python thread {tid}.*\n +hold_the_gil", run.text("--facts"))
