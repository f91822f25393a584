"""Where the fix is another kind of node, the verdict says which, in a form to paste."""

import textwrap

import pytest
import yaml

LABEL = "nvidia.com/gpu.product"
IN_A_POD = {"LIBTRACE_POD": "worker", "LIBTRACE_NODE": "gpu-a"}
POOL = """
#include <cuda_runtime.h>
int main(void)
{
    cudaMemPool_t pool;
    struct cudaMemPoolProps props = {.allocType = cudaMemAllocationTypePinned};
    props.location.type = cudaMemLocationTypeDevice;
    return cudaMemPoolCreate(&pool, &props) != cudaSuccess;
}
"""


@pytest.fixture(scope="module")
def run_pair(module_job):
    """Rank 0 is on a vGPU with no memory pools, and rank 1 on the GPU given."""
    program = module_job.compile(POOL, cuda=12)

    def run(other, env=IN_A_POD):
        gpus = {0: {"PROFILE": "vgpu"}, 1: other}
        return module_job.run([program], ranks=2, rank_sim=gpus, env=env)

    return run


def snippet(run):
    lines = run.text().splitlines()
    first, last = (
        next(i for i, x in enumerate(lines) if w in x) for w in ("# In a pod", "-SHARED")
    )
    return yaml.safe_load(textwrap.dedent("\n".join(lines[first:last])))


@pytest.mark.fires("working-node")
@pytest.mark.parametrize(
    ("name", "label"),
    [("NVIDIA H100 80GB HBM3", "NVIDIA-H100-80GB-HBM3"), (' A "(B)":  #c', "A-B-c")],
)
def test_the_selector_names_the_gpu_that_worked(run_pair, name, label):
    run = run_pair({"NAME": name})
    assert run.cause()["call"]["function"] == "cudaMemPoolCreate"
    tolerations = [{"key": LABEL, "operator": "Equal", "value": label, "effect": "NoSchedule"}]
    assert snippet(run) == {
        "nodeSelector": {LABEL: label},
        "tolerations": tolerations,
        "customizer": {"nodeSelectors": {LABEL: label}, "tolerations": tolerations},
    }


@pytest.mark.spares("working-node")
@pytest.mark.parametrize(
    "other",
    [
        {"PROFILE": "vgpu", "NAME": "GRID H100-80C"},
        {"NAME": "GRID A100D-80C"},
        {"NAME": "NVIDIA H100", "CRASH": "cudaMemPoolCreate:9"},
    ],
    ids=["failed too", "same product", "never got that far"],
)
def test_no_gpu_is_recommended_without_proof(run_pair, other):
    text = run_pair(other).text()
    assert "nodeSelector" not in text
    assert f"kubectl get nodes -L {LABEL}" in text


def test_outside_kubernetes_only_the_gpu_is_named(run_pair):
    run = run_pair({"NAME": "NVIDIA H100"}, env={})
    assert "the job got past this call on NVIDIA H100" in run.cause()["evidence"]
    assert LABEL not in run.text()
