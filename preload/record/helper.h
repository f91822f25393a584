/* The shim's thread: it compresses, beats the heartbeat and watches for stalls. */
#pragma once

#include "preload/base/system.h"

/* Rises with each heartbeat. A thread that sees a change reads the clock for its getters. */
extern HIDDEN uint32_t helper_beats;

void helper_start(void);

/* Does its most needed work on a job's thread, if it could not be started. */
void helper_stand_in(void);
