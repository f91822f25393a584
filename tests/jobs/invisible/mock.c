#include "tests/jobs/invisible/mock.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#ifndef NUMBER
#define NUMBER 0
#endif

enum {
    PER_THREAD_STREAM = 2,
    NOT_FOUND = 1,
};

static __thread void (*during_call)(void) __attribute__((tls_model("initial-exec")));

void mock_during_call(void (*action)(void))
{
    during_call = action;
}

int cuInit(unsigned flags)
{
    return (int)flags;
}

int cuCtxSynchronize(void)
{
    if (during_call)
        during_call();
    return 0;
}

int cuMemAlloc_v2(uintptr_t *pointer, size_t size)
{
    if (!size) {
        errno = ENOMEM;
        return 2;
    }
    *pointer = size;
    return 0;
}

int cudaGetDeviceCount(int *count)
{
    *count = NUMBER;
    return 0;
}

int ncclGetVersion(int *version)
{
    *version = NUMBER;
    return 0;
}

/* A communicator that cannot be read. */
int ncclCommInitAll(void **comms, int count, const int *devices)
{
    *comms = (void *)8;
    return 0;
}

int ncclBroadcast(void *from, void *to, size_t count, int type, int root, void *comm, void *stream)
{
    return 0;
}

int ncclBcast(void *data, size_t count, int type, int root, void *comm, void *stream)
{
    /* Through the loader, as in NCCL, so that a preload sees this call too. */
    __typeof__(ncclBroadcast) *broadcast = dlsym(RTLD_DEFAULT, "ncclBroadcast");
    return broadcast(data, data, count, type, root, comm, stream);
}

/* Variants of one name, each of which says which it is. */
#define VARIANT(name, number)                                                                      \
    int name(int *which)                                                                           \
    {                                                                                              \
        *which = number;                                                                           \
        return 0;                                                                                  \
    }
VARIANT(cuCtxGetDevice, 1)
VARIANT(cuCtxGetDevice_v2, 2)
VARIANT(cuStreamQuery, 3)
VARIANT(cuStreamQuery_ptsz, 4)
VARIANT(cuCtxGetDevice_v9, 9)
VARIANT(curl_easy_init, 10)

static int unexported(int *which, long b, long c, long d, long e, long f, long g, long h, double x)
{
    *which = (int)(b + c + d + e + f + g + h) + (int)x;
    return 0;
}

static void *choose(const char *name, int version, uint64_t flags)
{
    if (!strcmp(name, "cuCtxGetDevice") && version >= 99000)
        return cuCtxGetDevice_v9;
    if (!strcmp(name, "cuCtxGetDevice"))
        return version >= 13000 ? cuCtxGetDevice_v2 : cuCtxGetDevice;
    if (!strcmp(name, "cuStreamQuery"))
        return flags & PER_THREAD_STREAM ? cuStreamQuery_ptsz : cuStreamQuery;
    if (!strcmp(name, "cuGetProcAddress"))
        return cuGetProcAddress_v2;
    return strcmp(name, "cuFromTheFuture") ? NULL : unexported;
}

int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, int *status)
{
    *address = choose(name, version, flags);
    *status = *address ? 0 : NOT_FOUND;
    return 0;
}
