#include "decoder/base/sort.h"

static int compare_ints(const void *one, const void *other)
{
    return COMPARE(*(const int *)one, *(const int *)other);
}

size_t sort_unique(int *numbers, size_t count)
{
    SORT(numbers, count, compare_ints);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || numbers[kept - 1] != numbers[i])
            numbers[kept++] = numbers[i];
    return kept;
}
