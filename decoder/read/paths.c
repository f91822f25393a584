#include "decoder/read/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "decoder/base/map.h"
#include "decoder/base/text.h"
#include "decoder/read/trace/file.h"
#include "include/folders.h"

enum {
    DEEPEST_FOLDER = 64,
    MOST_OTHER_FILES = 20000,
    PEEK_SIZE = 32,
    COPY_BUFFER_SIZE = 1 << 16,
};

struct walk {
    struct arena *arena;
    struct found_files *found;
    struct map visited; /* folders, by device and inode: links can make loops */
    LIST(const char *) others;
};

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

const char *paths_default_folder(struct arena *arena)
{
    const char *folder = getenv("LIBTRACE_DIR");
    if (folder && *folder)
        return folder;
    return arena_printf(arena, "%s" FOLDER_DEFAULT_FORMAT, temporary_folder(), (unsigned)getuid());
}

static void add_problem(struct walk *walk, const char *path, const char *problem)
{
    const char *line = arena_printf(walk->arena, "%s: %s", path, problem);
    *LIST_ADD(walk->arena, &walk->found->problems) = line;
}

static void add_file(struct walk *walk, struct found_file file)
{
    *LIST_ADD(walk->arena, &walk->found->files) = file;
}

/* Fills the buffer, unless the input ends first. Negative on an error. */
static ssize_t read_fully(int fd, char *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(fd, buffer + done, size - done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

/* A file with no name that holds `start` and the rest of the pipe; or -1. */
static int copy_pipe(int fd, const char *start, ssize_t size)
{
    int copy = open(temporary_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (copy < 0)
        copy = memfd_create("input", MFD_CLOEXEC);
    char buffer[COPY_BUFFER_SIZE];
    while (copy >= 0 && size > 0 && write(copy, start, (size_t)size) == size) {
        start = buffer;
        size = read_fully(fd, buffer, sizeof buffer);
    }
    if (copy < 0 || (size == 0 && lseek(copy, 0, SEEK_SET) == 0))
        return copy;
    close(copy);
    return -1;
}

static bool looks_like_json(const char *start)
{
    start += strspn(start, "[ \t\r\n");
    return *start == '{' && !text_starts_with(start, "{\"log\""); /* that is Docker's log */
}

/* A log may be huge, and is read as it comes. The other readers need to seek. */
static void add_pipe(struct walk *walk, const char *name, int fd)
{
    char *start = arena_alloc(walk->arena, PEEK_SIZE + 1);
    ssize_t size = read_fully(fd, start, PEEK_SIZE);
    struct found_file file = {.path = name, .named = true, .open_fd = -1};
    file.is_trace = text_starts_with(start, TRACE_MAGIC);
    if (file.is_trace || looks_like_json(start)) {
        file.open_fd = copy_pipe(fd, start, size);
    } else if (size > 0) {
        file.open_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        file.peeked = start;
        file.peeked_size = (size_t)size;
    }
    if (file.open_fd > 0)
        add_file(walk, file);
    else
        add_problem(walk, name, size == 0 ? "it is empty" : strerror(errno));
}

static void add_by_content(struct walk *walk, const char *path, bool is_pipe, bool named)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        if (named)
            add_problem(walk, path, strerror(errno));
        return;
    }
    if (is_pipe) {
        add_pipe(walk, path, fd);
    } else {
        bool is_trace = text_ends_with(path, TRACE_SUFFIX) || trace_file_recognize(fd);
        add_file(walk, (struct found_file){.path = path, .is_trace = is_trace, .named = named});
    }
    close(fd);
}

static int compare_names(const struct dirent **one, const struct dirent **other)
{
    return strverscmp((*one)->d_name, (*other)->d_name);
}

static void walk_folder(struct walk *walk, const char *folder, unsigned depth);

static void walk_entry(struct walk *walk, const char *folder, const struct dirent *entry,
                       unsigned depth)
{
    if (text_same(entry->d_name, ".") || text_same(entry->d_name, ".."))
        return;
    const char *path = arena_printf(walk->arena, "%s%s%s", folder,
                                    text_ends_with(folder, "/") ? "" : "/", entry->d_name);
    unsigned type = entry->d_type;
    struct stat status;
    if ((type == DT_UNKNOWN || type == DT_LNK) && stat(path, &status) == 0)
        type = IFTODT(status.st_mode);

    if (type == DT_DIR)
        walk_folder(walk, path, depth + 1);
    else if (text_ends_with(path, TRACE_SUFFIX))
        add_file(walk, (struct found_file){.path = path, .is_trace = true});
    else if (type == DT_REG && walk->others.count <= MOST_OTHER_FILES)
        *LIST_ADD(walk->arena, &walk->others) = path;
}

static bool is_first_visit(struct walk *walk, const char *folder)
{
    struct stat status;
    if (stat(folder, &status) != 0)
        return true;
    uint64_t key[] = {status.st_dev, status.st_ino};
    void **visited = map_slot(&walk->visited, key, sizeof key);
    bool first = !*visited;
    *visited = walk;
    return first;
}

static void walk_folder(struct walk *walk, const char *folder, unsigned depth)
{
    if (!is_first_visit(walk, folder))
        return;
    if (depth > DEEPEST_FOLDER) {
        add_problem(walk, folder, "the folders are nested too deeply");
        return;
    }
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, compare_names);
    if (count < 0) {
        /* Every volume has a lost+found that only root may read. */
        if (!text_ends_with(folder, "/lost+found"))
            add_problem(walk, folder, strerror(errno));
        return;
    }
    for (int i = 0; i < count; i++) {
        walk_entry(walk, folder, entries[i], depth);
        free(entries[i]);
    }
    free(entries);
}

static void add_folder(struct walk *walk, const char *folder)
{
    struct found_files *found = walk->found;
    size_t files_before = found->files.count;
    size_t problems_before = found->problems.count;
    walk_folder(walk, folder, 0);
    map_free(&walk->visited, NULL);
    if (found->files.count > files_before)
        return;
    if (found->problems.count == problems_before)
        *LIST_ADD(walk->arena, &found->empty_folders) = folder;
    for (size_t i = 0; i < walk->others.count && walk->others.count <= MOST_OTHER_FILES; i++)
        add_by_content(walk, walk->others.items[i], false, false);
}

void paths_find(struct arena *arena, const char *path, struct found_files *found)
{
    struct walk walk = {.arena = arena, .found = found};
    struct stat status;
    if (text_same(path, "-"))
        add_pipe(&walk, "standard input", STDIN_FILENO);
    else if (stat(path, &status) != 0)
        add_problem(&walk, path, strerror(errno));
    else if (S_ISDIR(status.st_mode))
        add_folder(&walk, path);
    else if (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode))
        add_by_content(&walk, path, S_ISFIFO(status.st_mode), true);
    else
        add_problem(&walk, path, "not a file, a folder or a pipe");
}
