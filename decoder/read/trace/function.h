/* A trace describes each function that it holds, so it needs no tables to be read. */
#pragma once

#include "decoder/model/call.h"

/* From a struct trace_function without its struct trace_record. NULL if it is malformed. */
struct function *function_parse(struct arena *arena, const void *description, size_t size);
