/* A driver that does next to nothing, for tests and benchmarks of the shim itself. */
#pragma once

#include <stddef.h>

int cuInit(unsigned flags);
int cuCtxGetDevice(int *device);
int cuStreamQuery(void *stream); /* returns the handle as its code */
int cuMemsetD32_v2(unsigned long long address, unsigned code, size_t count); /* returns `code` */
int cuLaunchHostFunc(void *stream, void (*function)(void *), void *data);    /* calls it at once */
int cuLaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **arguments, void **extra);
