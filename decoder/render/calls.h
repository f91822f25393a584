/* The lines of `tracedump calls`. Each ends with a newline. */
#pragma once

#include "decoder/model/process.h"
#include "decoder/render/page.h"

struct calls_format {
    struct page page;
    bool json;
    bool stacks;

    /* What the last line began with: most lines begin as the one before did. */
    int64_t second;
    char clock[sizeof "00:00:00."];
    const struct process *process;
    uint32_t tid;
    struct text who;
};

/* `lost` calls of its thread are missing just before it: JSON has a key for that. */
void render_calls_line(struct text *text, struct calls_format *format,
                       const struct process *process, const struct call *call, uint64_t lost);

/* Text only. `next` is the call that follows the gap, or NULL if its place is not known. */
void render_calls_gap(struct text *text, struct calls_format *format, const struct process *process,
                      const struct call *next, uint64_t lost);

void render_calls_end(struct calls_format *format);
