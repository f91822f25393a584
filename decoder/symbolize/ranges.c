#include "decoder/symbolize/ranges.h"

#include "decoder/base/memory.h"
#include "decoder/base/sort.h"

enum {
    MOST_NESTED = 16 /* how many ranges may start inside one and not hide the rest of it */
};

void ranges_add(struct ranges *ranges, struct range range)
{
    /* The linker leaves the code that it discards at address 0. */
    if (range.start && range.start < range.end)
        *APPEND(ranges->items, ranges->count) = range;
}

static int compare_ranges(const void *one, const void *other)
{
    const struct range *a = one;
    const struct range *b = other;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->weight != b->weight ? COMPARE(a->weight, b->weight) : COMPARE(b->value, a->value);
}

void ranges_sort(struct ranges *ranges)
{
    SORT(ranges->items, ranges->count, compare_ranges);
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= low && back <= MOST_NESTED; back++)
        if (address < ranges->items[low - back].end)
            return &ranges->items[low - back];
    return NULL;
}

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){0};
}
