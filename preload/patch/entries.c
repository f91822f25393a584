#include <string.h>

#include "preload/patch/entries.h"
#include "preload/patch/machine.h"

/* The entry points lie side by side; code elsewhere that mentions a name does not. */
enum {
    NEIGHBOUR_DISTANCE = 8,
    NEIGHBOURS_NEEDED = 2
};

static const char prefix[] = "cuda";

struct search {
    const struct image *image;
    const char *name;
};

static void note_name(void *context, uintptr_t address, bool loaded)
{
    struct search *search = context;
    if (loaded) {
        if (image_room(search->image, address, PF_R) < sizeof address)
            return;
        memcpy(&address, (const void *)address, sizeof address);
    }
    const char *text = (const char *)address;
    size_t room = image_room(search->image, address, PF_R);
    if (room >= sizeof prefix && memcmp(text, prefix, sizeof prefix - 1) == 0 &&
        memchr(text, '\0', room < ENTRY_NAME_MAX ? room : ENTRY_NAME_MAX))
        search->name = text;
}

static bool has_neighbours(const struct entries *entries, size_t index)
{
    const struct entry *entry = &entries->list[index];
    return (index >= NEIGHBOURS_NEEDED &&
            entry->position - entry[-NEIGHBOURS_NEEDED].position <= NEIGHBOUR_DISTANCE) ||
           (index + NEIGHBOURS_NEEDED < entries->count &&
            entry[NEIGHBOURS_NEEDED].position - entry->position <= NEIGHBOUR_DISTANCE);
}

static void drop_strays(struct entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        if (!has_neighbours(entries, i))
            entries->list[i].function.code = NULL;
}

static void drop_namesakes(struct entries *entries)
{
    for (size_t i = 0; i < entries->count; i++) {
        struct entry *entry = &entries->list[i];
        if (!entry->function.code)
            continue;
        for (struct entry *other = entry + 1; other < entries->list + entries->count; other++) {
            if (other->function.code && strcmp(entry->name, other->name) == 0) {
                entries->ambiguous += entry->function.code != NULL;
                entry->function.code = NULL;
                other->function.code = NULL;
            }
        }
    }
}

static void close_gaps(struct entries *entries)
{
    size_t kept = 0;
    for (size_t i = 0; i < entries->count; i++)
        if (entries->list[i].function.code)
            entries->list[kept++] = entries->list[i];
    entries->count = kept;
}

void entries_find(const struct image *image, const struct patch_client *client,
                  struct entries *entries)
{
    struct image_functions functions = image_functions(image);
    for (size_t i = 0; i < functions.count && entries->count < ENTRIES_MAX; i++) {
        struct entry *entry = &entries->list[entries->count];
        struct search search = {.image = image};
        if (image_function(&functions, i, &entry->function))
            machine_references(&entry->function, note_name, &search);
        if (!search.name || !client->known(client->context, search.name))
            continue;
        memcpy(entry->name, search.name, strlen(search.name) + 1);
        entry->position = i;
        entries->count++;
    }
    drop_strays(entries);
    drop_namesakes(entries);
    close_gaps(entries);
}
