#include "decoder/analyse/suspects.h"

#include "decoder/analyse/calls.h"
#include "decoder/base/map.h"

const char *suspects_name(const struct call *launch)
{
    const struct value *kernel = call_role(launch, API_ROLE_KERNEL);
    return kernel && kernel->text && kernel->text[0] ? kernel->text : NULL;
}

static uint64_t number_of(const struct call *call, enum api_role role)
{
    const struct value *value = call_role(call, role);
    return value ? value->number : 0;
}

static bool is_launch(const struct call *call)
{
    return call_action(call) == API_ACTION_LAUNCH || call_action(call) == API_ACTION_GRAPH_LAUNCH;
}

/* The runtime's launch comes just before the driver's beneath it, on the same thread. */
static bool is_beneath_launch(const struct process *process, size_t index)
{
    const struct call *call = &process->history.items[index];
    while (call->depth > 0 && index-- > 0) {
        const struct call *earlier = &process->history.items[index];
        if (earlier->thread == call->thread && earlier->depth < call->depth)
            return is_launch(earlier);
    }
    return false;
}

void suspects_find(struct arena *arena, const struct process *process, const struct call *failed,
                   struct suspects *suspects)
{
    /* With several GPUs in use, a wait may have been for another one. */
    struct map devices = {0};
    for (size_t i = 0; i < process->milestones.count; i++) {
        if (call_action(&process->milestones.items[i]) == API_ACTION_SET_DEVICE)
            map_slot_number(&devices, number_of(&process->milestones.items[i], API_ROLE_DEVICE));
    }
    bool one_device = devices.count <= 1;
    map_free(&devices, NULL);

    struct map cleared = {0};
    struct map kernels = {0};
    for (size_t i = process->history.count; i-- > 0 && !suspects->complete;) {
        const struct call *call = &process->history.items[i];
        bool later = call->thread == failed->thread ? call->ordinal >= failed->ordinal
                                                    : call->time_ns > failed->time_ns;
        if (later || !call_succeeded(call))
            continue;
        uint64_t stream = number_of(call, API_ROLE_STREAM);
        if (call_action(call) == API_ACTION_AWAIT_DEVICE && one_device)
            suspects->complete = true;
        if (call_action(call) == API_ACTION_AWAIT_STREAM && (stream || one_device))
            *map_slot_number(&cleared, stream) = suspects;
        if (call->ordinal == 0 && call->thread == failed->thread && process->threads.count == 1)
            suspects->complete = true;
        if (!is_launch(call) || is_beneath_launch(process, i))
            continue;
        if (map_get_number(&cleared, stream))
            continue;
        void **seen = map_slot_number(&kernels, number_of(call, API_ROLE_KERNEL));
        if (!*seen)
            *LIST_ADD(arena, &suspects->launches) = call;
        *seen = suspects;
    }
    suspects->complete = suspects->complete || cleared.count > 0;
    map_free(&cleared, NULL);
    map_free(&kernels, NULL);
}
