/* An input is a few logs of one job, between the marks below. */
#include <string.h>

#include "tests/fuzz/harness.h"

#define NEXT_FILE "<file>"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *paths[HARNESS_FILES];
    size_t count = 0;
    const uint8_t *end = data + size;
    for (const uint8_t *start = data; start && count < HARNESS_FILES; count++) {
        const uint8_t *mark = memmem(start, end - start, NEXT_FILE, strlen(NEXT_FILE));
        paths[count] = harness_new_file(count);
        harness_write(count, 0, start, (mark ? mark : end) - start);
        start = mark ? mark + strlen(NEXT_FILE) : NULL;
    }
    harness_decode(paths, count);
    return 0;
}
