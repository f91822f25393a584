/* From what is known of a job to the answer. No I/O. */
#pragma once

#include "decoder/model/verdict.h"

/* Fills a zeroed verdict (notes already in it are kept), which then points into the job. Stacks
 * must be symbolized first. Free it with arena_free(&verdict->arena). */
void diagnose_job(const struct job *job, struct verdict *verdict);
