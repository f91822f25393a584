/* The heap. Running out of it ends the program with one line, so nothing here returns NULL. */
#pragma once

#include <stddef.h>

void *memory_zeroed(size_t count, size_t size);
void *memory_resize(void *block, size_t count, size_t size);
char *memory_copy_text(const char *text);
_Noreturn void memory_exhausted(void);

/* Makes room for element `count` of an array that has only ever grown through here, from NULL, one
 * element at a time. The new element is zeroed. */
void *memory_grow(void *array, size_t count, size_t size);

/* Adds a zeroed element to a heap array and gives its address, which the next append may move. */
#define APPEND(array, count)                                                                       \
    ((array) = memory_grow((array), (count), sizeof *(array)), &(array)[(count)++])
