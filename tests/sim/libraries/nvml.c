/* NVML, for a machine with PCIe and no NVLink. */
#include "tests/sim/core/core.h"

#include <stdio.h>

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#define CALL(body) (nvmlReturn_t) sim_leave(sim_enter(__func__) ?: (int)(body))
#define GIVE(pointer, value) ((pointer) ? (*(pointer) = (value), 0) : NVML_ERROR_INVALID_ARGUMENT)
#define PRINT(text, size, ...) (snprintf(text, size, __VA_ARGS__), NVML_SUCCESS)

/* Answers as hardware without the feature does. The arguments are not looked at. */
#define NOT_SUPPORTED(name)                                                                        \
    nvmlReturn_t unsupported_##name(void) __asm__(#name);                                          \
    nvmlReturn_t unsupported_##name(void)                                                          \
    {                                                                                              \
        return (nvmlReturn_t)sim_leave(sim_enter(#name) ?: NVML_ERROR_NOT_SUPPORTED);              \
    }

NOT_SUPPORTED(nvmlDeviceGetNvLinkCapability)
NOT_SUPPORTED(nvmlDeviceGetNvLinkState)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
NOT_SUPPORTED(nvmlDeviceGetFieldValues)
NOT_SUPPORTED(nvmlDeviceGetGpuFabricInfoV)
NOT_SUPPORTED(nvmlDeviceGetPlatformInfo)
NOT_SUPPORTED(nvmlSystemGetConfComputeSettings)
NOT_SUPPORTED(nvmlSystemGetConfComputeState)

static char handles[SIM_MAX_DEVICES];

static int index_of(nvmlDevice_t device)
{
    return (int)((char *)device - handles);
}

static nvmlReturn_t by_index(unsigned index, nvmlDevice_t *device)
{
    if (index >= (unsigned)sim_machine()->devices)
        return NVML_ERROR_NOT_FOUND;
    return GIVE(device, (nvmlDevice_t)&handles[index]);
}

static nvmlReturn_t by_bus_id(const char *bus_id, nvmlDevice_t *device)
{
    unsigned bus;
    if (sscanf(bus_id, "%*x:%x", &bus) != 1)
        return NVML_ERROR_INVALID_ARGUMENT;
    return by_index(bus - (unsigned)sim_pci_bus(0), device);
}

static nvmlReturn_t give_pci(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.bus = (unsigned)sim_pci_bus(index_of(device))};
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "0000:%02X:00.0", pci->bus & 0xff);
    return PRINT(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", pci->bus);
}

nvmlReturn_t nvmlInit(void)
{
    return CALL(NVML_SUCCESS);
}

nvmlReturn_t nvmlInit_v2(void)
{
    return CALL(NVML_SUCCESS);
}

nvmlReturn_t nvmlShutdown(void)
{
    return CALL(NVML_SUCCESS);
}

const char *nvmlErrorString(nvmlReturn_t code)
{
    switch (code) {
    case NVML_SUCCESS:
        return "Success";
    case NVML_ERROR_NOT_SUPPORTED:
        return "Not Supported";
    case NVML_ERROR_NOT_FOUND:
        return "Not Found";
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return "Driver Not Loaded";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return "Driver/library version mismatch";
    default:
        return "Unknown Error";
    }
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count)
{
    return CALL(GIVE(count, (unsigned)sim_machine()->devices));
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    return CALL(GIVE(count, (unsigned)sim_machine()->devices));
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device)
{
    return CALL(by_index(index, device));
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    return CALL(by_index(index, device));
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *bus_id, nvmlDevice_t *device)
{
    return CALL(by_bus_id(bus_id, device));
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvmlDevice_t *device)
{
    return CALL(by_bus_id(bus_id, device));
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index)
{
    return CALL(GIVE(index, (unsigned)index_of(device)));
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
    return CALL(PRINT(name, size, "%s", sim_machine()->name));
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    return CALL(give_pci(device, pci));
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    return CALL(GIVE(major, sim_machine()->major) ?: GIVE(minor, sim_machine()->minor));
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t peer,
                                    nvmlGpuP2PCapsIndex_t what, nvmlGpuP2PStatus_t *status)
{
    return CALL(
        GIVE(status, sim_has(SIM_P2P) ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED));
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned *generation)
{
    return CALL(GIVE(generation, 4));
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *lanes)
{
    return CALL(GIVE(lanes, 16));
}

nvmlReturn_t nvmlDeviceGetVirtualizationMode(nvmlDevice_t device, nvmlGpuVirtualizationMode_t *mode)
{
    return CALL(GIVE(mode, sim_machine()->vgpu ? NVML_GPU_VIRTUALIZATION_MODE_VGPU
                                               : NVML_GPU_VIRTUALIZATION_MODE_NONE));
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
    return CALL(GIVE(current, sim_machine()->mig) ?: GIVE(pending, sim_machine()->mig));
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                                  nvmlProcessInfo_v1_t *processes)
{
    return CALL(GIVE(count, 0));
}
