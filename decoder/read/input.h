/* One file to read, and the readers of the files that are not traces. */
#pragma once

#include "decoder/model/process.h"

struct input {
    const char *path; /* for messages: "standard input" for `-` */
    int fd;           /* a regular file, even if a pipe was named; use pread, and leave it open */
    uint64_t size;
    /* A log may come straight from a pipe, in place of a file. These bytes were taken from it. */
    const void *peeked;
    size_t peeked_size;
    bool named; /* by the user, rather than found in a folder that holds no traces */
};

enum input_result {
    INPUT_OTHER_KIND, /* nothing was printed or added, and the next reader is tried */
    INPUT_READ,
    INPUT_REFUSED, /* it is of this kind and cannot be used; one line has said why */
};

/* Adds what the file shows to `job`, which holds what the earlier such files gave. The readers are
 * listed in input.c, and are called from one thread. */
typedef enum input_result input_reader(const struct input *input, struct job *job);

/* Offers the file to each reader in turn. */
enum input_result input_read(const struct input *input, struct job *job);
