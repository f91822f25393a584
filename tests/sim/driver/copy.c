/* Copies and fills, which do move data. SIM_PEER breaks those between two devices. */
#include "tests/sim/driver/driver.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool crosses_devices(CUdeviceptr to, CUdeviceptr from)
{
    struct allocation *target = memory_find(to);
    struct allocation *source = memory_find(from);
    return target && source && target->kind == DEVICE_MEMORY && source->kind == DEVICE_MEMORY &&
           target->context != source->context;
}

static bool overruns(CUdeviceptr pointer, size_t size)
{
    struct allocation *found = memory_find(pointer);
    /* Mappings may lie end to end. */
    if (found && found->kind != MAPPED_MEMORY)
        return size > found->base + found->size - pointer;
    return !pointer && size;
}

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    if (overruns(to, size) || overruns(from, size))
        return CUDA_ERROR_INVALID_VALUE;
    const char *peer_fault = sim_text("SIM_PEER", NULL);
    struct work work = {0};
    if (!peer_fault || !crosses_devices(to, from))
        memmove((void *)to, (void *)from, size);
    else if (!strcmp(peer_fault, "hang"))
        work.effect.seconds = SIM_FOREVER;
    else if (!strcmp(peer_fault, "corrupt"))
        memset((void *)to, 0, size);
    else
        sim_die("SIM_PEER is hang or corrupt, not %s", peer_fault);
    return queue_submit(stream, work);
}

static CUresult copy_and_wait(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return copy(to, from, size, NULL) ?: queue_wait_all(context_current(), true);
}

static CUresult fill(CUdeviceptr to, unsigned char value, size_t size, CUstream stream)
{
    if (overruns(to, size))
        return CUDA_ERROR_INVALID_VALUE;
    /* NCCL zeroes hundreds of megabytes that nothing reads: drop the pages instead. */
    size_t dropped = value ? 0 : size - size % (size_t)getpagesize();
    if (dropped && madvise((void *)to, dropped, MADV_REMOVE))
        dropped = 0;
    memset((char *)to + dropped, value, size - dropped);
    return queue_submit(stream, (struct work){0});
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return CALL(NO_CAPTURE, copy_and_wait(to, from, size));
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    return CALL(NO_CAPTURE, copy_and_wait(to, (CUdeviceptr)from, size));
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    return CALL(NO_CAPTURE, copy_and_wait((CUdeviceptr)to, from, size));
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return CALL(CONTEXT, copy(to, from, size, NULL));
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return CALL(CONTEXT, copy(to, from, size, stream));
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                      CUcontext from_context, size_t size)
{
    return CALL(CONTEXT, copy(to, from, size, NULL));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream stream)
{
    return CALL(CONTEXT, copy(to, from, size, stream));
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t size)
{
    return CALL(CONTEXT, fill(to, value, size, NULL));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream)
{
    return CALL(CONTEXT, fill(to, value, size, stream));
}
