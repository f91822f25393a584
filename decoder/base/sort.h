/* Sorting, for arrays that may be empty and NULL. */
#pragma once

#include <stdlib.h>

/* Negative, zero or positive, as a comparison function returns. */
#define COMPARE(one, other) (((one) > (other)) - ((one) < (other)))

#define SORT(array, count, compare)                                                                \
    ((count) > 1 ? qsort((array), (count), sizeof *(array), (compare)) : (void)0)

/* Sorts the numbers, removes repeats, and returns how many are left. */
size_t sort_unique(int *numbers, size_t count);
