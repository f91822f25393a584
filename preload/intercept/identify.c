#include "preload/intercept/identify.h"

#include <stdlib.h>
#include <string.h>

#include "preload/base/modules.h"
#include "preload/base/names.h"

/* A function that the tables lack is traced only if it comes from a library with the landmark. */
static const struct family {
    char prefix[8], landmark[24];
    uint8_t library, result;
} families[] = {
    {"cuda", "cudaGetDeviceCount", API_RUNTIME, API_RESULT_RAW},
    {"cu", "cuInit", API_DRIVER, API_RESULT_STATUS},
    {"nccl", "ncclGetUniqueId", API_NCCL, API_RESULT_RAW},
    {"hip", "hipGetDeviceCount", API_HIP, API_RESULT_RAW},
    {"nvml", "nvmlInit_v2", API_NVML, API_RESULT_RAW},
};

static const struct family *family_of(const char *name)
{
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        const char *rest = name_after(name, family->prefix) ?: "";
        if (*rest >= 'A' && *rest <= 'Z')
            return family;
    }
    return NULL;
}

bool identify_may_be_gpu_name(const char *name)
{
    return family_of(name) || name_after(name, "ibv_") || name_after(name, "__cuda") ||
           name_after(name, "__hip");
}

static const struct function *unknown_function(const char *name)
{
    const struct family *family = family_of(name);
    return family ? function_unknown(name, family->library, family->result) : NULL;
}

/* The runtime versions its symbols by its own name. */
static unsigned runtime_major(const char *version)
{
    const char *major = name_after(version, "libcudart.so.");
    return major ? (unsigned)strtoul(major, NULL, 10) : 0;
}

static bool is_exported_version(const char *version)
{
    for (size_t i = 0; *version && i < api_export_count; i++)
        if (strcmp(api_strings + api_exports[i].version, version) == 0)
            return true;
    return false;
}

struct binding identify_symbol(const char *name, void *address, enum trace_door door)
{
    struct binding binding = {.target = address, .door = door};
    const struct module *module = modules_containing(address);
    if (!module || module->is_shim || !module_has_code_at(module, address))
        return binding;
    const ElfW(Sym) *symbol = dynsym_at(&module->exports, address, name);
    const char *version = symbol ? dynsym_version(&module->exports, symbol) : "";
    binding.function =
        function_named(name, runtime_major(*version ? version : module->exports.soname));
    if (binding.function) {
        unsigned library = binding.function->library;
        if (library == API_VERBS && strcmp(version, "IBVERBS_1.0") == 0 &&
            dynsym_find(&module->exports, name, NULL) != symbol)
            binding.function = NULL; /* the old layouts, under the same names */
        binding.guessed =
            (library == API_RUNTIME || library == API_HIP) && !is_exported_version(version);
    } else if (family_of(name) && dynsym_find(&module->exports, family_of(name)->landmark, NULL)) {
        binding.function = unknown_function(name);
    }
    return binding;
}

struct binding identify_request(const char *name, uint64_t version, bool per_thread_stream,
                                void *address)
{
    struct binding binding = {.target = address, .door = TRACE_DOOR_GETPROC};
    const struct module *module = modules_containing(address);
    if (module && (module->is_shim || !module_has_code_at(module, address)))
        return binding;
    const ElfW(Sym) *symbol = module ? dynsym_at(&module->exports, address, name) : NULL;
    if (symbol) {
        const char *exact = dynsym_name(&module->exports, symbol);
        binding.function = function_named(exact, 0) ?: unknown_function(exact);
    } else {
        binding.function = function_variant(name, version, per_thread_stream) ?: function_named(name, 0) ?: unknown_function(name);
        binding.guessed = true;
    }
    return binding;
}
