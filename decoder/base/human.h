/* Quantities as people read them. Each is added to a text. */
#pragma once

#include "decoder/base/text.h"

/* "0-40,42-63", from ranks in ascending order; repeats are allowed. Past `max_ranges` (0: no
 * limit) it ends with ",… 17 more". Evenly spaced ranks print as "3,11,…,9995". */
void human_add_ranks(struct text *text, const int *ranks, size_t count, size_t max_ranges);

void human_add_size(struct text *text, uint64_t bytes);    /* "512 B", "1.5 GiB", "64 MiB" */
void human_add_duration(struct text *text, uint64_t ns);   /* "840 ns", "1.2 ms", "9 min" */
void human_add_time(struct text *text, int64_t epoch_ns);  /* "2026-03-01 14:02:11 UTC" */
void human_add_number(struct text *text, uint64_t number); /* "10,000" */

/* "1 rank", "10,000 ranks", "2 processes". */
void human_add_count(struct text *text, uint64_t count, const char *noun);

/* A kernel's name, cut short: with its template arguments it can fill a screen. */
void human_add_kernel(struct text *text, const char *name);
