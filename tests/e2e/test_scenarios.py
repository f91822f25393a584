"""Every row of the scenario tables."""

import pytest
from rig import scenarios
from scenarios import ALL


@pytest.fixture(scope="module")
def steps_program(module_job):
    return module_job.compile(scenarios.STEPS, name="steps", nccl=scenarios.STEPS_NCCL)


@scenarios.parametrize(ALL)
def test_scenario(scenario, job, steps_program):
    scenarios.check(scenario, scenarios.start(scenario, job, steps_program))


STALE_ERROR = """
#include <cuda_runtime_api.h>
#include <nccl.h>
int main(void) {
    ncclUniqueId id;
    dim3 one = {1, 1, 1};
    if (ncclGetUniqueId(&id) || cudaLaunchKernel(main, one, one, 0, 0, 0))
        return 2;
    return cudaGetLastError() != cudaSuccess;
}
"""


@pytest.mark.slow
def test_an_error_that_nccl_leaves_in_a_shared_runtime_is_not_the_next_kernels(job):
    program = job.compile(STALE_ERROR, cuda=11, nccl="2.14.3")
    run = job.run([program], nccl="2.14.3-dynamic", sim={"FAIL": "cudaFuncGetAttributes:209"})
    cause = run.cause()
    assert run.codes == [1]
    assert scenarios.identity(cause) == ("cudaFuncGetAttributes", 209)
    assert (cause["rule"], cause["call"]["source"]) == ("stale-last-error", "enqueue.cc:100")


SKIPPED_STEP = """
import os, sys, time, torch, torch.distributed as dist
rank = int(os.environ["RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
gradients = torch.empty(4, device="cuda")
for step in range(2):
    try:
        if rank == 1 and step == int(sys.argv[1]):
            torch.empty(1 << 40, device="cuda")
    except torch.OutOfMemoryError:
        pass
    if rank == 1 and step == 1:
        time.sleep(600)
    dist.all_reduce(gradients)
    torch.cuda.synchronize()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "failing_step",
    [
        pytest.param(1, marks=pytest.mark.fires("error-before-hang")),
        pytest.param(0, marks=pytest.mark.spares("error-before-hang")),
    ],
)
def test_a_hang_shows_only_a_failure_since_the_last_collective(job, failing_step):
    run = job.torch(SKIPPED_STEP, failing_step, ranks=2, wait=False, env={"LIBTRACE_STALL": 1})
    run.wait_for(lambda: "libtrace" in run.outputs[1] and "never issued" in run.text())
    cause = run.cause()
    assert (cause["rule"], cause["ranks"]) == ("hang-never-issued", [1])
    shown = [line for line in cause["evidence"] if "cudaErrorMemoryAllocation" in line]
    assert len(shown) == failing_step
