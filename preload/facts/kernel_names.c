#include "preload/facts/kernel_names.h"

#include <string.h>

#include "preload/base/hash.h"
#include "preload/base/ids.h"
#include "preload/base/memory.h"

enum {
    NAMINGS_MAX = 1 << 20,
    COPIES_SIZE = 64 << 20,
    DERIVATIONS_MAX = 4
};

/* A log, in which a later naming of a handle replaces an earlier one. Numbers start at 1. */
static struct naming {
    const void *handle; /* written last */
    const char *text;
    const void *source;
    uint32_t source_number; /* tells a source whose handle has been reused */
    bool copied;
} * namings;
static uint64_t naming_count;
static char *copies;
static uint64_t copies_used;

/* From a handle to its number. Registrations are left out, to keep them cheap. */
static struct ids numbers;

static uint64_t key_of(const void *handle)
{
    return hash_mix(0, (uintptr_t)handle);
}

static uint32_t append(struct naming naming)
{
    struct naming *log = ids_pages_once((void **)&namings, NAMINGS_MAX * sizeof *namings);
    uint64_t number = log ? ADD(naming_count, 1) : NAMINGS_MAX;
    if (number >= NAMINGS_MAX)
        return 0;
    const void *handle = naming.handle;
    naming.handle = NULL;
    log[number] = naming;
    STORE(log[number].handle, handle);
    return (uint32_t)number;
}

/* With no room the handle gets the number of an empty naming, so that its old name is not kept. */
static void replace(struct naming naming)
{
    uint32_t number = append(naming);
    if (LOAD(namings))
        ids_put(&numbers, key_of(naming.handle), number ? number : NAMINGS_MAX);
}

static const struct naming *naming_at(uint32_t number)
{
    static const struct naming none;
    return number && number < NAMINGS_MAX ? &namings[number] : &none;
}

void kernel_names_register(const void *handle, const char *name)
{
    append((struct naming){.handle = handle, .text = name});
}

bool kernel_names_copy(const void *handle, const char *name)
{
    size_t length = memory_string_length(name, KERNEL_NAME_LIMIT);
    const char *known = naming_at(ids_get(&numbers, key_of(handle)))->text;
    if (known && length && strncmp(known, name, length) == 0 && !known[length])
        return false;
    char *room = length ? ids_pages_once((void **)&copies, COPIES_SIZE) : NULL;
    uint64_t end = ADD(copies_used, length + 1);
    char *copy = room && end <= COPIES_SIZE ? memcpy(room + end - length - 1, name, length) : NULL;
    replace((struct naming){.handle = handle, .text = copy, .copied = true});
    return true;
}

bool kernel_names_derive(const void *handle, const void *source)
{
    const struct naming *known = naming_at(ids_get(&numbers, key_of(handle)));
    uint32_t source_number = ids_get(&numbers, key_of(source));
    if (handle == source || (known->source == source && known->source_number == source_number))
        return false;
    /* The runtime may just have asked the driver for this handle by name. That serves where the
     * source has none, as in a stripped NCCL. */
    replace((struct naming){.handle = handle,
                            .text = known->copied ? known->text : NULL,
                            .source = source,
                            .source_number = source_number});
    return true;
}

static const struct naming *latest(const void *handle)
{
    uint32_t number = ids_get(&numbers, key_of(handle));
    if (number)
        return naming_at(number);
    for (number = MIN(LOAD(naming_count), NAMINGS_MAX - 1); number; number--)
        if (LOAD(namings[number].handle) == handle)
            break;
    return naming_at(number);
}

struct kernel_name kernel_names_find(const void *handle)
{
    struct kernel_name name = {.origin = handle};
    for (int step = 0; step < DERIVATIONS_MAX; step++) {
        const struct naming *naming = latest(name.origin);
        if (naming->text)
            name.text = naming->text;
        if (!naming->source)
            break;
        name.origin = naming->source;
    }
    return name;
}
