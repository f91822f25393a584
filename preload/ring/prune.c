#include "preload/ring/prune.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/base/clock.h"
#include "preload/base/config.h"
#include "preload/base/hash.h"
#include "preload/ring/folder.h"

enum {
    MAX_TRACES = 1 << 16,
    NAME_SIZE = 128,
    /* Past this many traces only some processes look, or ranks times files would be the cost. */
    ALWAYS_LOOK_UP_TO = 256,
};
/* A copy from another node cannot show that its process has died, only that it has gone quiet. */
#define QUIET_NS (NS_PER_SECOND * 24 * 3600)

enum standing {
    UNTOUCHABLE,
    HEALTHY,
    UNEXPLAINED,
    FAILED
};

struct old_trace {
    char name[NAME_SIZE];
    enum standing standing;
    uint64_t size, start_ns, end_ns;
};

struct survey {
    int folder;
    size_t count;
    uint64_t total;
    struct old_trace traces[MAX_TRACES];
};

static void list_traces(struct survey *survey)
{
    _Alignas(struct dirent64) char buffer[8192];
    for (long size; (size = syscall(SYS_getdents64, survey->folder, buffer, sizeof buffer)) > 0;) {
        for (long at = 0; at < size && survey->count < MAX_TRACES;) {
            const struct dirent64 *entry = (const void *)(buffer + at);
            at += entry->d_reclen;
            const char *suffix = strrchr(entry->d_name, '.');
            size_t length = strlen(entry->d_name);
            if (suffix && strcmp(suffix, TRACE_SUFFIX) == 0 && length < NAME_SIZE)
                memcpy(survey->traces[survey->count++].name, entry->d_name, length);
        }
    }
}

static enum standing judge(const struct trace_header *header, uint64_t end_ns)
{
    bool ended = header->ending == TRACE_EXITED || header->ending == TRACE_SIGNALLED;
    if (!ended && !(header->life_lock[0] & TRACE_OWNER_DIED) && end_ns + QUIET_NS > clock_unix_ns())
        return UNTOUCHABLE;
    if ((header->flags & TRACE_LOOKS_FAILED) || header->status != 0)
        return FAILED;
    return ended || header->ending == TRACE_EXECUTED ? HEALTHY : UNEXPLAINED;
}

static void examine(struct survey *survey, struct old_trace *trace)
{
    int fd = (int)syscall(SYS_openat, survey->folder, trace->name,
                          O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    struct stat status;
    struct trace_header header;
    if (fstat(fd, &status) == 0 && system_read_at(fd, &header, sizeof header, 0) == sizeof header &&
        memcmp(header.magic, TRACE_MAGIC, sizeof header.magic) == 0 &&
        header.version == TRACE_VERSION) {
        trace->size = (uint64_t)status.st_size;
        trace->start_ns = header.start_unix_ns;
        trace->end_ns = header.start_unix_ns + header.heartbeats[header.heartbeat & 1].ns;
        trace->standing = judge(&header, trace->end_ns);
        survey->total += trace->size;
    }
    system_close(fd);
}

/* The ranks of one job were alive together. */
static void protect_run(struct survey *survey, struct old_trace failure)
{
    for (size_t i = 0; i < survey->count; i++) {
        struct old_trace *trace = &survey->traces[i];
        if (trace->start_ns <= failure.end_ns && failure.start_ns <= trace->end_ns)
            trace->standing = UNTOUCHABLE;
    }
}

/* A job that only ever dies abruptly has failed too. */
static void protect_first_and_latest(struct survey *survey, enum standing standing)
{
    const struct old_trace *first = NULL;
    const struct old_trace *latest = NULL;
    for (size_t i = 0; i < survey->count; i++) {
        const struct old_trace *trace = &survey->traces[i];
        if (trace->standing != standing)
            continue;
        if (!first || trace->start_ns < first->start_ns)
            first = trace;
        if (!latest || trace->start_ns > latest->start_ns)
            latest = trace;
    }
    if (first) {
        protect_run(survey, *first);
        protect_run(survey, *latest);
    }
}

static struct old_trace *least_valuable(struct survey *survey)
{
    struct old_trace *least = NULL;
    for (size_t i = 0; i < survey->count; i++) {
        struct old_trace *trace = &survey->traces[i];
        if (trace->standing != UNTOUCHABLE &&
            (!least || trace->standing < least->standing ||
             (trace->standing == least->standing && trace->start_ns < least->start_ns)))
            least = trace;
    }
    return least;
}

static void prune(struct survey *survey)
{
    list_traces(survey);
    if (!survey->count ||
        hash_mix(clock_unix_ns(), (uint64_t)system_pid()) % survey->count >= ALWAYS_LOOK_UP_TO)
        return;
    for (size_t i = 0; i < survey->count; i++)
        examine(survey, &survey->traces[i]);
    protect_first_and_latest(survey, FAILED);
    protect_first_and_latest(survey, UNEXPLAINED);
    uint64_t needed = MIN(config()->size, config()->folder_size / 4);
    while (survey->total + needed > config()->folder_size ||
           !folder_has_room(survey->folder, needed)) {
        struct old_trace *trace = least_valuable(survey);
        if (!trace)
            return;
        syscall(SYS_unlinkat, survey->folder, trace->name, 0);
        trace->standing = UNTOUCHABLE;
        survey->total -= trace->size;
    }
}

void prune_folder(const char *path)
{
    struct survey *survey = system_pages(sizeof *survey);
    if (!survey)
        return;
    survey->folder = system_open(path, O_RDONLY | O_DIRECTORY, 0);
    if (survey->folder >= 0) {
        prune(survey);
        system_close(survey->folder);
    }
    system_free_pages(survey, sizeof *survey);
}
