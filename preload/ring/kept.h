/* Records that outlive the ring. Thread-safe, under one lock. All do nothing while no trace is
 * open. */
#pragma once

#include "include/format.h"
#include "preload/base/system.h"

enum kept_room {
    KEPT_ORDINARY,
    KEPT_VITAL, /* may use the failures' reserve: a failure, or what one refers to */
};

/*
 * Returns a zeroed record of at least `size` bytes with its kind and size set, or NULL (counted)
 * if there is no room. Fill it and call kept_end: the lock is held between the two. The record
 * never moves, so it may be updated in place later.
 */
void *kept_begin(unsigned kind, size_t size, enum kept_room room);
void kept_end(void);

/* Makes sure of the reserve's first chunk while the disk still has room for it. */
void kept_open(void);
