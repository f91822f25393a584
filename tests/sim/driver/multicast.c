/* Multicast objects, which can be set up and carry nothing. SIM_ATTRIBUTES=132:1 offers them. */
#include "tests/sim/driver/driver.h"

#define GRANULARITY ((size_t)2 << 20)

CUresult cuMulticastGetGranularity(size_t *granularity, const CUmulticastObjectProp *properties,
                                   CUmulticastGranularity_flags option)
{
    *granularity = GRANULARITY;
    return CALL(LOCK, properties->numDevices < 2 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle,
                           const CUmulticastObjectProp *properties)
{
    *handle = 1;
    return CALL(LOCK, properties->size % GRANULARITY ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device)
{
    return CALL(LOCK, device_exists(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE);
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle handle, size_t offset,
                            CUmemGenericAllocationHandle memory, size_t memory_offset, size_t size,
                            unsigned long long flags)
{
    return CALL(LOCK, memory && size % GRANULARITY == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}
