#include "preload/patch/patch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/patch/entries.h"
#include "preload/patch/machine.h"
#include "preload/patch/space.h"

/* The version text lies among the first strings, which follow the code; the hundreds of megabytes
 * of kernels after them are not worth paging in. */
enum {
    VERSION_SEARCH_BYTES = 8 << 20,
    VERSION_TEXT_MAX = 64
};

static int parse_version(const char *text)
{
    char *rest;
    const char *mark = strstr(text, "+cuda");
    if (!mark)
        return 0;
    long major = strtol(mark + strlen("+cuda"), &rest, 10);
    return *rest == '.' ? (int)(1000 * major + 10 * strtol(rest + 1, NULL, 10)) : 0;
}

static int search_version(const char *at, const char *end)
{
    static const char label[] = "NCCL version ";
    while ((at = memmem(at, end - at, label, sizeof label - 1))) {
        size_t room = end - at < VERSION_TEXT_MAX ? end - at : VERSION_TEXT_MAX;
        int version = memchr(at, '\0', room) ? parse_version(at) : 0;
        if (version)
            return version;
        at++;
    }
    return 0;
}

int patch_runtime_version(const struct image *nccl)
{
    struct image_functions functions = image_functions(nccl);
    struct image_function last = {0};
    if (functions.count)
        image_function(&functions, functions.count - 1, &last);
    for (size_t i = 0; i < nccl->segment_count; i++) {
        uintptr_t start = nccl->bias + nccl->segments[i].p_vaddr;
        if (nccl->segments[i].p_type != PT_LOAD)
            continue;
        if (start < (uintptr_t)last.code &&
            (uintptr_t)last.code - start < nccl->segments[i].p_filesz)
            start = (uintptr_t)last.code;
        size_t size = image_room(nccl, start, PF_R);
        if (size > VERSION_SEARCH_BYTES)
            size = VERSION_SEARCH_BYTES;
        int version = search_version((const char *)start, (const char *)start + size);
        if (version)
            return version;
    }
    return 0;
}

struct pages {
    uintptr_t start, end;
};

static struct pages pages_of(const struct entries *entries)
{
    struct pages pages = {UINTPTR_MAX, 0};
    for (size_t i = 0; i < entries->count; i++) {
        const struct image_function *function = &entries->list[i].function;
        if ((uintptr_t)function->code < pages.start)
            pages.start = (uintptr_t)function->code;
        if ((uintptr_t)function->code + function->size > pages.end)
            pages.end = (uintptr_t)function->code + function->size;
    }
    pages.start -= pages.start % getpagesize();
    return pages;
}

static bool protect(struct pages pages, int access)
{
    return mprotect((void *)pages.start, pages.end - pages.start, access) == 0;
}

/* Forgets the code of each entry that cannot be hooked. Returns why, if there is one. */
static const char *prepare(struct entries *entries, struct trampoline *trampolines,
                           const struct patch_client *client)
{
    const char *gap = NULL;
    for (size_t i = 0; i < entries->count; i++) {
        struct entry *entry = &entries->list[i];
        bool movable = machine_move_prologue(&entry->function, &trampolines[i]);
        void *replacement =
            movable ? client->wrap(client->context, entry->name, trampolines[i].original) : NULL;
        if (replacement) {
            machine_aim(&trampolines[i], replacement);
            continue;
        }
        entry->function.code = NULL;
        gap = movable ? "there was no room for more hooks"
                      : "a function begins with unfamiliar instructions";
    }
    return gap;
}

static void hook_writable(struct entries *entries, struct pages code,
                          const struct patch_client *client, struct patch_report *report)
{
    size_t size = entries->count * sizeof(struct trampoline);
    struct trampoline *trampolines = space_map_near(code.start, code.end, machine_reach, size);
    if (!trampolines) {
        report->gap = "there was no memory for the hooks";
        return;
    }
    const char *gap = prepare(entries, trampolines, client);
    __builtin___clear_cache((char *)trampolines, (char *)trampolines + size);
    if (mprotect(trampolines, size, PROT_READ | PROT_EXEC) != 0) {
        munmap(trampolines, size);
        report->gap = "the system does not let a process make new code";
        return;
    }
    for (size_t i = 0; i < entries->count; i++) {
        if (entries->list[i].function.code) {
            machine_divert(&entries->list[i].function, &trampolines[i]);
            report->sample = entries->list[i].function.code;
            report->hooked++;
        }
    }
    if (gap)
        report->gap = gap;
}

static struct patch_report hook(struct entries *entries, const struct patch_client *client)
{
    struct patch_report report = {0};
    if (entries->ambiguous)
        report.gap = "two functions could not be told apart";
    struct pages code = pages_of(entries);
    /* The pages stay executable throughout, for threads that are running other code in them. */
    if (protect(code, PROT_READ | PROT_WRITE | PROT_EXEC)) {
        hook_writable(entries, code, client, &report);
        protect(code, PROT_READ | PROT_EXEC);
    } else {
        report.gap = "the system does not let a process change its code";
    }
    report.left = entries->count + entries->ambiguous - report.hooked;
    return report;
}

struct patch_report patch_runtime(const struct image *nccl, const struct patch_client *client)
{
    struct entries *entries = space_map(sizeof *entries);
    if (!entries)
        return (struct patch_report){.gap = "there was no memory for the hooks"};
    entries_find(nccl, client, entries);
    struct patch_report report = {.gap = "no runtime function was found in it"};
    if (entries->count)
        report = hook(entries, client);
    munmap(entries, sizeof *entries);
    return report;
}
