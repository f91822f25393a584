#include "preload/intercept/lookup.h"

#include <dlfcn.h>
#include <errno.h>

#include "preload/base/config.h"
#include "preload/base/names.h"
#include "preload/base/symbols.h"
#include "preload/intercept/identify.h"

typedef void *dlsym_function(void *handle, const char *name);
typedef void *dlvsym_function(void *handle, const char *name, const char *version);
typedef int dlclose_function(void *handle);

/* The next definition may be another hook's, which must still see every look-up. */
static void *next(void **remembered, const char *name)
{
    if (!LOAD(*remembered))
        STORE(*remembered, symbols_next(name));
    return LOAD(*remembered);
}

static dlsym_function *next_dlsym(void)
{
    static void *remembered;
    return (dlsym_function *)next(&remembered, "dlsym");
}

static dlvsym_function *next_dlvsym(void)
{
    static void *remembered;
    return (dlvsym_function *)next(&remembered, "dlvsym");
}

static dlclose_function *next_dlclose(void)
{
    static void *remembered;
    return (dlclose_function *)next(&remembered, "dlclose");
}

/* The call must come from the shim for RTLD_NEXT to start after it, so it cannot be a tail call. */
void *lookup_in_libc(void *handle, const char *name, const char *version)
{
    const struct module *libdl = modules_containing((const void *)dlinfo);
    void *function = libdl ? symbols_find_in(libdl, version ? "dlvsym" : "dlsym") : NULL;
    void *volatile address;
    if (version)
        address = (function ? (dlvsym_function *)function : next_dlvsym())(handle, name, version);
    else
        address = (function ? (dlsym_function *)function : next_dlsym())(handle, name);
    return address;
}

void lookup_close_in_libc(void *handle)
{
    next_dlclose()(handle);
}

static void *wrap(const char *name, void *address)
{
    if (!address)
        return NULL;
    int error = errno;
    address = entries_wrap(identify_symbol(name, address, TRACE_DOOR_DLSYM));
    errno = error;
    return address;
}

static void *dlsym_and_wrap(void *handle, const char *name)
{
    return wrap(name, next_dlsym()(handle, name));
}

static void *dlvsym_and_wrap(void *handle, const char *name, const char *version)
{
    void *address = next_dlvsym()(handle, name, version);
    /* Asked for by version, the shim's exports are no longer hidden. */
    if (entries_is_export(address))
        address = lookup_in_libc(RTLD_NEXT, name, version);
    return config_door_is_open(TRACE_DOOR_DLSYM) ? wrap(name, address) : address;
}

/* A hook that was preloaded first chains on with dlvsym(RTLD_NEXT, "dlsym", ...), and libc would
 * pass over the shim's definition, which has no version. */
static void *dlvsym_of_hook(void *handle, const char *name, const char *version)
{
    if (!next_dlvsym()(handle, name, version))
        return NULL;
    return name_is(name, "dlsym") ? (void *)dlsym : (void *)dlvsym;
}

static bool next_is_ours(const void *caller, const char *name)
{
    return symbols_search_reaches_shim(modules_containing(caller), name);
}

/* UCX finds the driver's allocators to patch their code, so that it learns of every caller's
 * memory. Given a stub, it would fail, or miss all but that stub's callers. */
static bool will_be_patched(const void *caller, const char *name)
{
    const struct module *module = name_after(name, "cuda") ? NULL : modules_containing(caller);
    return module && name_after(module_name(module), "libucm");
}

/*
 * libc takes the scope of RTLD_NEXT and RTLD_DEFAULT from its return address, so whatever depends
 * on the caller goes there by a jump, and comes back unwrapped. detours.S calls these two.
 */
void *lookup_route_dlsym(void *handle, const char *name, const char *hooked, const void *caller);
void *lookup_route_dlvsym(void *handle, const char *name, const char *hooked, const void *caller);

void *lookup_route_dlsym(void *handle, const char *name, const char *hooked, const void *caller)
{
    (void)hooked;
    if (!name || !identify_may_be_gpu_name(name) || !config_door_is_open(TRACE_DOOR_DLSYM) ||
        (handle == RTLD_NEXT && !next_is_ours(caller, name)) || will_be_patched(caller, name))
        return next_dlsym();
    /* The global scope comes first for every caller, so what the shim finds there is the answer. */
    if ((handle == RTLD_DEFAULT || handle == RTLD_NEXT) && !lookup_in_libc(handle, name, NULL))
        return next_dlsym();
    return dlsym_and_wrap;
}

void *lookup_route_dlvsym(void *handle, const char *name, const char *hooked, const void *caller)
{
    (void)hooked;
    if (!name)
        return next_dlvsym();
    bool is_hook = handle == RTLD_NEXT && (name_is(name, "dlsym") || name_is(name, "dlvsym"));
    if (!(is_hook || identify_may_be_gpu_name(name)) ||
        (handle == RTLD_NEXT && !next_is_ours(caller, name)))
        return next_dlvsym();
    return is_hook ? (void *)dlvsym_of_hook : (void *)dlvsym_and_wrap;
}

/* Programs find a library's folder from the address of one of its functions. */
EXPORTED int dladdr(const void *address, Dl_info *info)
{
    static void *remembered;
    __typeof__(dladdr) *function = next(&remembered, "dladdr");
    return function(entries_unwrap(address, __builtin_return_address(0)), info);
}

EXPORTED int dladdr1(const void *address, Dl_info *info, void **extra, int flags)
{
    static void *remembered;
    __typeof__(dladdr1) *function = next(&remembered, "dladdr1");
    return function(entries_unwrap(address, __builtin_return_address(0)), info, extra, flags);
}

EXPORTED int dlclose(void *handle)
{
    modules_begin_unload();
    int result = next_dlclose()(handle);
    modules_end_unload();
    return result;
}
