/* A loaded ELF module as it lies in memory. The module must stay loaded while it is read. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct image {
    uintptr_t bias; /* added to the file's addresses */
    const Elf64_Phdr *segments;
    size_t segment_count;
};

struct image_function {
    uint8_t *code;
    size_t size;
};

/* How many bytes from `address` on lie in one segment that has all the PF_ `flags`. */
size_t image_room(const struct image *image, uintptr_t address, unsigned flags);

/* The functions that have unwind information, in the order of their addresses. */
struct image_functions {
    const struct image *image;
    uintptr_t header;
    size_t count;
};
struct image_functions image_functions(const struct image *image);
bool image_function(const struct image_functions *functions, size_t index,
                    struct image_function *function);
