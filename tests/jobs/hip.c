/* A job on HIP, real or simulated. Its arguments are steps, and a failed one exits with 1. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/host/hip.h"

#pragma weak hipGetProcAddress /* HIP 5 lacks it */
#pragma weak ncclGetUniqueId
#pragma weak ncclCommInitRank
#pragma weak ncclAllReduce

#define BYTES 4096
#define HIP_VERSION 603
#define FLOAT 7

static void *memory;

static int allocate_by_address(void)
{
    void *function = NULL;
    int code = hipGetProcAddress("hipMalloc", &function, HIP_VERSION, 0, NULL);
    return code ? code : ((int (*)(void **, size_t))function)(&memory, BYTES);
}

static int reduce(void)
{
    struct rccl_unique_id id;
    void *comm = NULL;
    int code = ncclGetUniqueId(&id);
    code = code ? code : ncclCommInitRank(&comm, 1, id, 0);
    return code ? code : ncclAllReduce(memory, memory, 1, FLOAT, 0, comm, NULL);
}

static int take_step(const char *step)
{
    int count;
    struct hip_ipc_handle handle;
    const struct hip_dim3 one = {1, 1, 1};
    if (strcmp(step, "count") == 0)
        return hipGetDeviceCount(&count);
    if (strcmp(step, "malloc") == 0)
        return hipMalloc(&memory, BYTES);
    if (strcmp(step, "malloc-by-address") == 0)
        return allocate_by_address();
    if (strcmp(step, "export") == 0)
        return hipIpcGetMemHandle(&handle, memory);
    if (strcmp(step, "launch") == 0)
        return hipLaunchKernel((const void *)reduce, one, one, NULL, 0, NULL);
    if (strcmp(step, "rccl") == 0)
        return reduce();
    abort();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int code = take_step(argv[i]);
        printf("%s gave %d\n", argv[i], code);
        if (code != 0)
            return 1;
    }
    return 0;
}
