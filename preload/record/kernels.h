/* Kernels in the trace. A name is stored when the kernel is first used. Thread-safe. */
#pragma once

#include "preload/base/modules.h"
#include "preload/call/call.h"

/* The id of a handle among a call's values, or 0. The calling thread is busy. */
uint32_t kernels_id(const struct call *call, const void *handle);

/* Before an API_ACTION_REGISTER_KERNEL; there may be no trace, and no thread. */
void kernels_note_registration(const struct call *call);

/* After a successful API_ACTION_NAME_KERNEL. */
void kernels_note_name(const struct call *call);

/* The module that holds the kernel of this call, or NULL. */
const struct module *kernels_module(const struct call *call);
