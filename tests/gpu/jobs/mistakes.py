"""mistakes.py NAME: makes one mistake that people make, and dies of it."""

import contextlib
import os
import sys

TOO_MUCH = 1 << 40


def torch_memory():
    import torch

    weights = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    return weights, torch.empty(TOO_MUCH, dtype=torch.uint8, device="cuda")


def torch_expandable_memory():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch

    torch.empty(torch.cuda.mem_get_info()[1], dtype=torch.uint8, device="cuda")


def torch_recovered_memory():
    import torch

    with contextlib.suppress(torch.OutOfMemoryError):
        torch_memory()
    torch.ones(1 << 20, device="cuda").sum().item()
    raise KeyError("a mistake that has nothing to do with the GPU")


def torch_index():
    import torch

    values = torch.ones(4, device="cuda")
    values[torch.tensor([9], device="cuda")]
    torch.cuda.synchronize()


def torch_capture():
    import torch

    values = torch.ones(4, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        values.sin_()
        torch.cuda.current_stream().synchronize()


def torch_fork():
    """PyTorch does not know that the parent started the driver."""
    import ctypes

    import torch

    ctypes.CDLL("libcuda.so.1").cuInit(0)
    if child := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    torch.ones(4, device="cuda")


def triton_address():
    import torch
    from triton_kernel import store_far_away

    store_far_away[(1,)](torch.ones(4, device="cuda"))
    torch.cuda.synchronize()


def cupy_address():
    import cupy

    source = 'extern "C" __global__ void store_nowhere(int *target) { *target = 1; }'
    cupy.RawKernel(source, "store_nowhere")((1,), (1,), (cupy.uint64(0),))
    cupy.cuda.Device().synchronize()


def cupy_memory():
    import cupy

    cupy.empty(TOO_MUCH, dtype=cupy.uint8)


def jax_memory():
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
    import jax

    jax.numpy.ones((1 << 20, 1 << 18)).block_until_ready()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
