/* What the fuzzers share. To add one, write NAME_fuzz.c here, and its seeds in
 * tests/e2e/test_fuzz.py. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HARNESS_FILES = 3
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Empties one of the files that the harness keeps in memory, and gives its path. */
char *harness_new_file(size_t file);
void harness_write(size_t file, uint64_t offset, const void *bytes, size_t size);

/* Reads the files as `tracedump` would, and prints the verdict and the calls in every form, to
 * nowhere. It symbolizes nothing: the paths in a mutated trace could name any file. */
void harness_decode(char *const *paths, size_t count);
