#include "preload/ring/file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/base/clock.h"
#include "preload/base/config.h"
#include "preload/base/hash.h"
#include "preload/base/log.h"
#include "preload/ring/folder.h"

#ifdef __x86_64__
#define THIS_MACHINE EM_X86_64
#else
#define THIS_MACHINE EM_AARCH64
#endif

enum {
    FIRST_SIZE = 256 << 10,
    LARGEST_STEP = 1 << 20
};

PER_TRACE struct trace_header *file_header;

static PER_TRACE struct {
    pthread_mutex_t lock;
    size_t mapped, size;
    uint32_t chunk_size;
    bool cannot_grow;
    uint64_t start_ns;
    bool beating;
    dev_t device;
    ino_t inode;
} file;
static char path[PATH_MAX];
static uint64_t parent_trace_id;

/* A write through the mapping to space that the disk cannot give would be SIGBUS in the job. */
static bool allocate(int fd, size_t from, size_t to)
{
    if (to > system_file_size_limit()) {
        errno = EFBIG;
        return false;
    }
    if (!folder_has_room(fd, to - from)) {
        errno = ENOSPC;
        return false;
    }
    long result;
    do
        result = syscall(SYS_fallocate, fd, 0, from, to - from);
    while (result != 0 && errno == EINTR);
    if (result == 0 || errno == ENOSPC || errno == EDQUOT)
        return result == 0;
    static char zeros[TRACE_MIN_CHUNK_SIZE];
    for (; from < to; from += sizeof zeros)
        if (!system_write_at(fd, zeros, sizeof zeros, (off_t)from))
            return false;
    return true;
}

static struct trace_header first_header(void)
{
    clock_choose();
    struct trace_header header = {
        .version = TRACE_VERSION,
        .header_size = sizeof header,
        .chunk_size = file.chunk_size,
        .chunk_count = 1,
        .machine = THIS_MACHINE,
        .flags = TRACE_NO_HEARTBEAT,
        .pid = (uint32_t)system_pid(),
        .parent_pid = (uint32_t)getppid(),
        .parent_trace_id = parent_trace_id,
        .stall_ns = config()->stall_ns,
        .start_unix_ns = clock_unix_ns(),
    };
    memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
    file.start_ns = clock_monotonic_ns();
    header.start.ticks = clock_ticks();
    header.heartbeats[0] = header.start;
    /* The kernel's random bytes also seed the stack protector, so only a lossy hash may leave. */
    uint64_t random = hash_bytes((const void *)getauxval(AT_RANDOM), 16) >> 24;
    header.trace_id = hash_mix(hash_mix(random, header.start_unix_ns), header.pid) | 1;
    return header;
}

static void *map_new_file(const struct trace_header *header)
{
    int fd = system_open(path, O_RDWR | O_CREAT | O_EXCL, 0666);
    if (fd < 0)
        return NULL;
    void *mapping = MAP_FAILED;
    struct stat status;
    /* The header comes first, so that a process killed here still leaves a trace. */
    errno = EFBIG;
    if (system_file_size_limit() >= file.size && system_write_at(fd, header, sizeof *header, 0) &&
        allocate(fd, TRACE_MIN_CHUNK_SIZE, file.size) && fstat(fd, &status) == 0) {
        static char directory[TRACE_MIN_CHUNK_SIZE - sizeof *header];
        file.device = status.st_dev;
        file.inode = status.st_ino;
        if (system_write_at(fd, directory, sizeof directory, sizeof *header))
            mapping = mmap(NULL, file.mapped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    }
    system_close(fd);
    if (mapping != MAP_FAILED)
        return mapping;
    file_remove();
    return NULL;
}

bool file_create(const char *folder, const char *name, uint64_t max_size)
{
    file.chunk_size = TRACE_MIN_CHUNK_SIZE;
    while (max_size / file.chunk_size > TRACE_MAX_CHUNKS)
        file.chunk_size *= 2;
    file.mapped = max_size / file.chunk_size * file.chunk_size;
    file.size = folder ? MAX(FIRST_SIZE, file.chunk_size) : file.mapped;
    struct trace_header header = first_header();
    struct trace_header *mapping;
    if (folder) {
        snprintf(path, sizeof path, "%s/%s", folder, name);
        mapping = map_new_file(&header);
    } else {
        path[0] = '\0';
        mapping = system_pages(file.mapped);
        if (mapping)
            *mapping = header;
    }
    STORE(file_header, mapping);
    file_heartbeat();
    return mapping != NULL;
}

const char *file_path(void)
{
    return path;
}

void file_remove(void)
{
    int error = errno;
    syscall(SYS_unlinkat, AT_FDCWD, path, 0);
    errno = error;
}

uint32_t file_chunk_limit(void)
{
    return (uint32_t)((LOAD(file.cannot_grow) ? LOAD(file.size) : file.mapped) / file.chunk_size);
}

struct trace_chunk *file_chunk(uint32_t index)
{
    return (struct trace_chunk *)((char *)file_header + (size_t)index * file.chunk_size);
}

uint8_t *file_directory(void)
{
    return (uint8_t *)(file_header + 1);
}

size_t file_chunk_room(void)
{
    return file.chunk_size - sizeof(struct trace_chunk);
}

static bool grow_to(size_t size)
{
    int fd = system_open(path, O_RDWR | O_NOFOLLOW, 0);
    if (fd < 0)
        return false;
    struct stat status;
    errno = ESTALE;
    bool grown = fstat(fd, &status) == 0 && status.st_dev == file.device &&
                 status.st_ino == file.inode && allocate(fd, file.size, size);
    system_close(fd);
    return grown;
}

bool file_reserve(uint32_t count)
{
    size_t wanted = (size_t)count * file.chunk_size;
    if (wanted <= LOAD(file.size))
        return true;
    if (wanted > file.mapped || LOAD(file.cannot_grow))
        return false;
    pthread_mutex_lock(&file.lock);
    if (wanted > file.size) {
        size_t size = MIN(MAX(wanted, file.size + MIN(file.size, LARGEST_STEP)), file.mapped);
        if (grow_to(size)) {
            STORE(file.size, size);
        } else if (errno != EMFILE && errno != ENFILE) { /* those two may pass */
            log_warning("%s cannot grow (%m), so it will hold fewer calls", path);
            STORE(file.cannot_grow, true);
        }
    }
    bool enough = wanted <= file.size;
    pthread_mutex_unlock(&file.lock);
    return enough;
}

void file_heartbeat(void)
{
    if (!file_header || SWAP(file.beating, true))
        return;
    uint32_t next = !file_header->heartbeat;
    STORE(file_header->heartbeats[next].ns, clock_monotonic_ns() - file.start_ns);
    STORE(file_header->heartbeats[next].ticks, clock_ticks());
    STORE(file_header->heartbeat, next);
    STORE(file.beating, false);
}

uint64_t file_ticks_to_ns(uint64_t ticks)
{
    const struct trace_clock *beat = &file_header->heartbeats[LOAD(file_header->heartbeat)];
    uint64_t elapsed = LOAD(beat->ticks) - file_header->start.ticks;
    return elapsed ? (uint64_t)((double)ticks * (double)LOAD(beat->ns) / (double)elapsed) : 0;
}

void file_set_flag(enum trace_header_flag flag)
{
    __atomic_fetch_or(&file_header->flags, flag, __ATOMIC_RELEASE);
}

void file_disown(void)
{
    if (!file_header)
        return;
    parent_trace_id = file_header->trace_id;
    /* Blank pages stay in its place, for a fork from a signal handler that interrupted a write. */
    (void)mmap(file_header, file.mapped, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}
