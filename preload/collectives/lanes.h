/* The streams that carry operations: how far each has got, and whether the job waits for it. */
#pragma once

#include "include/collectives.h"
#include "preload/base/system.h"

#define LANE_COUNT 64 /* a set of them fits in a word */

/* A place in a lane. */
struct mark {
    uint64_t ticket : 56;
    uint64_t lane : 8;
};

/* These two need no lock. */
bool lanes_are_busy(void);
uint64_t lanes_last_ticket(void);

uint64_t lanes_new_ticket(void);

/* Adds work to a stream's lane. False if no lane can be had. */
bool lanes_launch(uint64_t stream, int device, uint64_t ticket, struct mark *mark);
uint32_t lanes_id(struct mark mark); /* in the trace */

bool lanes_is_unfinished(struct mark mark);
void lanes_finish(struct mark mark);

/* The end of each of the device's unfinished lanes. Returns how many. */
size_t lanes_of_device(int device, struct mark marks[LANE_COUNT]);

/* Who asks after work: a query that was told "not yet", or a call that blocks until unblocked. */
struct asker {
    const char *function;
    uint32_t site, python;
    bool blocks;
};
void lanes_ask(struct mark mark, const struct asker *asker);
void lanes_unblock(uint64_t set);

struct lane_wait {
    const struct trace_lane *lane; /* NULL if nothing is waited for */
    const char *function;
};

/* Dates what was asked since the last time, and returns the longest wait that it shows. */
struct lane_wait lanes_stamp_waits(uint64_t now);

/* An abort makes work look finished, so if the job was waiting, the lanes stay as they are. */
void lanes_freeze_if_waiting(uint64_t now);
