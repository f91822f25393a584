#include "preload/facts/gpu.h"

#include <stdio.h>

#include "include/facts.h"
#include "include/gpu_name.h"
#include "preload/base/symbols.h"
#include "preload/ring/facts.h"

enum {
    DEVICES_MAX = 64,
    NAME_SIZE = 256,
    UUID_SIZE = 16,
    CAPABILITY_MAJOR = 75,
    CAPABILITY_MINOR = 76
};

static const struct {
    char field[48];
    int number;
} attributes[] = {
#define ROW(field, number) {field, number},
    FACT_GPU_ATTRIBUTES(ROW)
#undef ROW
};

/* Each returns 0 for success. Any may be NULL in an old driver. */
struct queries {
    int (*count)(int *count);
    int (*device)(int *device, int ordinal);
    int (*name)(char *name, int size, int device);
    int (*uuid)(uint8_t *uuid, int device);
    int (*bus_id)(char *id, int size, int device);
    int (*memory)(size_t *bytes, int device);
    int (*attribute)(int *value, int attribute, int device);
};

static const char *key_of(char key[FACT_KEY_MAX], int ordinal, const char *field)
{
    return snprintf(key, FACT_KEY_MAX, FACT_GPU_FORMAT, ordinal, field) > 0 ? key : "";
}

static void format_uuid(char *out, const uint8_t uuid[UUID_SIZE], bool is_mig)
{
    out = stpcpy(out, is_mig ? "MIG" : "GPU");
    for (size_t i = 0; i < UUID_SIZE; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        out += snprintf(out, sizeof "-ff", "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
}

static void store_identity(const struct queries *ask, int ordinal, int device)
{
    char key[FACT_KEY_MAX];
    char text[NAME_SIZE + 1] = "";
    bool is_mig = false;
    if (ask->name && ask->name(text, NAME_SIZE, device) == 0) {
        is_mig = gpu_name_is_mig(text);
        fact_set(key_of(key, ordinal, FACT_GPU_NAME), text);
        fact_set(key_of(key, ordinal, FACT_GPU_VGPU), gpu_name_is_vgpu(text) ? "1" : "0");
        fact_set(key_of(key, ordinal, FACT_GPU_MIG), is_mig ? "1" : "0");
    }
    if (ask->bus_id && ask->bus_id(text, NAME_SIZE, device) == 0)
        fact_set(key_of(key, ordinal, FACT_GPU_BUS_ID), text);
    uint8_t uuid[UUID_SIZE];
    if (ask->uuid && ask->uuid(uuid, device) == 0) {
        format_uuid(text, uuid, is_mig);
        fact_set(key_of(key, ordinal, FACT_GPU_UUID), text);
    }
}

static void store_abilities(const struct queries *ask, int ordinal, int device)
{
    char key[FACT_KEY_MAX];
    size_t bytes;
    if (ask->memory && ask->memory(&bytes, device) == 0)
        fact_printf(key_of(key, ordinal, FACT_GPU_MEMORY), "%zu", bytes);
    if (!ask->attribute)
        return;
    int major;
    int minor;
    if (ask->attribute(&major, CAPABILITY_MAJOR, device) == 0 &&
        ask->attribute(&minor, CAPABILITY_MINOR, device) == 0)
        fact_printf(key_of(key, ordinal, FACT_GPU_CAPABILITY), "%d.%d", major, minor);
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        int value;
        if (ask->attribute(&value, attributes[i].number, device) == 0)
            fact_printf(key_of(key, ordinal, attributes[i].field), "%d", value);
    }
}

void gpu_store(const struct module *driver)
{
    struct queries ask = {
        .count = symbols_find_in(driver, "cuDeviceGetCount"),
        .device = symbols_find_in(driver, "cuDeviceGet"),
        .name = symbols_find_in(driver, "cuDeviceGetName"),
        .uuid = symbols_find_in(driver, "cuDeviceGetUuid_v2"), /* tells MIG instances apart */
        .bus_id = symbols_find_in(driver, "cuDeviceGetPCIBusId"),
        .memory = symbols_find_in(driver, "cuDeviceTotalMem_v2"),
        .attribute = symbols_find_in(driver, "cuDeviceGetAttribute"),
    };
    if (!ask.uuid)
        ask.uuid = symbols_find_in(driver, "cuDeviceGetUuid");
    int count;
    if (!ask.count || !ask.device || ask.count(&count) != 0)
        return;
    fact_printf(FACT_GPU_COUNT, "%d", count);
    for (int ordinal = 0; ordinal < MIN(count, DEVICES_MAX); ordinal++) {
        int device;
        if (ask.device(&device, ordinal) != 0)
            continue;
        store_identity(&ask, ordinal, device);
        store_abilities(&ask, ordinal, device);
    }
}
