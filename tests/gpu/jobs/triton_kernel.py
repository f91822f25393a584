"""Apart from workloads.py, because Triton compiles from a module's source and globals."""

import triton
import triton.language as tl


@triton.jit
def double_each(values, SIZE: tl.constexpr):
    where = values + tl.arange(0, SIZE)
    tl.store(where, 2 * tl.load(where))


@triton.jit
def store_far_away(values):
    tl.store(values + (1 << 40), 1.0)
