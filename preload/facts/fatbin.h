/* The GPU architectures that a loaded module has code for. Keeps no state. */
#pragma once

#include "preload/base/modules.h"

/* Writes "sm_80 sm_90a compute_90": machine code, then PTX, each in rising order. The text is
 * empty if the module has no fat binary. */
void fatbin_architectures(const struct module *module, char *out, size_t size);
