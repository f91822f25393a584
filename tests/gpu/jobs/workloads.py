"""workloads.py NAME: a healthy, repeatable computation. It prints a digest of its result."""

import hashlib
import os
import sys

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"


def seeded_torch():
    import torch

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    return torch


def cublas():
    torch = seeded_torch()
    matrix = torch.randn(256, 256, device="cuda")
    return (matrix @ matrix).tolist()


def cudnn():
    torch = seeded_torch()
    convolution = torch.nn.Conv2d(8, 16, 3).cuda()
    convolution(torch.randn(4, 8, 32, 32, device="cuda")).square().sum().backward()
    return convolution.weight.grad.tolist()


def libraries():
    """cuFFT, cuSOLVER, cuSPARSE, cuBLASLt and fused attention."""
    torch = seeded_torch()
    matrix = torch.randn(128, 128, device="cuda")
    heads = matrix.bfloat16().view(1, 2, 128, 64)
    results = [
        torch.fft.rfft2(matrix).abs(),
        torch.linalg.inv(matrix),
        torch.eye(128, device="cuda").to_sparse_csr() @ matrix,
        torch.nn.functional.linear(matrix.half(), matrix.half(), matrix[0].half()),
        torch.nn.functional.scaled_dot_product_attention(heads, heads, heads),
    ]
    return [result.tolist() for result in results]


def loader():
    """Its workers are forked after CUDA has started."""
    torch = seeded_torch()
    total = torch.zeros(8, device="cuda")
    options = {"num_workers": 2, "pin_memory": True, "multiprocessing_context": "fork"}
    for batch in torch.utils.data.DataLoader(torch.randn(64, 8), batch_size=4, **options):
        total += batch.cuda(non_blocking=True).sum(0)
    return total.tolist()


def double_in_place(_, values):
    values.mul_(2).tolist()


def sharing():
    torch = seeded_torch()
    values = torch.randn(1024, device="cuda")
    torch.multiprocessing.spawn(double_in_place, (values,))
    return values.tolist()


def profiler():
    """CUPTI watches the same calls, and must still see each kernel."""
    torch = seeded_torch()
    values = torch.randn(1024, device="cuda")
    with torch.profiler.profile() as profile:
        values.sin_().cos_().tolist()
    kernels = [event.name for event in profile.events() if "elementwise_kernel" in event.name]
    assert len(kernels) == 2, kernels
    return kernels, values.tolist()


def compiled():
    torch = seeded_torch()
    function = torch.compile(lambda x: (x.sin() * 2).relu() + 1, mode="reduce-overhead")
    values = torch.randn(1024, device="cuda")
    return [function(values).tolist() for _ in range(4)]


def graphs():
    torch = seeded_torch()
    values = torch.randn(1024, device="cuda")
    values.sin_()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values.sin_()
    for _ in range(10):
        graph.replay()
    return values.tolist()


def join_ranks():
    torch = seeded_torch()
    store = f"file://{os.getcwd()}/store"
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.distributed.init_process_group("nccl", init_method=store, rank=rank, world_size=size)
    values = torch.randn(1024, device="cuda") + rank
    for _ in range(5):
        torch.distributed.all_reduce(values)
    torch.cuda.synchronize()
    return torch, values


def nccl():
    torch, values = join_ranks()
    torch.distributed.destroy_process_group()
    return values.tolist()


def nccl_in_a_graph():
    torch, values = join_ranks()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        torch.distributed.all_reduce(values)
    for _ in range(5):
        graph.replay()
    result = values.tolist()
    del graph  # or NCCL waits for it
    torch.distributed.destroy_process_group()
    return result


def triton():
    from triton_kernel import double_each

    values = seeded_torch().randn(1024, device="cuda")
    double_each[(1,)](values, SIZE=1024)
    return values.tolist()


def jax():
    import jax

    values = jax.device_put(jax.numpy.arange(1024.0), jax.devices("gpu")[0])
    square = values.reshape(32, 32)
    return jax.jit(jax.grad(lambda x: jax.numpy.sin(x @ x).sum()))(square / 1024).tolist()


def cupy():
    import cupy

    return (cupy.sin(cupy.arange(1024.0)) * 2).tolist()


if __name__ == "__main__":
    print("result", hashlib.sha256(repr(globals()[sys.argv[1]]()).encode()).hexdigest())
    if "--then-raise" in sys.argv:
        raise ValueError("a mistake that has nothing to do with the GPU")
