#include "preload/call/call.h"

#include "preload/base/hash.h"
#include "preload/base/memory.h"

const void *call_value_place(const struct call *call, const struct value_plan *value)
{
    if (value->source == API_FROM_ARGUMENT)
        return (const void *)((uintptr_t)call + value->word);
    uintptr_t pointer = call_word(call, value->word);
    const void *place = (const void *)(pointer + value->offset);
    if (call_stack_holds(call, (uintptr_t)place, value->size))
        return place;
    return pointer && memory_is_readable(place, value->size) ? place : NULL;
}

bool call_value(const struct call *call, const struct value_plan *value, uint64_t *number)
{
    const void *place = call_value_place(call, value);
    if (!place)
        return false;
    *number = 0;
    if (value->kind == API_KIND_DIGEST)
        *number = hash_bytes(place, value->size);
    else
        memcpy(number, place, MIN(value->size, sizeof *number));
    return true;
}

const struct value_plan *call_find_role(const struct call *call, enum api_role role)
{
    const struct function *function = call->function;
    for (size_t i = 0; i < (size_t)function->input_count + function->output_count; i++)
        if (function->values[i].role == role)
            return &function->values[i];
    return NULL;
}

uint64_t call_role(const struct call *call, enum api_role role, uint64_t otherwise)
{
    const struct value_plan *value = call_find_role(call, role);
    uint64_t number;
    return value && call_value(call, value, &number) ? number : otherwise;
}
