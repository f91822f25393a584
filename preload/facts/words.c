#include "preload/facts/words.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "preload/base/hash.h"
#include "preload/base/symbols.h"

enum {
    NCCL_BUFFER_SIZE = 1024
};
/* The log holds at most 25,600 bytes. Drivers 575 and 595 write past a buffer that is too small. */
enum {
    DRIVER_LOG_SIZE = 64 << 10
};

const char *words_nccl_buffer(const struct module *nccl)
{
    const char *(*get_last_error)(void *) = symbols_find_in(nccl, "ncclGetLastError");
    uintptr_t buffer = get_last_error ? (uintptr_t)get_last_error(NULL) : 0;
    /* Only a static buffer is sure to last. */
    return buffer >= nccl->start && buffer < nccl->end ? (const char *)buffer : NULL;
}

uint64_t words_nccl_mark(const char *buffer)
{
    return buffer ? hash_bytes(buffer, strnlen(buffer, NCCL_BUFFER_SIZE)) : 0;
}

size_t words_from_nccl(const char *buffer, uint64_t mark, char *out, size_t size)
{
    if (!buffer || words_nccl_mark(buffer) == mark)
        return 0;
    size_t length = strnlen(buffer, MIN(size, NCCL_BUFFER_SIZE));
    while (length && buffer[length - 1] == '\n')
        length--;
    memcpy(out, buffer, length);
    return length;
}

/* A line reads "[time][thread][CUDA][E] text". Returns the text, or NULL for another thread's. */
static const char *own_text(const char *line)
{
    const char *thread = line[0] == '[' ? strstr(line, "][") : NULL;
    const char *text = thread ? strstr(thread, "] ") : NULL;
    if (!text)
        return line;
    char *end;
    unsigned long long id = strtoull(thread + 2, &end, 10);
    bool foreign = *end == ']' && id != (uintptr_t)pthread_self() && id != (unsigned)system_tid();
    return foreign ? NULL : text + 2;
}

/* The reasons for a failure come first, and then the line that says what is returned. */
static size_t last_failure(char *log, unsigned long code, char *out, size_t size)
{
    static const char verdict[] = "Returning ";
    size_t used = 0;
    const char *returned = NULL;
    char *rest;
    for (char *line = strtok_r(log, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *text = own_text(line);
        if (!text)
            continue;
        if (returned)
            used = 0;
        if (used && used < size)
            out[used++] = '\n';
        size_t length = strnlen(text, size - used);
        memcpy(out + used, text, length);
        used += length;
        returned =
            strncmp(text, verdict, sizeof verdict - 1) == 0 ? text + sizeof verdict - 1 : NULL;
    }
    return !returned || strtoul(returned, NULL, 10) == code ? used : 0;
}

size_t words_from_driver(const struct module *driver, unsigned long code, char *out, size_t size)
{
    static __thread unsigned position __attribute__((tls_model("initial-exec")));
    int (*dump)(unsigned *, char *, size_t *, unsigned) =
        symbols_find_in(driver, "cuLogsDumpToMemory");
    char *log = dump ? system_pages(DRIVER_LOG_SIZE) : NULL;
    if (!log)
        return 0;
    size_t length = DRIVER_LOG_SIZE - 1;
    size_t used = dump(&position, log, &length, 0) == 0 ? last_failure(log, code, out, size) : 0;
    system_free_pages(log, DRIVER_LOG_SIZE);
    return used;
}
