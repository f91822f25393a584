/* A simulated HIP 6 runtime with one GPU, which does nothing but obey the switches. */
#include "tests/sim/host/hip.h"

#include <stdlib.h>
#include <string.h>

#include "tests/sim/core/core.h"

#define VERSION 60342134
#define INVALID_VALUE 1
#define CALL() sim_leave(sim_enter(__func__))

int hipInit(unsigned flags)
{
    return CALL();
}

int hipGetDeviceCount(int *count)
{
    int code = CALL();
    *count = code == 0;
    return code;
}

int hipSetDevice(int device)
{
    return CALL();
}

int hipRuntimeGetVersion(int *version)
{
    *version = VERSION;
    return CALL();
}

int hipMalloc(void **memory, size_t size)
{
    int code = CALL();
    *memory = code ? NULL : malloc(size);
    return code;
}

int hipExtMallocWithFlags(void **memory, size_t size, unsigned flags)
{
    int code = CALL();
    *memory = code ? NULL : malloc(size);
    return code;
}

int hipFree(void *memory)
{
    free(memory);
    return CALL();
}

int hipIpcGetMemHandle(struct hip_ipc_handle *handle, void *memory)
{
    memcpy(handle->bytes, &memory, sizeof memory);
    return CALL();
}

int hipLaunchKernel(const void *kernel, struct hip_dim3 grid, struct hip_dim3 block,
                    void **arguments, size_t shared_bytes, void *stream)
{
    return CALL();
}

int hipDeviceSynchronize(void)
{
    return CALL();
}

int hipGetProcAddress(const char *symbol, void **function, int version, uint64_t flags, int *status)
{
    *function = strcmp(symbol, "hipMalloc") == 0 ? (void *)hipMalloc : NULL;
    return *function ? CALL() : INVALID_VALUE;
}
