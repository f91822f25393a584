#include "tests/jobs/shim/driver.h"

#include <stdint.h>

int cuInit(unsigned flags)
{
    return (int)flags;
}

int cuCtxGetDevice(int *device)
{
    *device = 3;
    return 0;
}

int cuStreamQuery(void *stream)
{
    return (int)(uintptr_t)stream;
}

int cuMemsetD32_v2(unsigned long long address, unsigned code, size_t count)
{
    (void)address, (void)count;
    return (int)code;
}

int cuLaunchHostFunc(void *stream, void (*function)(void *), void *data)
{
    (void)stream;
    function(data);
    return 0;
}

int cuLaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **arguments, void **extra)
{
    (void)kernel, (void)shared_bytes, (void)stream, (void)arguments, (void)extra;
    return grid_x && grid_y && grid_z && block_x && block_y && block_z ? 0 : 1;
}
