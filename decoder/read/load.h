/* From paths to a job: finds the files, reads them in parallel, and picks a run. */
#pragma once

#include "decoder/read/trace/pool.h"

struct load_request {
    char *const *paths; /* none means the default folder */
    size_t path_count;
    int64_t since_ns; /* leaves out the traces that began earlier */
    bool if_any;      /* looks for traces alone, and says nothing if there are none */
    uint64_t run;     /* 1 is the newest; 0 takes the processes of every run */
    bool for_verdict; /* also read logs and `doctor`'s output, and histories */
};

/* It must not move. */
struct load {
    struct job job;
    struct pool pool;
};

/* Files that cannot be read are reported on stderr and skipped. False, after a line that says why,
 * if nothing could be read. Either way, end with load_free, which also takes a zeroed one. */
bool load_job(struct load *load, const struct load_request *request);
void load_free(struct load *load);
