/* A simulated RCCL 2.21.5 over the simulated HIP. It makes the real one's probe for fine-grained
 * memory and its IPC call, and prints the real one's lines. Its ranks never wait for each other. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/sim/host/hip.h"

#define VERSION 22105
#define UNHANDLED_HIP_ERROR 1
#define FINE_GRAINED 1
#define BUFFER_BYTES 4096

static const char *last_error = "";

static int fail(const char *source, const char *message)
{
    last_error = message;
    printf("\nnode:%d:%d [0] /src/rccl/build/hipify/src/%s NCCL WARN %s\n", getpid(), gettid(),
           source, message);
    return UNHANDLED_HIP_ERROR;
}

int ncclGetVersion(int *version)
{
    *version = VERSION;
    return 0;
}

int ncclGetUniqueId(struct rccl_unique_id *id)
{
    memset(id, 1, sizeof *id);
    return 0;
}

int ncclCommInitRank(void **comm, int rank_count, struct rccl_unique_id id, int rank)
{
    puts("RCCL version : 2.21.5-HEAD:0cbce2a\nHIP version  : 6.3.42134\nROCm version : 6.3.3");
    void *probe;
    if (hipExtMallocWithFlags(&probe, sizeof(int), FINE_GRAINED) == 0)
        hipFree(probe);
    struct hip_ipc_handle handle;
    if (hipMalloc(comm, BUFFER_BYTES) != 0)
        return fail("include/alloc.h:105", "Cuda failure 'out of memory'");
    if (hipIpcGetMemHandle(&handle, *comm) != 0)
        return fail("transport/p2p.cc:235", "hipIpcGetMemHandle failed : invalid argument");
    return 0;
}

int ncclAllReduce(const void *send, void *receive, size_t count, int type, int reduction,
                  void *comm, void *stream)
{
    const struct hip_dim3 one = {1, 1, 1};
    if (hipLaunchKernel((const void *)fail, one, one, NULL, 0, stream) != 0)
        return fail("enqueue.cc:1400",
                    "Cuda failure 'the operation cannot be performed in the present state'");
    return 0;
}

const char *ncclGetLastError(void *comm)
{
    return last_error;
}
