#include "decoder/read/trace/ending.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/wait.h>
#include <unistd.h>

#include "include/format.h"

bool ending_record(struct process *process, int wait_status)
{
    bool signalled = WIFSIGNALED(wait_status);
    process->ending = signalled ? ENDING_SIGNALLED : ENDING_EXITED;
    process->status = signalled ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status);

    struct {
        uint32_t ending;
        int32_t status;
    } fields = {signalled ? TRACE_SIGNALLED : TRACE_EXITED, process->status};
    _Static_assert(offsetof(struct trace_header, status) ==
                       offsetof(struct trace_header, ending) + sizeof fields.ending,
                   "one write sets both");
    int fd = open(process->path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool written =
        pwrite(fd, &fields, sizeof fields, offsetof(struct trace_header, ending)) == sizeof fields;
    return close(fd) == 0 && written;
}
