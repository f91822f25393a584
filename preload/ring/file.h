/* The mapped trace file. No descriptor stays open: the job may close or reuse any of them. */
#pragma once

#include "include/format.h"
#include "preload/base/system.h"

/* NULL while no trace is open. */
extern struct trace_header *file_header;

/* Creates and maps `name` in `folder`, or with a NULL folder in memory alone. Sets errno. */
bool file_create(const char *folder, const char *name, uint64_t max_size);
const char *file_path(void); /* "" if in memory */
void file_remove(void);      /* the mapping stays */

uint32_t file_chunk_limit(void); /* the most chunks that it may ever have */
struct trace_chunk *file_chunk(uint32_t index);
uint8_t *file_directory(void);

/* The bytes after a chunk's header, and how many there are. */
static inline uint8_t *file_chunk_data(struct trace_chunk *chunk)
{
    return (uint8_t *)(chunk + 1);
}
size_t file_chunk_room(void);

/* Makes sure that the disk has given the first `count` chunks their space. Thread-safe. */
bool file_reserve(uint32_t count);

/* Notes that the process is alive, and refines the clock's rate. Safe in a signal handler. */
void file_heartbeat(void);
uint64_t file_ticks_to_ns(uint64_t ticks); /* of a duration */
void file_set_flag(enum trace_header_flag flag);

/* In a forked child: lets go of the parent's file, and remembers whose child this is. */
void file_disown(void);
