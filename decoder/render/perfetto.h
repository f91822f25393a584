/* Trace-event JSON, which Perfetto and chrome://tracing open: a track for each rank and thread. */
#pragma once

#include <stdio.h>

#include "decoder/base/map.h"
#include "decoder/base/text.h"
#include "decoder/model/process.h"

struct perfetto {
    FILE *out;
    int64_t origin_ns;
    struct map tracks; /* by the process's address; pids repeat from pod to pod */
    struct arena arena;
    struct text event;
};

void perfetto_begin(struct perfetto *perfetto, FILE *out, const struct job *job);
/* Each thread's calls must come in the order in which they began. */
void perfetto_add_call(struct perfetto *perfetto, const struct process *process,
                       const struct call *call, uint64_t lost_before);
void perfetto_end(struct perfetto *perfetto);
