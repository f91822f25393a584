/*
 * Reads a job's text logs into the model that traces fill. One thread at a time.
 *
 * What a log can say of a process (ORIGIN_LOG):
 * - Each failure has the library's words as its `message`, and a stack of file and line where NCCL
 *   printed one. It has no arguments, and its time only keeps the order of the lines.
 * - A failure that reached the application through NCCL is followed by a failure of that NCCL
 *   call, as in a trace. One that the process outlived has `next_success_ns` set.
 * - A failed system call has the library API_VERBS, whose codes are errno values.
 * - `ending` is ENDING_EXITED or ENDING_SIGNALLED after an exception or a launcher's report,
 *   ENDING_ALIVE if the process was well at its last line, and otherwise ENDING_UNKNOWN.
 */
#pragma once

#include "decoder/model/process.h"

struct log_reader;

struct log_reader *log_reader_new(void);

/* Reads one log, plain or compressed, to its end. `start` holds any bytes that the caller has
 * already taken from `fd`. Give one reader all of a job's logs: a process's lines may be spread
 * over several. Returns NULL, or why nothing could be read; that text lives as long as `reader`. */
const char *log_reader_add(struct log_reader *reader, const char *path, int fd, const void *start,
                           size_t start_size);

/* Call once, after the last log. Adds the logs' processes to `job`, whose list grows in `arena`.
 * A process that `job` already holds from a trace is not added again: it gains the facts that only
 * the log has. The new processes belong to the reader. */
void log_reader_finish(struct log_reader *reader, struct arena *arena, struct job *job);

/* Lines for the verdict, after log_reader_finish: what the logs lack, what is a guess, and what a
 * trace would add. NULL past the last. */
const char *log_reader_note(const struct log_reader *reader, size_t index);

void log_reader_free(struct log_reader *reader);
