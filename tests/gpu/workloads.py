"""workloads.py NAME: a healthy, repeatable computation. It prints a digest of its result."""

import hashlib
import os
import sys

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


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


def nccl():
    torch = seeded_torch()
    store = f"file://{os.getcwd()}/store"
    torch.distributed.init_process_group("nccl", init_method=store, rank=0, world_size=1)
    values = torch.randn(1024, device="cuda")
    torch.distributed.all_reduce(values)
    torch.distributed.destroy_process_group()
    return values.tolist()


def triton():
    from triton_kernel import double_each

    values = seeded_torch().randn(1024, device="cuda")
    double_each[(1,)](values, SIZE=1024)
    return values.tolist()


def jax():
    import jax

    values = jax.device_put(jax.numpy.arange(1024.0), jax.devices("gpu")[0])
    return jax.jit(lambda x: jax.numpy.sin(x) * 2)(values).tolist()


def cupy():
    import cupy

    return (cupy.sin(cupy.arange(1024.0)) * 2).tolist()


if __name__ == "__main__":
    workloads = {each.__name__: each for each in (cublas, cudnn, graphs, nccl, triton, jax, cupy)}
    print("result", hashlib.sha256(repr(workloads[sys.argv[1]]()).encode()).hexdigest())
