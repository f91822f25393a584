/*
 * What a stream or an event comes after. Recording an event copies its stream's frontier, and
 * waiting for one merges it in. Whatever does not fit is forgotten, which only means that less is
 * known to have finished.
 */
#pragma once

#include "preload/collectives/lanes.h"

#define FRONTIER_MARKS 6

struct frontier {
    uint32_t capture; /* the graph capture that it is part of, if that is still going on */
    uint32_t count;
    struct mark marks[FRONTIER_MARKS]; /* at most one for each lane */
};

/* NULL if it has none. Without the lock, the answer may only be compared with NULL. */
struct frontier *frontiers_find(uint64_t handle);
/* Makes an empty one if need be; NULL if there is no memory. */
struct frontier *frontiers_get(uint64_t handle);

void frontier_add(struct frontier *frontier, struct mark mark);

void frontiers_record(uint64_t event, uint64_t stream);
void frontiers_wait(uint64_t stream, uint64_t event);
