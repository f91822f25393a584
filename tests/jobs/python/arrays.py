"""CuPy: a round trip, a kernel that NVRTC compiles, and a reduction."""

import cupy
import numpy

values = cupy.asarray(numpy.arange(4, dtype=numpy.float32))
assert values.get().tolist() == [0, 1, 2, 3]
square = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x * x", "square_each")
square(values).sum()
cupy.cuda.Device().synchronize()
