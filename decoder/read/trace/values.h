/* A call's arguments and result, from the bytes that hold them. */
#pragma once

#include "decoder/read/trace/catalog.h"

/* Room for one call's values, so that reading a call allocates nothing. */
struct value_space {
    struct value values[API_VALUE_LIMIT];
    char strings[API_VALUE_LIMIT][API_STRING_LIMIT + 1];
};

/* Where the function's inputs or outputs end, or NULL if they run past `end`. */
const uint8_t *values_skip(const struct function *function, bool outputs, const uint8_t *in,
                           const uint8_t *end);

/* Appends to the call's values, which are kept in `space`: at most once with inputs, and then once
 * with outputs. Values that are absent or cut off are left out. */
void values_read(struct catalog *catalog, struct call *call, bool outputs, const uint8_t *in,
                 const uint8_t *end, struct value_space *space);

/* Sets the call's state and code from enum trace_call_flag and the stored code. */
void values_set_result(struct call *call, uint64_t flags, uint64_t code);

/* Moves a call's values, and its enclosing sites, into the arena. */
void values_keep(struct arena *arena, struct call *call);

/* Reads a call that was copied out of the ring's reach, with `room` bytes of data after it, into
 * the process's arena. False if its site is unknown. */
bool values_read_copy(struct catalog *catalog, const struct trace_call *stored, size_t room,
                      struct call *call);
