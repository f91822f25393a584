/* Who held a process's device memory when an allocation failed. */
#pragma once

#include "decoder/model/process.h"

struct library_holding {
    const char *library;
    uint64_t bytes;
    const struct memory_holder *largest; /* of its sites */
    uint64_t largest_bytes;
};

struct holdings {
    LIST(struct library_holding) libraries; /* largest first */
    uint64_t total;
};

void holders_find(struct arena *arena, const struct process *process, struct holdings *holdings);
