/* Finds the files on this machine that describe a module: the binary, or its debug file. */
#pragma once

#include "decoder/model/call.h"
#include "decoder/symbolize/elf_file.h"
#include "decoder/symbolize/lines.h"

/* Set the first two fields, and zero the rest. */
struct binary_search {
    const char *sysroot; /* or NULL */
    int64_t job_start_ns;

    struct arena arena;
    LIST(const char *) sysroot_files;
    bool sysroot_listed;
};

struct binary {
    struct elf_file *symbols; /* or NULL */
    struct elf_file *debug;   /* or NULL; it may be the same file */
    struct lines *lines;      /* of `debug` */
    bool other_build;         /* a file of its name was passed over for its build id */
};

/* Never NULL, but it may hold nothing. */
struct binary *binary_find(struct binary_search *search, const struct module *module);
void binary_free(struct binary *binary);
