/* Devices. */
#include "tests/sim/runtime/runtime.h"

#include <string.h>

static CUresult get_device(int *device)
{
    CUcontext current = NULL;
    CUresult code = driver.cuCtxGetCurrent(&current);
    if (code)
        return code;
    return current ? driver.cuCtxGetDevice(device) : (CUresult)GIVE(device, 0);
}

static int attribute(int device, CUdevice_attribute which)
{
    int value = 0;
    driver.cuDeviceGetAttribute(&value, which, device);
    return value;
}

static CUresult get_properties(struct cudaDeviceProp *properties, int device)
{
    memset(properties, 0, sizeof *properties);
    CUresult code = driver.cuDeviceGetName(properties->name, sizeof properties->name, device);
    if (code)
        return code;
#define READ(field, name) properties->field = attribute(device, CU_DEVICE_ATTRIBUTE_##name)
    READ(major, COMPUTE_CAPABILITY_MAJOR);
    READ(minor, COMPUTE_CAPABILITY_MINOR);
    READ(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
    READ(maxThreadsDim[0], MAX_BLOCK_DIM_X);
    READ(maxThreadsDim[1], MAX_BLOCK_DIM_Y);
    READ(maxThreadsDim[2], MAX_BLOCK_DIM_Z);
    READ(maxGridSize[0], MAX_GRID_DIM_X);
    READ(maxGridSize[1], MAX_GRID_DIM_Y);
    READ(maxGridSize[2], MAX_GRID_DIM_Z);
    READ(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK);
    READ(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    READ(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    READ(regsPerBlock, MAX_REGISTERS_PER_BLOCK);
    READ(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR);
    READ(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR);
    READ(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR);
    READ(multiProcessorCount, MULTIPROCESSOR_COUNT);
    READ(warpSize, WARP_SIZE);
    READ(l2CacheSize, L2_CACHE_SIZE);
    READ(unifiedAddressing, UNIFIED_ADDRESSING);
    READ(canMapHostMemory, CAN_MAP_HOST_MEMORY);
    READ(managedMemory, MANAGED_MEMORY);
    READ(pciBusID, PCI_BUS_ID);
    return driver.cuDeviceGetUuid(&properties->uuid, device)
               ?: driver.cuDeviceTotalMem(&properties->totalGlobalMem, device);
}

static CUresult enable_peer(int device, unsigned flags)
{
    CUcontext peer;
    return driver.cuDevicePrimaryCtxRetain(&peer, device)
               ?: driver.cuCtxEnablePeerAccess(peer, flags);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    return CALL(INIT, driver.cuDeviceGetCount(count));
}

cudaError_t cudaGetDevice(int *device)
{
    return CALL(INIT, get_device(device));
}

cudaError_t cudaSetDevice(int device)
{
    return CALL(INIT, runtime_set_device(device));
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    return CALL(INIT, get_properties(properties, device));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int device)
{
    return CALL(INIT, driver.cuDeviceGetAttribute(value, (CUdevice_attribute)which, device));
}

cudaError_t cudaDeviceGetPCIBusId(char *bus_id, int size, int device)
{
    return CALL(INIT, driver.cuDeviceGetPCIBusId(bus_id, size, device));
}

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *bus_id)
{
    return CALL(INIT, driver.cuDeviceGetByPCIBusId(device, bus_id));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    return CALL(INIT, driver.cuDeviceCanAccessPeer(can, device, peer));
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    return CALL(CONTEXT, enable_peer(peer, flags));
}

cudaError_t cudaDeviceSynchronize(void)
{
    return CALL(CONTEXT, driver.cuCtxSynchronize());
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
    return CALL(CONTEXT, driver.cuCtxSetLimit((CUlimit)limit, value));
}

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit)
{
    return CALL(CONTEXT, driver.cuCtxGetLimit(value, (CUlimit)limit));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    return CALL(CONTEXT, driver.cuCtxGetStreamPriorityRange(least, greatest));
}
