#include "preload/intercept/static_runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "include/facts.h"
#include "preload/base/config.h"
#include "preload/facts/facts.h"
#include "preload/facts/libraries.h"
#include "preload/intercept/entries.h"
#include "preload/patch/patch.h"
#include "preload/ring/facts.h"

enum {
    LIBRARIES_MAX = 16
};

/* The hooks outlive a fork, so these do too. */
static struct library {
    const struct module *module;
    uint32_t serial;
    int cuda_version;
    bool guessed;
    struct patch_report report;
    uint64_t sample_bytes;
} libraries[LIBRARIES_MAX];

static PER_TRACE pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static PER_TRACE const struct library *last_stored;

static const struct function *runtime_function(const struct library *library, const char *name)
{
    const struct function *function = function_named(name, library->cuda_version / 1000);
    return function && function->library == API_RUNTIME && !function_is_excluded(function)
               ? function
               : NULL;
}

static bool is_known(void *library, const char *name)
{
    return runtime_function(library, name) != NULL;
}

/* A runtime newer than the tables may have changed a signature under the same name. */
static bool is_in_tables(int major)
{
    static const char prefix[] = "libcudart.so.";
    for (size_t i = 0; i < api_export_count; i++) {
        const char *version = api_strings + api_exports[i].version;
        if (strncmp(version, prefix, strlen(prefix)) == 0 &&
            strtol(version + strlen(prefix), NULL, 10) == major)
            return true;
    }
    return false;
}

static void *wrap(void *context, const char *name, void *original)
{
    const struct library *library = context;
    void *stub = entries_wrap((struct binding){.target = original,
                                               .function = runtime_function(library, name),
                                               .door = TRACE_DOOR_STATIC,
                                               .guessed = library->guessed});
    return stub == original ? NULL : stub;
}

static bool needs_shared_runtime(const struct module *module)
{
    for (size_t i = 0; i < module->header_count; i++) {
        if (module->headers[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)(module->bias + module->headers[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            const char *needed =
                entry->d_tag == DT_NEEDED ? module->exports.strings + entry->d_un.d_val : "";
            if (strstr(needed, "libcudart") || strstr(needed, "libamdhip"))
                return true;
        }
    }
    return false;
}

static struct patch_report hook(struct library *library)
{
    const struct module *module = library->module;
    if (strstr(module->exports.soname, "rccl"))
        return (struct patch_report){0};
    bool is_nccl_alone = strstr(module->exports.soname, "libnccl") != NULL;
    struct image image = {module->bias, module->headers, module->header_count};
    library->cuda_version = is_nccl_alone ? patch_runtime_version(&image) : 0;
    library->guessed = !is_in_tables(library->cuda_version / 1000);
    if (needs_shared_runtime(module))
        return (struct patch_report){0};
    if (!config_door_is_open(TRACE_DOOR_STATIC))
        return (struct patch_report){.gap = "turned off"};
    /* The rest of that library may be using the runtime at this very moment. */
    if (!is_nccl_alone)
        return (struct patch_report){.gap = "NCCL is linked into another library"};
    return patch_runtime(&image, &(struct patch_client){is_known, wrap, library});
}

/* A library that was closed and opened again at the same address has lost its hooks. */
static bool is_still_hooked(const struct library *library)
{
    const uint8_t *sample = library->report.sample;
    return !sample || memcmp(sample, &library->sample_bytes, sizeof library->sample_bytes) == 0;
}

static struct library *find(const struct module *module)
{
    struct library *unused = NULL;
    for (struct library *library = libraries; library < libraries + LIBRARIES_MAX; library++) {
        bool same = library->module && library->module->serial == library->serial;
        if (same && library->module == module)
            return library;
        if (!unused && (!same || !LOAD(library->module->loaded)))
            unused = library;
    }
    if (unused)
        unused->module = NULL;
    return unused;
}

static void store(const struct library *library)
{
    int version = library->cuda_version;
    if (version)
        fact_printf(FACT_NCCL_CUDA_VERSION, "%d.%d", version / 1000, version % 1000 / 10);
    fact_printf(FACT_NCCL_RUNTIME_HOOKED, "%u", library->report.hooked);
    fact_printf(FACT_NCCL_RUNTIME_LEFT, "%u", library->report.left);
    if (library->report.gap)
        facts_nccl_runtime_gap(library->report.gap, library->report.hooked > 0);
}

void static_runtime_open(const void *nccl_function)
{
    const struct module *module = libraries_behind(API_NCCL, nccl_function);
    if (!module)
        return;
    pthread_mutex_lock(&lock);
    struct library *library = find(module);
    if (library && (!library->module || !is_still_hooked(library))) {
        *library = (struct library){.module = module, .serial = module->serial};
        library->report = hook(library);
        if (library->report.sample)
            memcpy(&library->sample_bytes, library->report.sample, sizeof library->sample_bytes);
        last_stored = NULL;
    }
    if (library && library != last_stored)
        store(library);
    last_stored = library;
    pthread_mutex_unlock(&lock);
}
