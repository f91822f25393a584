"""Calls into the CUDA runtime that is linked inside NCCL."""

import re

import pytest
from rig import packages

VERSIONS = ["2.14.3", "2.21.5", "2.25.1", "2.27.7", "2.28.9", "2.32.3"]
BARE_INIT = "--no-cuda init"
NOT_SUPPORTED, NO_DRIVER, NO_DEVICE = 801, 35, 100


def nccl_output(run):
    """Without the shim's own lines and NCCL's prefix, where old versions print a stray number."""
    lines = [line for line in run.output.splitlines() if not line.startswith("libtrace[")]
    return [re.sub(r"^(\[[^]]*\] )?\S+:\d+:\d+ \[-?\d+\] ", "", line) for line in lines]


def first_cuda_warning(run):
    return next(each for each in run.nccl_warnings() if "Cuda failure" in each.text)


@pytest.mark.parametrize("stripped", [False, True], ids=["symbols", "stripped"])
@pytest.mark.parametrize("version", VERSIONS)
def test_an_error_that_starts_in_the_runtime_is_named(job, version, stripped):
    file = packages.stripped_nccl(version) if stripped else None
    fault = {"FAIL": f"cudaStreamCreateWithFlags:{NOT_SUPPORTED}"}
    run = job.nccl(version, "--no-cuda init,how=all", nccl_file=file, sim=fault)
    cause = run.cause()
    call = cause["call"]
    assert (call["function"], call["code"]) == ("cudaStreamCreateWithFlags", NOT_SUPPORTED)
    assert (cause["chain"][0], cause["chain"][-1]) == ("ncclCommInitAll", call["function"])
    assert call["stack"][0]["module"].endswith("libnccl.so.2")
    if not stripped:
        assert first_cuda_warning(run).source.endswith(call["source"])
    facts = run.facts()
    assert int(facts["nccl_runtime.hooked"]) > 250
    assert (facts["nccl_runtime.left"], facts["nccl.version"]) == ("0", version)
    assert facts["nccl.cuda_version"].startswith(f"{packages.static_runtime(version)}.")


@pytest.mark.parametrize("version", VERSIONS)
def test_the_real_runtime_with_no_driver_behaves_the_same(job, version):
    run = job.nccl(version, BARE_INIT, gpu="none")
    untraced = job.nccl(version, BARE_INIT, gpu="none", traced=False)
    assert (run.codes, nccl_output(run)) == (untraced.codes, nccl_output(untraced))

    call = run.cause()["call"]
    assert (call["function"], call["code"]) == ("cudaGetDevice", NO_DRIVER)


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_the_real_runtime_over_the_real_driver_behaves_the_same(job, version):
    real = {"gpu": "real", "preload": [packages.driver(595)]}
    run = job.nccl(version, BARE_INIT, **real)
    untraced = job.nccl(version, BARE_INIT, traced=False, **real)
    assert (run.codes, nccl_output(run)) == (untraced.codes, nccl_output(untraced))
    failed = {(call["library"], call["code"]) for call in run.calls("--failed")}
    assert {("driver", NO_DEVICE), ("runtime", NO_DEVICE)} <= failed


def test_the_calls_are_those_that_the_runtime_received(job):
    run = job.nccl("2.27.7", "--no-cuda init,how=all", log=True).succeeded()
    received = [call.function for call in run.sim_calls() if call.function.startswith("cuda")]
    calls = [call for call in run.calls() if call["library"] == "runtime"]
    assert len(received) > 100
    assert sorted(call["symbol"] for call in calls for _ in range(call["repeat"])) == sorted(
        received
    )


def test_with_the_door_shut_the_verdict_says_so_and_names_the_call_from_the_stack(job):
    run = job.nccl("2.27.7", "init", sim={"PROFILE": "vgpu"}, env={"LIBTRACE_DISABLE": "static"})
    assert "NCCL's own runtime (turned off)" in " ".join(run.text().split())
    assert not run.calls("--function", "cudaMemPoolCreate")
    assert "cudaMemPoolCreate" in run.cause()["chain"]


def test_nccl_inside_another_library_is_left_alone(job):
    inside = "int ncclGroupStart(void) { return 0; } int ncclGetUniqueId(void *id) { return 0; }"
    library = job.compile(
        inside, "-Wl,-soname,libframework.so", name="libframework.so", shared=True
    )
    source = "int ncclGroupStart(void); int main(void) { return ncclGroupStart(); }"
    run = job.run([job.compile(source, library)], preload=[library]).succeeded()
    assert run.facts()["nccl_runtime.gap"] == "NCCL is linked into another library"


RELOADER = """
    #include <dlfcn.h>
    #include <pthread.h>
    static void *library;
    static void *start(void *unused)
    {
        void *communicator;
        int (*init)(void **, int, const int *) = dlsym(library, "ncclCommInitAll");
        init(&communicator, 1, 0);
        return unused;
    }
    int main(void)
    {
        for (int round = 0; round < 2; round++) {
            pthread_t threads[8];
            library = dlopen("libnccl.so.2", RTLD_NOW);
            for (int i = 0; i < 8; i++)
                pthread_create(&threads[i], 0, start, 0);
            for (int i = 0; i < 8; i++)
                pthread_join(threads[i], 0);
            dlclose(library);
            if (dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD))
                return 9;
        }
    }"""


def test_racing_first_calls_and_a_reloaded_library_are_all_seen(job):
    run = job.run([job.compile(RELOADER)], gpu="none", nccl="2.21.5").succeeded()
    calls = run.calls()
    starters = {call["tid"] for call in calls if call["function"] == "ncclCommInitAll"}
    assert len(starters) == 16
    assert {call["tid"] for call in calls if call["function"] == "cudaGetDevice"} == starters


@pytest.mark.slow
def test_an_nccl_with_a_shared_runtime_has_no_gap(job):
    facts = job.nccl("2.14.3-dynamic", "init").succeeded().facts()
    assert (facts["nccl_runtime.hooked"], facts["nccl_runtime.left"]) == ("0", "0")
    assert "nccl_runtime.gap" not in facts
