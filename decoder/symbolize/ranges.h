/* Finds which of many address ranges holds an address. Start from {0}. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t value;
    uint32_t weight; /* of ranges with the same start, the heaviest is found */
};

struct ranges {
    struct range *items;
    size_t count;
};

void ranges_add(struct ranges *ranges, struct range range); /* empty ones are left out */
void ranges_sort(struct ranges *ranges);                    /* once, after the last is added */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address); /* or NULL */
void ranges_free(struct ranges *ranges);
