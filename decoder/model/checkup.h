/* What `doctor` found on one host. */
#pragma once

#include "decoder/model/verdict.h"

enum checkup_result {
    CHECKUP_OK,
    CHECKUP_WARNING,
    CHECKUP_UNKNOWN, /* could not check: the summary says why */
    CHECKUP_RESULTS,
};

struct checkup_line {
    const char *heading; /* of its rule's family */
    enum checkup_result result;
    struct finding finding;
};

struct checkup {
    struct arena arena;
    const struct process *host;
    LIST(struct checkup_line) lines;
    size_t counts[CHECKUP_RESULTS];
};
