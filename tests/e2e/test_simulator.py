"""The simulator itself, with no tracer loaded: other tests are only as good as it is."""

import signal

import pytest
from rig import packages

NCCL_VERSIONS = ["2.14.3", "2.21.5", "2.25.1", "2.27.7", "2.28.9", "2.32.3"]

PRELUDE = r"""
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define SHOW(value) (printf("%d ", (int)(value)), fflush(stdout))
static void *memory;
static cudaStream_t stream;
static cudaEvent_t event;
static cudaGraph_t graph;
static cudaError_t launch(void)
{
    return cudaLaunchKernel(launch, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, stream);
}
static void *allocate(void *unused)
{
    SHOW(cudaMalloc(&memory, 8));
    return NULL;
}
"""


@pytest.fixture
def shown(job):
    """Runs C statements, and gives the numbers that they SHOW."""

    def run(statements, cuda=12, **sim):
        program = job.compile(f"{PRELUDE}int main(void) {{ {statements} }}", cuda=cuda)
        output = job.run([program], sim=sim, traced=False).succeeded().output
        return [int(word) for word in output.split()]

    return run


def outcome_of_polls(run):
    """For each process, what its last event query returned."""
    last = {call.pid: call.code for call in run.sim_calls() if call.function == "cudaEventQuery"}
    return [last[process.pid] for process in run.processes]


@pytest.mark.parametrize("version", NCCL_VERSIONS)
def test_stock_nccl_runs_on_two_ranks(job, version):
    run = job.nccl(version, "init allreduce sync", ranks=2, traced=False, log=True).succeeded()
    assert any(call.function.startswith("cuLaunchKernel") for call in run.sim_calls())


@pytest.mark.parametrize(
    "script, options",
    [
        ("init,how=config split,colors=2 allreduce,comm=1 broadcast sync", {"ranks": 4}),
        ("init,how=nonblocking group send recv end allgather sync", {"ranks": 2}),
        ("init,how=grouped init,how=scalable reduce,comm=1 reducescatter poll", {"ranks": 2}),
        ("init,how=all allreduce sync", {"devices": 4}),
        ("init allreduce devicesync", {"devices": 2}),
    ],
)
def test_every_form_of_the_job_runs(job, script, options):
    job.nccl(script=script, traced=False, **options).succeeded()


@pytest.mark.parametrize(
    "steps, expected",
    [
        ("allreduce poll", [0, 0]),
        ("allreduce,only=0 poll,ms=50", [600, 0]),
        ("allreduce,only=0 allreduce,count=8,only=1 poll,ms=50", [600, 600]),
        ("allreduce,only=0 allreduce,comm=1 allreduce,only=1 poll,ms=50", [600, 600]),
    ],
)
def test_a_collective_ends_only_when_every_rank_agrees(job, steps, expected):
    # NCCL connects at the first collective of each communicator, on the host.
    script = f"init init allreduce allreduce,comm=1 sync {steps}"
    run = job.nccl(script=script, ranks=2, traced=False, log=True).succeeded()
    assert outcome_of_polls(run) == expected


@pytest.mark.parametrize("version", ["2.14.3", "2.32.3"])
def test_abort_ends_a_hung_kernel(job, version):
    script = "init allreduce poll,ms=20 abort sync"
    run = job.nccl(version, script, ranks=2, sim={"HANG": "ncclKernel"}, traced=False, log=True)
    assert outcome_of_polls(run.succeeded()) == [600, 600]


def test_a_vgpu_fails_nccl_in_the_memory_pool_call(job):
    run = job.nccl(sim={"PROFILE": "vgpu"}, traced=False, log=True)
    assert run.nccl_warnings()[0] == ("init.cc:423", "Cuda failure 'operation not supported'")
    failed = [(call.depth, call.function) for call in run.sim_calls() if call.code == 801]
    assert failed == [(0, "cudaMemPoolCreate"), (1, "cuMemPoolCreate")]


def test_a_stripped_nccl_runs(job):
    library = packages.stripped_nccl("2.25.1")
    run = job.nccl(nccl_file=library, sim={"PROFILE": "vgpu"}, traced=False)
    assert run.nccl_warnings()[0].source == "init.cc:423"


@pytest.mark.parametrize("cuda", [11, 12, 13])
def test_failures_start_at_the_nth_call_and_become_the_last_error(shown, cuda):
    statements = "for (int i = 0; i < 4; i++) allocate(NULL);"
    statements += "SHOW(cudaPeekAtLastError()); SHOW(cudaGetLastError()); SHOW(cudaGetLastError());"
    assert shown(statements, cuda, FAIL="cuMemAlloc:2:2:2") == [0, 2, 2, 0, 2, 2, 0]


def test_a_kernel_fault_shows_at_the_next_wait_and_sticks(shown):
    statements = """SHOW(launch()); SHOW(launch()); SHOW(cudaDeviceSynchronize());
        SHOW(cudaGetLastError()); SHOW(cudaGetLastError()); allocate(NULL);"""
    assert shown(statements, STICKY="cudaLaunchKernel:700") == [0, 0, 700, 700, 700, 700]


def test_slow_work_holds_up_its_own_stream(shown):
    statements = """cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking); launch();
        cudaEventCreate(&event); cudaEventRecord(event, stream);
        SHOW(cudaEventQuery(event)); SHOW(cudaStreamQuery(0));
        cudaStreamWaitEvent(0, event, 0); SHOW(cudaStreamQuery(0)); SHOW(cudaGetLastError());"""
    assert shown(statements, HANG="cuLaunchKernel") == [600, 0, 600, 0]


@pytest.mark.parametrize("mode, expected", [("Global", [900, 901, 901]), ("ThreadLocal", [0] * 3)])
def test_another_thread_can_break_a_capture(shown, mode, expected):
    statements = f"""cudaStreamCreate(&stream); pthread_t other;
        cudaStreamBeginCapture(stream, cudaStreamCaptureMode{mode});
        pthread_create(&other, NULL, allocate, NULL); pthread_join(other, NULL);
        SHOW(launch()); SHOW(cudaStreamEndCapture(stream, &graph));"""
    assert shown(statements) == expected


def test_a_child_forked_after_init_has_no_gpu(shown):
    assert shown("cuInit(0); if (!fork()) { allocate(NULL); _exit(0); } wait(NULL);") == [3]


@pytest.mark.parametrize(
    "sim, code", [({"DRIVER": 11080}, 35), ({"DEVICES": 0}, 100), ({"MEMORY_MIB": 0}, 2)]
)
def test_the_machine_decides_what_fails(shown, sim, code):
    assert shown("allocate(NULL);", **sim) == [code]


@pytest.mark.parametrize(
    "peer, expected", [(None, [0, 7]), ("hang", [600, 0]), ("corrupt", [0, 0])]
)
def test_peer_copies(shown, peer, expected):
    statements = """void *far; cudaSetDevice(1); cudaMalloc(&far, 8); cudaMemset(far, 7, 8);
        cudaSetDevice(0); cudaMalloc(&memory, 8); cudaMemcpyPeerAsync(memory, 0, far, 1, 8, 0);
        SHOW(cudaStreamQuery(0)); SHOW(*(char *)memory);"""
    assert shown(statements, DEVICES=2, PEER=peer) == expected


def test_what_is_not_simulated_aborts_with_its_name(job):
    program = job.compile(PRELUDE + "int main(void) { return cuGetExportTable(0, 0); }", cuda=12)
    run = job.run([program], traced=False)
    assert run.codes == [-signal.SIGABRT]
    assert "cuGetExportTable is not simulated" in run.output
