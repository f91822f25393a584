#include "decoder/install/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "decoder/base/text.h"

/* The job may run as any user, whatever our umask. */
#define OPEN_TO_ALL 0755
#define BLOCK_SIZE (64 * 1024)

bool install_make_folder(const char *folder)
{
    struct text path = {0};
    bool made = true;
    for (const char *c = folder; made && *c; c++) {
        text_add_char(&path, *c);
        if (c[1] != '/' && c[1] != '\0')
            continue;
        if (mkdir(path.data, OPEN_TO_ALL) == 0)
            chmod(path.data, OPEN_TO_ALL);
        else
            made = errno == EEXIST;
    }
    text_free(&path);
    return made;
}

static bool copy_bytes(int input, int output)
{
    char block[BLOCK_SIZE];
    ssize_t size;
    while ((size = read(input, block, sizeof block)) > 0) {
        for (ssize_t done = 0; done < size;) {
            ssize_t written = write(output, block + done, size - done);
            if (written < 0)
                return false;
            done += written;
        }
    }
    return size == 0;
}

static bool copy_through(int input, char *temporary, const char *target)
{
    int output = mkostemp(temporary, O_CLOEXEC);
    if (output < 0)
        return false;
    /* Some network file systems fix the mode for the whole mount, and refuse to change it. */
    fchmod(output, OPEN_TO_ALL);
    bool copied = copy_bytes(input, output) && fsync(output) == 0;
    /* Closed before it gets its name: a program that is open for writing cannot be run. */
    copied = close(output) == 0 && copied && rename(temporary, target) == 0;
    if (!copied) {
        int reason = errno;
        unlink(temporary);
        errno = reason;
    }
    return copied;
}

bool install_copy(const char *source, const char *target)
{
    int input = open(source, O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return false;
    struct text temporary = {0};
    text_add_format(&temporary, "%s.XXXXXX", target);
    bool copied = copy_through(input, temporary.data, target);
    text_free(&temporary);
    close(input);
    return copied;
}
