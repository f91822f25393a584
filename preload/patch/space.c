#include "preload/patch/space.h"

#include <sys/mman.h>

/* Libraries are often aligned to this, which leaves a gap just below it. */
enum {
    STEP = 2 << 20,
    PAGE_MAX = 64 << 10
};

/* The kernel takes the address as a wish, and never maps over anything. */
static void *map_at(uintptr_t wish, size_t size)
{
    void *memory =
        mmap((void *)wish, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *space_map(size_t size)
{
    return map_at(0, size);
}

void *space_map_near(uintptr_t start, uintptr_t end, size_t reach, size_t size)
{
    size_t whole = size + PAGE_MAX - size % PAGE_MAX;
    /* Downwards only: above the libraries lies the room that the main stack grows into. */
    for (uintptr_t top = start - start % STEP; top > STEP && end - top + whole < reach;
         top -= STEP) {
        void *memory = map_at(top - whole, size);
        uintptr_t address = (uintptr_t)memory;
        if (!memory || (address < start ? end - address : address + size - start) < reach)
            return memory;
        munmap(memory, size);
    }
    return space_map(size);
}
