/* Most of a trace is padding, where mutations would be wasted. So an input is a few traces, each
 * as its chunks without their padding, between the marks below. */
#include <string.h>

#include "include/format.h"
#include "tests/fuzz/harness.h"

#define NEXT_FILE "<file>"
#define NEXT_CHUNK "<chunk>"

enum {
    MOST_CHUNKS = 64
};

struct bytes {
    const uint8_t *data; /* NULL once all have been taken */
    size_t size;
};

static struct bytes take_until(struct bytes *rest, const char *mark)
{
    struct bytes taken = *rest;
    const uint8_t *found = memmem(rest->data, rest->size, mark, strlen(mark));
    *rest = (struct bytes){0};
    if (found) {
        size_t used = (size_t)(found - taken.data) + strlen(mark);
        *rest = (struct bytes){taken.data + used, taken.size - used};
        taken.size = used - strlen(mark);
    }
    return taken;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *paths[HARNESS_FILES];
    size_t count = 0;
    for (struct bytes input = {data, size}; input.data && count < HARNESS_FILES; count++) {
        paths[count] = harness_new_file(count);
        struct bytes file = take_until(&input, NEXT_FILE);
        for (uint64_t index = 0; file.data && index < MOST_CHUNKS; index++) {
            struct bytes chunk = take_until(&file, NEXT_CHUNK);
            if (file.data)
                harness_write(count, (index + 1) * TRACE_MIN_CHUNK_SIZE - 1, "", 1);
            harness_write(count, index * TRACE_MIN_CHUNK_SIZE, chunk.data, chunk.size);
        }
    }
    harness_decode(paths, count);
    return 0;
}
