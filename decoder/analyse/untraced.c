/* A runtime that is linked statically, and not hooked, shows only as the driver calls it makes. */
#include "decoder/analyse/calls.h"
#include "decoder/analyse/stages.h"
#include "decoder/base/text.h"
#include "decoder/model/names.h"

/* The runtime's entry point is at most this far above its call into the driver. */
enum {
    RUNTIME_DEPTH_MAX = 16
};

static bool find_entry_point(const struct stack *stack, size_t *index)
{
    bool found = false;
    for (size_t i = 0; i + 1 < stack->frames.count && i < RUNTIME_DEPTH_MAX; i++) {
        const char *name = stack->frames.items[i].function;
        if (name && text_starts_with(name, "cuda") && names_is_function(name)) {
            *index = i;
            found = true;
        }
    }
    return found;
}

void untraced_name_runtime_call(struct arena *arena, struct incident *incident)
{
    const struct call *driver = incident->call;
    const struct stack *stack = driver->site->stack;
    size_t enclosing = driver->enclosing.count;
    size_t entry = 0;
    if (call_library(driver) != API_DRIVER || !stack ||
        (enclosing && driver->enclosing.items[enclosing - 1]->function->library == API_RUNTIME) ||
        !find_entry_point(stack, &entry))
        return;

    struct function *function = ARENA_NEW(arena, struct function);
    function->symbol = stack->frames.items[entry].function;
    function->name = names_source_spelling(arena, function->symbol);
    function->library = API_RUNTIME;
    function->result = API_RESULT_STATUS;

    struct stack *above = ARENA_NEW(arena, struct stack);
    *above = *stack;
    above->frames.items += entry + 1;
    above->frames.count -= entry + 1;
    above->frames.capacity = above->frames.count;

    struct site *site = ARENA_NEW(arena, struct site);
    *site = (struct site){.function = function, .stack = above};

    /* The runtime gives the driver's codes under its own names. */
    struct call *call = ARENA_NEW(arena, struct call);
    *call = *driver;
    call->site = site;
    memset(&call->values, 0, sizeof call->values);

    LIST_ADD(arena, &incident->beneath);
    memmove(incident->beneath.items + 1, incident->beneath.items,
            (incident->beneath.count - 1) * sizeof *incident->beneath.items);
    incident->beneath.items[0] = driver;
    incident->call = call;
    incident->named_from_stack = true;
}
