/* Zeroed, writable memory for munmap to free, or NULL. Private to preload/patch/. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void *space_map(size_t size);

/* If there is room, less than `reach` away from every address between `start` and `end`. */
void *space_map_near(uintptr_t start, uintptr_t end, size_t reach, size_t size);
