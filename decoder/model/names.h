/* The names of the APIs' codes, enums and flags, from the generated tables. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "decoder/base/arena.h"
#include "include/api.h"

/* Each returns NULL for what the tables do not hold. Codes of API_VERBS are errno values. */
const char *names_code(enum api_library library, int64_t code);      /* "cudaErrorNotSupported" */
const char *names_code_text(enum api_library library, int64_t code); /* "operation not supported" */
const char *names_enum(const char *type, int64_t number);

/* "A|B", with unknown bits in hex. */
const char *names_flags(struct arena *arena, const char *type, uint64_t bits);

/* The code that has this name or this text. */
bool names_find_code(enum api_library library, const char *name_or_text, int64_t *code);

/* Whether this is a symbol in the tables, or the source spelling of one. */
bool names_is_function(const char *name);

/* A symbol as source code spells it: cuMemcpyDtoH_v2_ptds is cuMemcpyDtoH. */
const char *names_source_spelling(struct arena *arena, const char *symbol);
