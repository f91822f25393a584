/* Writes a call's arguments as the trace holds them. */
#pragma once

#include "include/varint.h"
#include "preload/call/call.h"

uint8_t *values_put_any(const struct call *call, const struct value_plan *value, uint8_t *out);

HOT_INLINE uint8_t *values_put(const struct call *call, const struct value_plan *value,
                               size_t count, uint8_t *out)
{
    for (; count; count--, value++) {
        if (likely(value->method == VALUE_IN_FRAME)) {
            out = varint_put(out, call_word(call, value->word + value->offset) & value->mask);
            continue;
        }
        /* Most others are an int among the caller's variables. */
        uint32_t number;
        uintptr_t address = call_word(call, value->word) + value->offset;
        if (value->method == VALUE_POINTED_TO && value->size == sizeof number &&
            call_stack_holds(call, address, sizeof number)) {
            memcpy(&number, (const void *)address, sizeof number);
            out = varint_put(out, number);
        } else {
            out = values_put_any(call, value, out);
        }
    }
    return out;
}

HOT_INLINE uint8_t *values_put_inputs(const struct call *call, uint8_t *out)
{
    return values_put(call, call->function->values, call->function->input_count, out);
}

HOT_INLINE uint8_t *values_put_outputs(const struct call *call, uint8_t *out)
{
    const struct function *function = call->function;
    return values_put(call, function->values + function->input_count, function->output_count, out);
}
