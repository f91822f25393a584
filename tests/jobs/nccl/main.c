/* nccl_job [--devices N] [--no-cuda] STEP...
 * One rank, named by RANK, WORLD_SIZE and LOCAL_RANK, or with --devices all N in one process.
 * With --no-cuda it selects no device, so that NCCL makes the first CUDA call. */
#include "tests/jobs/nccl/job.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define POLL_MS 2

struct job job;

void usage_error(const char *problem, const char *detail)
{
    fprintf(stderr, "nccl_job: %s %s\n", problem, detail);
    exit(2);
}

static _Noreturn void fail(const char *call, const char *text)
{
    fprintf(stderr, "rank %d: %.*s failed: %s\n", job.ranks[0].number, (int)strcspn(call, "("),
            call, text);
    exit(1);
}

void check_cuda(cudaError_t code, const char *call)
{
    if (code)
        fail(call, cudaGetErrorString(code));
}

void check_nccl(ncclResult_t code, const char *call)
{
    if (code && code != ncclInProgress)
        fail(call, ncclGetErrorString(code));
}

cudaStream_t stream_of(struct rank *rank, step_t step)
{
    cudaStream_t *stream = &rank->streams[(size_t)step_number(step, "stream", 0) % MAX_STREAMS];
    if (!*stream)
        CUDA(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
    return *stream;
}

/* As a watchdog does. With ms= it gives up after that long, and the script goes on. */
static void poll_stream(cudaStream_t stream, long limit_ms)
{
    cudaEvent_t event;
    CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CUDA(cudaEventRecord(event, stream));
    for (long waited = 0; limit_ms < 0 || waited < limit_ms; waited += POLL_MS) {
        cudaError_t code = cudaEventQuery(event);
        if (code != cudaErrorNotReady) {
            check_cuda(code, "cudaEventQuery");
            break;
        }
        usleep(POLL_MS * 1000);
    }
    CUDA(cudaEventDestroy(event));
}

/* Not inlined, so that a stack names it. */
static __attribute__((noinline)) void do_host_work(long milliseconds)
{
    for (long slept = 0; milliseconds < 0 || slept < milliseconds; slept += POLL_MS)
        usleep(POLL_MS * 1000);
}

static void run_on_rank(struct rank *rank, step_t step)
{
    if (job.rank_count > 1)
        CUDA(cudaSetDevice(rank->device));
    if (step_is(step, "sync"))
        CUDA(cudaStreamSynchronize(stream_of(rank, step)));
    else if (step_is(step, "devicesync"))
        CUDA(cudaDeviceSynchronize());
    else if (step_is(step, "poll"))
        poll_stream(stream_of(rank, step), step_number(step, "ms", -1));
    else if (step_is(step, "sleep"))
        do_host_work(step_number(step, "ms", -1));
    else if (step_is(step, "say"))
        printf("rank %d: %s\n", rank->number, step);
    else if (step_is(step, "exit"))
        exit((int)step_number(step, "code", 0));
    else if (step_is(step, "kill"))
        raise((int)step_number(step, "signal", SIGKILL));
    else if (!run_comm_step(rank, step) && !run_collective_step(rank, step))
        usage_error("no such step:", step);
}

static void open_group(void)
{
    NCCL(ncclGroupStart());
    job.open_groups++;
}

static void close_group(void)
{
    job.open_groups--;
    NCCL(ncclGroupEnd());
}

static void run_on_ranks(step_t step)
{
    /* One thread can drive several ranks only from within a group. */
    bool ends = step_is(step, "destroy") || step_is(step, "abort");
    bool grouped = step_says(step, "how", "grouped") || (job.rank_count > 1 && !ends);
    if (grouped)
        open_group();
    for (struct rank *rank = job.ranks; rank < job.ranks + job.rank_count; rank++)
        if (step_includes(step, rank->number))
            run_on_rank(rank, step);
    if (grouped)
        close_group();
}

static void run_step(step_t step)
{
    bool makes_all = step_says(step, "how", "all");
    if (step_is(step, "init") && !makes_all)
        share_unique_id();
    if (job.rank_count == 1 && !step_includes(step, job.ranks[0].number))
        return;
    if (makes_all)
        init_all_devices();
    else if (step_is(step, "group"))
        open_group();
    else if (step_is(step, "end"))
        close_group();
    else
        run_on_ranks(step);
    settle();
}

static int from_environment(const char *name, int fallback)
{
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : fallback;
}

int main(int count, char **words)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    job.rank_count = 1;
    job.world = from_environment("WORLD_SIZE", 1);
    job.ranks[0].number = from_environment("RANK", 0);
    job.ranks[0].device = from_environment("LOCAL_RANK", 0);

    int next = 1;
    bool selects_device = true;
    for (; next < count && words[next][0] == '-'; next++) {
        if (!strcmp(words[next], "--no-cuda"))
            selects_device = false;
        else if (!strcmp(words[next], "--devices") && next + 1 < count)
            job.world = job.rank_count = (int)strtol(words[++next], NULL, 10);
        else
            usage_error("no such option:", words[next]);
    }
    if (job.world < 1 || job.world > MAX_RANKS)
        usage_error("cannot run that many", "ranks");
    for (int i = 1; i < job.rank_count; i++)
        job.ranks[i].number = job.ranks[i].device = i;

    if (selects_device)
        CUDA(cudaSetDevice(job.ranks[0].device));
    for (; next < count; next++)
        for (long left = step_number(words[next], "times", 1); left > 0; left--)
            run_step(words[next]);
    return 0;
}
