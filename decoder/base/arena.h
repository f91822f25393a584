/*
 * Memory that is freed all at once. A zeroed arena is empty and ready. One thread at a time.
 * Running out of memory ends the program with a message, so nothing here returns NULL.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

struct arena {
    struct arena_block *newest;
};

void *arena_alloc(struct arena *arena, size_t size);                   /* zeroed */
void *arena_copy(struct arena *arena, const void *bytes, size_t size); /* with a NUL after it */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* A growing array in an arena. Zeroed, it is empty. Growth moves the items. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Appends a zeroed item and returns its address: `*LIST_ADD(arena, &list) = item`. */
#define LIST_ADD(arena, list)                                                                      \
    ((list)->items = arena_make_room(arena, (list)->items, (list)->count, &(list)->capacity,       \
                                     sizeof *(list)->items),                                       \
     &(list)->items[(list)->count++])

/* Gives an empty list room for exactly `wanted` items. */
#define LIST_RESERVE(arena, list, wanted)                                                          \
    ((list)->capacity = (wanted),                                                                  \
     (list)->items = arena_alloc(arena, (list)->capacity * sizeof *(list)->items))

/* Moves a list whose items are elsewhere into the arena. */
#define LIST_KEEP(arena, list)                                                                     \
    ((list)->capacity = (list)->count,                                                             \
     (list)->items = (list)->count                                                                 \
                         ? arena_copy(arena, (list)->items, (list)->count * sizeof *(list)->items) \
                         : NULL)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

void *arena_make_room(struct arena *arena, void *items, size_t count, size_t *capacity,
                      size_t item_size);
