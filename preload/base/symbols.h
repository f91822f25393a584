/* Finds symbols without dlsym, which is hooked and would disturb dlerror(). Thread-safe. */
#pragma once

#include "preload/base/modules.h"

/* The first definition among the loaded objects, the shim left out. `version` may be NULL. */
void *symbols_find(const char *name, const char *version);

/* The definition in one object, which must be in use. */
void *symbols_find_in(const struct module *module, const char *name);

/* What the shim's own definition of a libc function hides: another preload's, or libc's. It takes
 * no lock, so it is safe in a signal handler and after vfork. */
void *symbols_next(const char *name);

/* Whether a search for `name` that starts after `caller` comes to the shim before any definition.
 * Only the program and earlier preloads are before the shim. */
bool symbols_search_reaches_shim(const struct module *caller, const char *name);

/* Whether another copy of the shim was preloaded before this one. It takes no lock. */
bool symbols_shim_is_second(void);
