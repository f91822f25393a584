#include "decoder/model/call.h"

#include <string.h>

#include "decoder/base/sort.h"
#include "decoder/base/text.h"

const struct value *call_value(const struct call *call, const char *name)
{
    for (size_t i = 0; i < call->values.count; i++)
        if (strcmp(call->values.items[i].parameter->name, name) == 0)
            return &call->values.items[i];
    return NULL;
}

const struct value *call_role(const struct call *call, enum api_role role)
{
    for (size_t i = 0; i < call->values.count; i++)
        if (call->values.items[i].parameter->role == role)
            return &call->values.items[i];
    return NULL;
}

int call_compare_times(const void *one, const void *other)
{
    const struct call *a = one;
    const struct call *b = other;
    if (a->time_ns != b->time_ns)
        return COMPARE(a->time_ns, b->time_ns);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->ordinal, b->ordinal);
}

size_t call_reason_length(const struct call *call)
{
    if (!call->message || text_starts_with(call->message, "Returning "))
        return 0;
    const char *closing = strstr(call->message, "\nReturning ");
    return closing ? (size_t)(closing - call->message) : strlen(call->message);
}
