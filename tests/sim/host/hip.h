/* The few functions of HIP and RCCL that are simulated. Debian's HIP headers are older than these,
 * and no package has RCCL's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct hip_ipc_handle {
    char bytes[64];
};

struct hip_dim3 {
    unsigned x, y, z;
};

int hipInit(unsigned flags);
int hipGetDeviceCount(int *count);
int hipSetDevice(int device);
int hipRuntimeGetVersion(int *version);
int hipMalloc(void **memory, size_t size);
int hipExtMallocWithFlags(void **memory, size_t size, unsigned flags);
int hipFree(void *memory);
int hipIpcGetMemHandle(struct hip_ipc_handle *handle, void *memory);
int hipLaunchKernel(const void *kernel, struct hip_dim3 grid, struct hip_dim3 block,
                    void **arguments, size_t shared_bytes, void *stream);
int hipDeviceSynchronize(void);
int hipGetProcAddress(const char *symbol, void **function, int version, uint64_t flags,
                      int *status);

struct rccl_unique_id {
    char bytes[128];
};

int ncclGetVersion(int *version);
int ncclGetUniqueId(struct rccl_unique_id *id);
int ncclCommInitRank(void **comm, int rank_count, struct rccl_unique_id id, int rank);
int ncclAllReduce(const void *send, void *receive, size_t count, int type, int reduction,
                  void *comm, void *stream);
const char *ncclGetLastError(void *comm);
