/* Recognises a library's error in free text, by its name or by the library's own words for it. */
#pragma once

#include "decoder/read/log/voice.h"

/* The GPU error that an application's line reports, if any. Names are copied into `name`. */
enum {
    CLUE_NAME_SIZE = 80
};
struct clue clue_in_line(const char *text, bool raised, char name[CLUE_NAME_SIZE]);

/* The code whose words come first in `text`, or CODE_UNKNOWN. They must stand after a
 * colon, a quote or the like: "invalid argument" is also plain English. */
int64_t clue_code_in(enum api_library library, const char *text);

/* The library that a function belongs to, going by its name. Any other is a system call. */
enum api_library clue_library_of(const char *function);

/* Whether it is a GPU error with no code of CUDA's or HIP's, such as cuBLAS's. */
bool clue_is_uncoded(const struct clue *clue);

bool clue_speaks_of_gpus(const char *text);
