/* cuGetProcAddress. As on hardware, what it gives is the address of an exported symbol. */
#include "tests/sim/driver/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#undef cuGetProcAddress
#define NEWEST_VARIANT 4

/* Where two variants are simulated, the CUDA version that brought the newer. */
static const struct {
    const char *name;
    int since;
} newer_variants[] = {
    {"cuGetProcAddress_v2", 12000},
    {"cuDeviceGetUuid_v2", 11040},
};

static const struct sim_export *find_export(const char *name, int version)
{
    for (size_t i = 0; i < SIM_COUNT(newer_variants); i++)
        if (!strcmp(newer_variants[i].name, name) && version < newer_variants[i].since)
            return NULL;
    for (const struct sim_export *each = sim_exports; each->name; each++)
        if (!strcmp(each->name, name))
            return each;
    return NULL;
}

/* The newest variant that is simulated, or else the newest. */
static const struct sim_export *find_variant(const char *symbol, int version, const char *suffix)
{
    const struct sim_export *newest = NULL;
    for (int variant = NEWEST_VARIANT; variant >= 1; variant--) {
        char name[128];
        if (variant > 1)
            snprintf(name, sizeof name, "%s_v%d%s", symbol, variant, suffix);
        else
            snprintf(name, sizeof name, "%s%s", symbol, suffix);
        const struct sim_export *found = find_export(name, version);
        if (found && found->address != found->stub)
            return found;
        newest = newest ?: found;
    }
    return newest;
}

static CUresult look_up(const char *symbol, void **address, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *status)
{
    if (!symbol || !address || version > sim_machine()->driver_version)
        return CUDA_ERROR_INVALID_VALUE;
    const struct sim_export *found = NULL;
    if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        found = find_variant(symbol, version, "_ptsz") ?: find_variant(symbol, version, "_ptds");
    found = found ?: find_variant(symbol, version, "");
    *address = found ? (void *)found->address : NULL;
    if (status)
        *status = found ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **address, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    return CALL(NOTHING, look_up(symbol, address, version, flags, status));
}

CUresult cuGetProcAddress(const char *symbol, void **address, int version, cuuint64_t flags)
{
    return CALL(NOTHING, look_up(symbol, address, version, flags, NULL)
                             ?: (*address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND));
}
