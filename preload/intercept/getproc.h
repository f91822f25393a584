/* Door 3: cuGetProcAddress and its kin. */
#pragma once

#include "preload/call/call.h"

/* After such a call has returned: puts a stub in place of the address that it gave. */
void getproc_wrap_result(const struct call *call);
