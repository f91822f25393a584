/* Virtual memory management. A handle is a memfd, which is also what gets shared. */
#include "tests/sim/driver/driver.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define GRANULARITY ((size_t)2 << 20)
#define RESERVED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define VMM_CALL(body) CALL(LOCK, IF_SUPPORTED(SIM_VMM, body))

struct physical {
    int file;
    int references;
    size_t charged;
    CUcontext context;
    CUmemAllocationProp properties;
};

static struct physical *physical_of(CUmemGenericAllocationHandle handle)
{
    return (struct physical *)handle;
}

static CUresult give_handle(CUmemGenericAllocationHandle *handle, struct physical contents)
{
    struct physical *physical = driver_allocate(sizeof *physical);
    *physical = contents;
    *handle = (CUmemGenericAllocationHandle)physical;
    return CUDA_SUCCESS;
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t size,
                       const CUmemAllocationProp *properties)
{
    bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    CUdevice device = on_device ? properties->location.id : 0;
    if (!size || size % GRANULARITY || !device_exists(device))
        return CUDA_ERROR_INVALID_VALUE;
    /* The simulated machine has no NVLink fabric. */
    if (properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC)
        return CUDA_ERROR_NOT_PERMITTED;
    CUcontext context = context_of(device);
    size_t charged = on_device ? size : 0;
    CUresult code = memory_charge(context, charged);
    if (code)
        return code;
    return give_handle(handle,
                       (struct physical){memory_file(size), 1, charged, context, *properties});
}

static CUresult import(CUmemGenericAllocationHandle *handle, int shared)
{
    int file = fcntl(shared, F_DUPFD_CLOEXEC, 0);
    if (file < 0)
        return CUDA_ERROR_INVALID_VALUE;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    return give_handle(handle, (struct physical){file, 1, 0, context_of(0), properties});
}

static CUresult release(struct physical *physical)
{
    if (!physical)
        return CUDA_ERROR_INVALID_VALUE;
    if (--physical->references == 0) {
        physical->context->used -= physical->charged;
        close(physical->file);
        free(physical);
    }
    return CUDA_SUCCESS;
}

static CUresult reserve(CUdeviceptr *pointer, size_t size, size_t alignment)
{
    alignment = alignment > GRANULARITY ? alignment : GRANULARITY;
    char *base = mmap(NULL, size + alignment, PROT_NONE, RESERVED, -1, 0);
    if (base == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    size_t before = -(uintptr_t)base % alignment;
    if (before)
        munmap(base, before);
    munmap(base + before + size, alignment - before);
    return GIVE(pointer, (CUdeviceptr)(base + before));
}

static CUresult map(CUdeviceptr base, size_t size, size_t offset,
                    CUmemGenericAllocationHandle handle)
{
    struct physical *physical = physical_of(handle);
    if (!base || !physical ||
        mmap((void *)base, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical->file,
             (off_t)offset) == MAP_FAILED)
        return CUDA_ERROR_INVALID_VALUE;
    physical->references++;
    memory_track(
        (struct allocation){MAPPED_MEMORY, base, size, -1, physical->context, .handle = handle});
    return CUDA_SUCCESS;
}

static CUresult unmap(CUdeviceptr base, size_t size)
{
    for (CUdeviceptr next = base; next < base + size;) {
        struct allocation *found = memory_find(next);
        if (!found || found->kind != MAPPED_MEMORY ||
            mmap((void *)next, found->size, PROT_NONE, RESERVED | MAP_FIXED, -1, 0) == MAP_FAILED)
            return CUDA_ERROR_INVALID_VALUE;
        next += found->size;
        release(physical_of(found->handle));
        memory_forget(found);
    }
    return CUDA_SUCCESS;
}

static CUresult retain(CUmemGenericAllocationHandle *handle, const struct allocation *found)
{
    if (!found || found->kind != MAPPED_MEMORY)
        return CUDA_ERROR_INVALID_VALUE;
    physical_of(found->handle)->references++;
    return GIVE(handle, found->handle);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    return VMM_CALL(GIVE(granularity, GRANULARITY));
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    return VMM_CALL(create(handle, size, properties));
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return VMM_CALL(release(physical_of(handle)));
}

CUresult cuMemAddressReserve(CUdeviceptr *pointer, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    return VMM_CALL(reserve(pointer, size, alignment));
}

CUresult cuMemAddressFree(CUdeviceptr pointer, size_t size)
{
    return VMM_CALL(munmap((void *)pointer, size) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

CUresult cuMemMap(CUdeviceptr pointer, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    return VMM_CALL(map(pointer, size, offset, handle));
}

CUresult cuMemUnmap(CUdeviceptr pointer, size_t size)
{
    return VMM_CALL(unmap(pointer, size));
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t size, const CUmemAccessDesc *access,
                        size_t count)
{
    return VMM_CALL(memory_find(pointer) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *pointer)
{
    return VMM_CALL(retain(handle, memory_find((CUdeviceptr)pointer)));
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    return VMM_CALL(GIVE(properties, physical_of(handle)->properties));
}

CUresult cuMemExportToShareableHandle(void *shared, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    return VMM_CALL(GIVE((int *)shared, fcntl(physical_of(handle)->file, F_DUPFD_CLOEXEC, 0)));
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared,
                                        CUmemAllocationHandleType type)
{
    return VMM_CALL(import(handle, (int)(intptr_t)shared));
}
