#include "decoder/symbolize/binary.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "decoder/base/memory.h"
#include "decoder/base/text.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum {
    DEEPEST_FOLDER = 32,
    MOST_SYSROOT_FILES = 500000,
};

struct attempt {
    struct binary_search *search;
    const struct module *module;
    struct binary *binary;
    const char *debug_link; /* the debug file's name, if the binary gave one */
    struct arena arena;
};

static bool is_complete(const struct binary *binary)
{
    return binary->lines && binary->symbols && binary->symbols->quality == SYMBOLS_ALL;
}

static void release(struct binary *binary, struct elf_file *file)
{
    if (file && file != binary->symbols && file != binary->debug)
        elf_file_close(file);
}

static void take_what_is_new(struct binary *binary, struct elf_file *file)
{
    if (!binary->lines) {
        binary->lines = lines_open(file->elf);
        binary->debug = binary->lines ? file : NULL;
    }
    struct elf_file *worse = binary->symbols;
    if (!worse || file->quality > worse->quality) {
        binary->symbols = file;
        release(binary, worse);
    }
    release(binary, file);
}

__attribute__((format(printf, 2, 3))) static void try_path(struct attempt *attempt,
                                                           const char *format, ...)
{
    if (is_complete(attempt->binary))
        return;
    va_list arguments;
    va_start(arguments, format);
    const char *path = arena_vprintf(&attempt->arena, format, arguments);
    va_end(arguments);
    struct elf_file *file = elf_file_open(path);
    if (!file)
        return;

    /* With no build id to go by, a file that changed after the job began is another build. */
    const struct module *module = attempt->module;
    if (!elf_file_has_build_id(file, module->build_id) ||
        (!*module->build_id && text_same(path, module->path) &&
         file->modified_ns > attempt->search->job_start_ns)) {
        attempt->binary->other_build |= text_same(text_file_name(path), module->name);
        elf_file_close(file);
        return;
    }
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &checksum);
    if (link && !attempt->debug_link)
        attempt->debug_link = arena_strdup(&attempt->arena, link);
    take_what_is_new(attempt->binary, file);
}

/* The places where GDB looks. */
static void try_debug_files(struct attempt *attempt, const char *root)
{
    const char *id = attempt->module->build_id;
    const char *path = attempt->module->path;
    int folder_length = (int)(text_file_name(path) - path);
    try_path(attempt, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", root, id, id + 2);
    try_path(attempt, "%s/.build-id/%.2s/%s.debug", root, id, id + 2);
    try_path(attempt, "%s%s.debug", root, path);
    const char *link = attempt->debug_link;
    if (!link)
        return;
    try_path(attempt, "%s%.*s%s", root, folder_length, path, link);
    try_path(attempt, "%s%.*s.debug/%s", root, folder_length, path, link);
    try_path(attempt, "%s" DEBUG_FOLDER "%.*s%s", root, folder_length, path, link);
}

/* Stays on one file system, and follows no link to a folder. */
static void list_files(struct binary_search *search, const char *path, dev_t device, unsigned depth)
{
    struct stat status;
    if (depth == DEEPEST_FOLDER || stat(path, &status) != 0 || (depth && status.st_dev != device))
        return;
    DIR *folder = opendir(path);
    const struct dirent *entry;
    while (folder && search->sysroot_files.count < MOST_SYSROOT_FILES &&
           (entry = readdir(folder))) {
        if (text_same(entry->d_name, ".") || text_same(entry->d_name, ".."))
            continue;
        const char *child = arena_printf(&search->arena, "%s/%s", path, entry->d_name);
        struct stat own;
        if (entry->d_type == DT_DIR ||
            (entry->d_type == DT_UNKNOWN && lstat(child, &own) == 0 && S_ISDIR(own.st_mode)))
            list_files(search, child, status.st_dev, depth + 1);
        else
            *LIST_ADD(&search->arena, &search->sysroot_files) = child;
    }
    if (folder)
        closedir(folder);
}

/* libnccl.so.2 may be there as libnccl.so.2.25.1 or libnccl.debug; the build id decides. */
static void try_by_name(struct attempt *attempt)
{
    struct binary_search *search = attempt->search;
    if (!search->sysroot_listed)
        list_files(search, search->sysroot, 0, 0);
    search->sysroot_listed = true;
    const char *name = attempt->module->name;
    size_t stem = strcspn(name, ".");
    for (size_t i = 0; stem && i < search->sysroot_files.count; i++) {
        const char *candidate = text_file_name(search->sysroot_files.items[i]);
        if ((strncmp(candidate, name, stem) == 0 && strchr(".-", candidate[stem])) ||
            text_same(candidate, attempt->debug_link))
            try_path(attempt, "%s", search->sysroot_files.items[i]);
    }
}

struct binary *binary_find(struct binary_search *search, const struct module *module)
{
    struct binary *binary = memory_zeroed(1, sizeof *binary);
    struct attempt attempt = {.search = search, .module = module, .binary = binary};
    bool identified = strlen(module->build_id) > 2;
    if (search->sysroot)
        try_path(&attempt, "%s/%s", search->sysroot, module->path);
    if (identified || !binary->symbols)
        try_path(&attempt, "%s", module->path);
    if (identified) {
        try_debug_files(&attempt, "");
        if (search->sysroot)
            try_debug_files(&attempt, search->sysroot);
        if (search->sysroot && !is_complete(binary))
            try_by_name(&attempt);
    }
    arena_free(&attempt.arena);
    return binary;
}

void binary_free(struct binary *binary)
{
    if (binary->lines)
        lines_close(binary->lines);
    if (binary->debug && binary->debug != binary->symbols)
        elf_file_close(binary->debug);
    if (binary->symbols)
        elf_file_close(binary->symbols);
    free(binary);
}
