#include "decoder/read/log/survival.h"

/* A destructor can only print its error. Faults of kernels are left out: they began earlier. */
bool survival_is_teardown(const struct event *error)
{
    /* An invalid value, context or handle; a driver that has shut down; a destroyed context. */
    static const int codes[] = {1, 201, 400, 4, 709};
    static const char *const destructors[] = {
        "::~", "::deallocate::", "cudaDriverHelpers.cpp::operator()", "in destructor", NULL};
    if (error->raised || !match_any(error->message, destructors) ||
        error->clue.library == API_NCCL || error->clue.library == API_VERBS)
        return false;
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (error->clue.code == codes[i])
            return true;
    return false;
}

bool survival_is_shown(const struct voice *voice, const struct event *error)
{
    /* XLA and TensorFlow log each allocation that fails, and then try a smaller one. */
    bool retried = !error->raised && error->clue.code == CODE_OUT_OF_MEMORY &&
                   error->clue.library == API_DRIVER && strstr(error->message, "ailed to alloc");
    return retried || error->outlived || (!error->raised && voice->init_completed > error->last);
}

/* cuBLAS and cuDNN fail for any error beneath them, so one that has a code says more. */
bool survival_has_coded_error(const struct voice *voice)
{
    for (size_t i = 0; i < voice->events.count; i++) {
        const struct event *event = voice->events.items[i];
        enum api_library library = event->clue.library;
        if ((library == API_DRIVER || library == API_RUNTIME || library == API_HIP) &&
            event->clue.code != CODE_UNKNOWN && !survival_is_shown(voice, event) &&
            !survival_is_teardown(event))
            return true;
    }
    return false;
}
