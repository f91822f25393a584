/* The LIBTRACE_* variables. A bad value gets one warning and the default. */
#pragma once

#include <limits.h>

#include "include/format.h"
#include "preload/base/system.h"

#define CONFIG_MAX_INJECTIONS 16

struct config_injection {
    char function[96];
    int32_t code;
    uint64_t from_use; /* counting from 1 */
};

struct config {
    char folder[PATH_MAX]; /* absolute */
    bool folder_is_default;
    uint64_t size, folder_size, stall_ns;
    bool disabled;
    unsigned shut_doors; /* bits by enum trace_door */
    struct config_injection injections[CONFIG_MAX_INJECTIONS];
    size_t injection_count;
};

/* Reads the variables on first use, which must be on account of a GPU function. Thread-safe. */
const struct config *config(void);

bool config_door_is_open(enum trace_door door);
const char *config_door_name(enum trace_door door);
