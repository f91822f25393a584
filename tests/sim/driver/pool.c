/* Memory pools, which here keep nothing back: each allocation is a plain one. */
#include "tests/sim/driver/driver.h"

#include <stdlib.h>

#define POOL_CALL(body) CALL(CONTEXT, IF_SUPPORTED(SIM_POOLS, body))

struct CUmemPoolHandle_st {
    char unused;
};

static struct CUmemPoolHandle_st default_pool;

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    return POOL_CALL(GIVE(pool, driver_allocate(sizeof **pool)));
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    return POOL_CALL(pool == &default_pool ? CUDA_ERROR_INVALID_VALUE : (free(pool), CUDA_SUCCESS));
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    return POOL_CALL(GIVE(pool, &default_pool));
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return POOL_CALL(CUDA_SUCCESS);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    return POOL_CALL(CUDA_SUCCESS);
}

CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t size, CUstream stream)
{
    return POOL_CALL(memory_allocate(pointer, size, DEVICE_MEMORY));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *pointer, size_t size, CUmemoryPool pool,
                                 CUstream stream)
{
    return POOL_CALL(memory_allocate(pointer, size, DEVICE_MEMORY));
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream)
{
    return POOL_CALL(memory_free(pointer));
}
