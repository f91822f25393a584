/* Source lines and inlined functions, from a file's DWARF. */
#pragma once

#include <libelf.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LINES_MOST_PLACES = 32
};

/* Any of the strings may be NULL. They live as long as the `lines`. */
struct source_place {
    const char *symbol; /* mangled, if the compiler recorded that */
    const char *file;
    unsigned line;
};

struct lines;

/* NULL if the file has no DWARF. Close it before the file. */
struct lines *lines_open(Elf *elf);
void lines_close(struct lines *lines);

/* The places that an address stands for, innermost first: all but the last were inlined. Returns
 * how many there are. */
size_t lines_find(struct lines *lines, uint64_t address,
                  struct source_place places[LINES_MOST_PLACES]);
