/* Allocations, pools and copies. */
#include "tests/sim/runtime/runtime.h"

#include <string.h>

#define ADDRESS(pointer) ((CUdeviceptr)(pointer))
#define OUT(pointer) ((CUdeviceptr *)(pointer))

static CUresult get_attributes(struct cudaPointerAttributes *result, const void *pointer)
{
    unsigned type = 0, managed = 0;
    *result = (struct cudaPointerAttributes){0};
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                    CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *values[] = {&type, &managed, &result->device};
    CUresult code =
        driver.cuPointerGetAttributes(SIM_COUNT(wanted), wanted, values, ADDRESS(pointer));
    result->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    result->devicePointer = type ? (void *)pointer : NULL;
    result->hostPointer = result->type == cudaMemoryTypeDevice ? NULL : (void *)pointer;
    return code;
}

static CUresult open_handle(void **pointer, const cudaIpcMemHandle_t *handle, unsigned flags)
{
    CUipcMemHandle same;
    memcpy(&same, handle, sizeof same);
    return driver.cuIpcOpenMemHandle(OUT(pointer), same, flags);
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
    return CALL(CONTEXT, size ? driver.cuMemAlloc(OUT(pointer), size) : GIVE(pointer, NULL));
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags)
{
    return CALL(CONTEXT, driver.cuMemAllocManaged(OUT(pointer), size, flags));
}

cudaError_t cudaFree(void *pointer)
{
    return CALL(CONTEXT, pointer ? driver.cuMemFree(ADDRESS(pointer)) : CUDA_SUCCESS);
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags)
{
    return CALL(CONTEXT, size ? driver.cuMemHostAlloc(pointer, size, flags) : GIVE(pointer, NULL));
}

cudaError_t cudaMallocHost(void **pointer, size_t size)
{
    return CALL(CONTEXT, size ? driver.cuMemHostAlloc(pointer, size, 0) : GIVE(pointer, NULL));
}

cudaError_t cudaFreeHost(void *pointer)
{
    return CALL(CONTEXT, driver.cuMemFreeHost(pointer));
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags)
{
    return CALL(CONTEXT, driver.cuMemHostRegister(pointer, size, flags));
}

cudaError_t cudaHostUnregister(void *pointer)
{
    return CALL(CONTEXT, driver.cuMemHostUnregister(pointer));
}

cudaError_t cudaHostGetDevicePointer(void **pointer, void *host, unsigned flags)
{
    return CALL(CONTEXT, driver.cuMemHostGetDevicePointer(OUT(pointer), host, flags));
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    return CALL(CONTEXT, driver.cuMemGetInfo(available, total));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *result, const void *pointer)
{
    return CALL(INIT, get_attributes(result, pointer));
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *pointer)
{
    return CALL(CONTEXT, driver.cuIpcGetMemHandle((CUipcMemHandle *)handle, ADDRESS(pointer)));
}

cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned flags)
{
    return CALL(CONTEXT, open_handle(pointer, &handle, flags));
}

cudaError_t cudaIpcCloseMemHandle(void *pointer)
{
    return CALL(CONTEXT, driver.cuIpcCloseMemHandle(ADDRESS(pointer)));
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    return CALL(CONTEXT, driver.cuMemcpy(ADDRESS(to), ADDRESS(from), size));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return CALL(CONTEXT, driver.cuMemcpyAsync(ADDRESS(to), ADDRESS(from), size, stream));
}

/* The simulated driver tells the devices from the pointers. */
cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size)
{
    return CALL(CONTEXT, driver.cuMemcpyPeer(ADDRESS(to), NULL, ADDRESS(from), NULL, size));
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t size, cudaStream_t stream)
{
    return CALL(CONTEXT,
                driver.cuMemcpyPeerAsync(ADDRESS(to), NULL, ADDRESS(from), NULL, size, stream));
}

cudaError_t cudaMemset(void *to, int value, size_t size)
{
    return CALL(CONTEXT, driver.cuMemsetD8(ADDRESS(to), (unsigned char)value, size));
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream)
{
    return CALL(CONTEXT, driver.cuMemsetD8Async(ADDRESS(to), (unsigned char)value, size, stream));
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties)
{
    return CALL(CONTEXT, driver.cuMemPoolCreate(pool, (const CUmemPoolProps *)properties));
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool)
{
    return CALL(CONTEXT, driver.cuMemPoolDestroy(pool));
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    return CALL(CONTEXT, driver.cuDeviceGetDefaultMemPool(pool, device));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value)
{
    return CALL(CONTEXT, driver.cuMemPoolSetAttribute(pool, (CUmemPool_attribute)which, value));
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep)
{
    return CALL(CONTEXT, driver.cuMemPoolTrimTo(pool, keep));
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream)
{
    return CALL(CONTEXT, driver.cuMemAllocAsync(OUT(pointer), size, stream));
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t size, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    return CALL(CONTEXT, driver.cuMemAllocFromPoolAsync(OUT(pointer), size, pool, stream));
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream)
{
    return CALL(CONTEXT, driver.cuMemFreeAsync(ADDRESS(pointer), stream));
}
