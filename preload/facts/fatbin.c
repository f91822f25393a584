/* nvcc leaves a wrapper in a module's writable data for each fat binary. Following those needs no
 * section table, so it works when the file is gone. */
#include "preload/facts/fatbin.h"

#include <stdio.h>

#include "preload/base/memory.h"
#include "preload/base/system.h"

#define WRAPPER_MAGIC 0x466243b1u
#define FATBIN_MAGIC 0xba55ed50u

enum {
    KIND_PTX = 1,
    KIND_MACHINE_CODE = 2
};
enum {
    FLAG_ONE_ARCHITECTURE = 1 << 20,
    FLAG_ONE_FAMILY = 1 << 21
};
enum {
    ARCHITECTURE_LIMIT = 256,
    SUFFIX_COUNT = 3,
    WORDS_PER_READ = 128,
    /* Linkers put the wrappers last. Before them cuFFT has 270 MB, which must not be paged in. */
    SEARCHED_BYTES = 4 << 20
};

static const char suffixes[SUFFIX_COUNT][2] = {"", "a", "f"};

struct wrapper {
    uint32_t magic, version;
    uintptr_t fatbin;
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct fatbin_member {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t unused[3];
    uint32_t architecture;
    uint32_t name_offset, name_size;
    uint64_t flags;
};

/* For each kind and architecture, one bit a suffix. */
struct found {
    uint8_t suffixes[KIND_MACHINE_CODE + 1][ARCHITECTURE_LIMIT];
};

static void read_fatbin(const struct module *module, uintptr_t address, struct found *found)
{
    struct wrapper wrapper;
    struct fatbin_header header;
    if (!memory_read(&wrapper, (const void *)address, sizeof wrapper) ||
        !memory_read(&header, (const void *)wrapper.fatbin, sizeof header) ||
        header.magic != FATBIN_MAGIC || header.size > module->end - module->start)
        return;

    uintptr_t members = wrapper.fatbin + header.header_size;
    struct fatbin_member member;
    for (uint64_t at = 0; at + sizeof member <= header.size;
         at += member.header_size + member.size) {
        if (!memory_read(&member, (const void *)(members + at), sizeof member) ||
            member.header_size < sizeof member || member.size > header.size)
            return;
        unsigned suffix = member.flags & FLAG_ONE_ARCHITECTURE ? 1
                          : member.flags & FLAG_ONE_FAMILY     ? 2
                                                               : 0;
        if (member.kind <= KIND_MACHINE_CODE && member.architecture < ARCHITECTURE_LIMIT)
            found->suffixes[member.kind][member.architecture] |= 1 << suffix;
    }
}

static void find_wrappers(const struct module *module, const Elf64_Phdr *segment,
                          struct found *found)
{
    uint64_t words[WORDS_PER_READ];
    uintptr_t end = module->bias + segment->p_vaddr + segment->p_filesz;
    uintptr_t start = end - MIN(segment->p_filesz, SEARCHED_BYTES);
    for (uintptr_t at = start - start % sizeof *words; at < end; at += sizeof words) {
        size_t size = end - at < sizeof words ? end - at : sizeof words;
        if (!memory_read(words, (const void *)at, size))
            continue;
        for (size_t i = 0; i < size / sizeof *words; i++)
            if ((uint32_t)words[i] == WRAPPER_MAGIC)
                read_fatbin(module, at + i * sizeof *words, found);
    }
}

void fatbin_architectures(const struct module *module, char *out, size_t size)
{
    struct found found = {0};
    for (size_t i = 0; i < module->header_count; i++)
        if (module->headers[i].p_type == PT_LOAD && (module->headers[i].p_flags & PF_W))
            find_wrappers(module, &module->headers[i], &found);

    size_t used = 0;
    out[0] = '\0';
    for (int kind = KIND_MACHINE_CODE; kind >= KIND_PTX; kind--)
        for (int number = 0; number < ARCHITECTURE_LIMIT; number++)
            for (int suffix = 0; suffix < SUFFIX_COUNT && used < size; suffix++)
                if (found.suffixes[kind][number] & (1 << suffix))
                    used += snprintf(out + used, size - used, "%s%s_%d%s", used ? " " : "",
                                     kind == KIND_PTX ? "compute" : "sm", number, suffixes[suffix]);
}
