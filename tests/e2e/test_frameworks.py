"""Real PyTorch and CuPy, on the simulator."""

import shutil

import pytest
from rig import packages
from rig.decoder import findings
from rig.launcher import TRAIN

pytestmark = pytest.mark.slow


def line_of(text):
    return next(n for n, line in enumerate(TRAIN.read_text().splitlines(), 1) if text in line)


def assert_ok(run):
    verdict = run.succeeded().verdict()
    assert (verdict["status"], findings(verdict, "cause")) == ("ok", []), run.text()


@pytest.mark.parametrize(
    "stripped, sim, chain",
    [
        (False, {"PROFILE": "vgpu"}, ["cudaMemPoolCreate", "cuMemPoolCreate"]),
        (True, {"PROFILE": "vgpu"}, ["cudaMemPoolCreate", "cuMemPoolCreate"]),
        (False, {"FAIL": "cudaMemPoolCreate:801"}, ["cudaMemPoolCreate"]),
    ],
    ids=["vgpu", "stripped", "no driver call fails"],
)
def test_pytorch_fails_and_the_trace_is_read_without_the_jobs_files(job, stripped, sim, chain):
    image = job.folder / "image"
    image.mkdir()
    library = (packages.stripped_nccl if stripped else packages.nccl)(packages.TORCH_NCCL)
    (image / library.name).write_bytes(library.read_bytes())
    shutil.copy(TRAIN, image)
    run = job.torch(image / TRAIN.name, "--ddp", nccl_file=image / library.name, sim=sim)
    shutil.rmtree(image)

    assert "DistBackendError" in run.output
    cause = run.cause()
    call = cause["call"]
    assert (call["function"], call["code"]) == ("cudaMemPoolCreate", 801)
    assert call["source"] == run.nccl_warnings()[0].source
    assert cause["chain"] == ["ncclCommInitRankConfig", *chain]
    line = line_of("dist.all_reduce(")
    frames = [(frame["function"], frame["line"]) for frame in call["python"]]
    assert ("join_process_group", line) in frames
    assert f"train.py:{line}" in run.text()


def test_two_rank_training_is_ok(job):
    run = job.torch(TRAIN, "--ddp", "--steps", 5, ranks=2)
    assert_ok(run)
    for rank in (0, 1):
        reductions = run.calls("--function", "ncclAllReduce", "--rank", rank)
        # One on joining, and one bucket of gradients a step.
        assert sum(call["repeat"] for call in reductions) == 1 + 5


def test_graphs_and_a_caught_out_of_memory_are_ok(job):
    script = """
        import contextlib, os, torch, torch.distributed as dist
        rank = int(os.environ["RANK"])
        torch.cuda.set_device(rank)
        with contextlib.suppress(torch.OutOfMemoryError):
            torch.empty(1 << 40, device="cuda")
        store = f"file://{os.getcwd()}/store"
        dist.init_process_group("nccl", init_method=store, rank=rank, world_size=2)
        values = torch.ones(8, 8, device="cuda")
        dist.all_reduce(values)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            dist.all_reduce(values + 1)
        graph.replay()
        torch.cuda.synchronize()
        del graph
        dist.destroy_process_group()
    """
    run = job.torch(script, ranks=2)
    assert_ok(run)
    assert {call["code"] for call in run.calls("--failed", "--function", "cudaMalloc")} == {2}
    assert len(run.calls("--function", "cudaGraphLaunch")) == 2


def test_cupy_is_ok(job):
    run = job.cupy()
    assert_ok(run)
    assert "square_each" in str(run.calls("--function", "cuLaunchKernel"))
