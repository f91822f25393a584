/* Small phrases for findings. Results are in the arena. */
#pragma once

#include "decoder/model/process.h"

struct words {
    LIST(const char *) list;
};

const char *words_join(struct arena *arena, const struct words *words, const char *separator);
const char *words_and(struct arena *arena, const struct words *words); /* "a, b and c" */

/* Whether `name` fits one of the patterns, which have * and stand between spaces. */
bool words_match(const char *patterns, const char *name);
/* Whether `text`, which may be NULL, holds one of the phrases between bars, in any case. */
bool words_mention(const char *text, const char *phrases);

const char *words_kernel(struct arena *arena, const char *name);
const char *words_bytes(struct arena *arena, uint64_t bytes);                   /* "1.5 GiB" */
const char *words_duration(struct arena *arena, int64_t ns);                    /* "9 min" */
const char *words_count(struct arena *arena, uint64_t count, const char *noun); /* "2 calls" */
/* "rank 3" or "ranks 0-2,5", from sorted ranks; a long list is cut short. */
const char *words_ranks(struct arena *arena, const int *ranks, size_t count);
const char *words_process(struct arena *arena, const struct process *); /* its ranks, or its pid */
const char *words_code(struct arena *arena,
                       const struct call *); /* "cudaErrorNotSupported (801)" */
/* "cudaMalloc at train.c:12", or by the user's Python line where there is one. */
const char *words_call(struct arena *arena, const struct call *call);
/* The innermost frame outside installed packages, and it as "forward, model.py:88". Both are NULL
 * for no stack. */
const struct frame *words_users_frame(const struct stack *python);
const char *words_python(struct arena *arena, const struct stack *python);
