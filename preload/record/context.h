/* What is learnt around a call rather than from it. The calling thread is busy throughout. */
#pragma once

#include "preload/base/modules.h"
#include "preload/call/call.h"
#include "preload/ring/kept.h"

/* On the job's own stack, so they must be small and quick. */
uint32_t context_python_stack(struct thread *thread, enum kept_room room);

void context_before_call(const struct call *call); /* for observed functions */
void context_after_call(const struct call *call);
void context_register_kernel(const struct call *call); /* there may be no trace, and no thread */

/* On the side stack. */
void context_trace_opened(void);
void context_new_site(const struct call *call); /* before the call, whose target is set */
void context_new_failure(const struct call *call, bool looks_fatal);
size_t context_failure_words(const struct call *call, bool first, char *words, size_t size);
void context_exiting(void);

/* On the helper thread. */
void context_helper_started(void);
void context_stalled(void);
