/* From the paths that the user gave to the files to read. */
#pragma once

#include "decoder/model/process.h"

struct found_file {
    const char *path;
    int open_fd;        /* a pipe or a copy of what it held, for the caller to close; otherwise 0 */
    const char *peeked; /* what was taken from the pipe, if it was not copied */
    size_t peeked_size;
    bool is_trace;
    bool named; /* by the user */
};

struct found_files {
    LIST(struct found_file) files;
    LIST(const char *) problems;      /* "PATH: what is wrong" */
    LIST(const char *) empty_folders; /* the named ones that hold no trace */
};

/* Where the shim writes when it runs in this environment. */
const char *paths_default_folder(struct arena *arena);

/* Adds a file, standard input ("-"), or the traces anywhere under a folder. A folder with no
 * traces gives its other files, which may be logs. */
void paths_find(struct arena *arena, const char *path, struct found_files *found);
