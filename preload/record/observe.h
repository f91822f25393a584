/* All that is done for an `observed` function, beyond writing its call to the stream. At both
 * moments the call is its thread's innermost open one. */
#pragma once

#include "preload/call/call.h"

void observe_entry(struct call *call);
void observe_return(struct call *call); /* its code, flags and end_time are set */
