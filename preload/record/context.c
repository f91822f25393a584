#include "preload/record/context.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

uint32_t context_python_stack(struct thread *thread, enum kept_room room)
{
    return 0;
}
uint32_t context_kernel(const struct call *call, uint64_t handle)
{
    return 0;
}
void context_before_call(const struct call *call)
{
}
void context_after_call(const struct call *call)
{
}
void context_register_kernel(const struct call *call)
{
}
void context_trace_opened(void)
{
}
void context_new_site(const struct call *call)
{
}
void context_new_failure(const struct call *call, bool looks_fatal)
{
}
size_t context_failure_words(const struct call *call, bool first, char *words, size_t size)
{
    return 0;
}
void context_exiting(void)
{
}
void context_helper_started(void)
{
}
