#include "preload/ring/storage.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "include/folders.h"
#include "preload/base/clock.h"
#include "preload/base/config.h"
#include "preload/base/log.h"
#include "preload/ring/blocks.h"
#include "preload/ring/chunks.h"
#include "preload/ring/folder.h"
#include "preload/ring/kept.h"
#include "preload/ring/prune.h"
#include "preload/ring/publish.h"

/* Pids repeat across pods and restarts; with the time to the nanosecond, the name does not. */
static void make_name(char *name, size_t size)
{
    struct utsname system = {0};
    uname(&system);
    for (char *at = system.nodename; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    snprintf(name, size, "%s-%d-%llu" TRACE_SUFFIX, system.nodename, system_pid(),
             (unsigned long long)clock_unix_ns());
}

static bool create_in(const char *folder, const char *name)
{
    prune_folder(folder);
    return file_create(folder, name, config()->size);
}

static bool create_for_publishing(const char *name)
{
    const char *places[] = {secure_getenv("TMPDIR"), "/tmp", "/var/tmp"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!places[i] || places[i][0] != '/')
            continue;
        char folder[PATH_MAX - NAME_MAX];
        snprintf(folder, sizeof folder, "%s" FOLDER_DEFAULT_FORMAT, places[i], (unsigned)geteuid());
        if (!folder_find_mount(folder).remote && folder_make(folder, true) &&
            !folder_is_remote(folder) && create_in(folder, name))
            return true;
    }
    return file_create(NULL, name, config()->size);
}

static bool create(const char *folder)
{
    char name[NAME_MAX];
    make_name(name, sizeof name);
    struct folder_mount mount = folder_find_mount(folder);
    if (mount.is_root && getenv("KUBERNETES_SERVICE_HOST"))
        log_notice("%s is not on a volume, so its traces go with this container; set LIBTRACE_DIR",
                   folder);
    if (!mount.remote) {
        if (!folder_make(folder, config()->folder_is_default))
            return false;
        if (!folder_is_remote(folder)) {
            if (create_in(folder, name))
                return true;
            if (errno != ENODEV) /* which means that files here cannot be mapped */
                return false;
        }
    }
    publish_to(folder, name);
    return create_for_publishing(name);
}

bool storage_open(void)
{
    if (!chunks_open() || !blocks_open() || !create(config()->folder)) {
        log_warning("cannot make a trace in %s (%m); the job goes on untraced", config()->folder);
        return false;
    }
    kept_open();
    return true;
}

const char *storage_path(void)
{
    return publish_path() ? publish_path() : file_path();
}
