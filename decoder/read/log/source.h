/* A log's bytes as UTF-8, whatever its compression and encoding, in constant memory. */
#pragma once

#include <stddef.h>

struct source;

/* Reads a file from its start. For a pipe, `peeked` has the few bytes already taken from it. */
struct source *source_open(int fd, const void *peeked, size_t peeked_size);

/* Up to `size` bytes; 0 at the end. */
size_t source_read(struct source *source, char *buffer, size_t size);

/* Why the bytes ended early, or NULL. The text is static. */
const char *source_problem(const struct source *source);

void source_close(struct source *source);
