/* The steps that make and end communicators. */
#include "tests/jobs/nccl/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define POLL_US 1000

/* Through a file, in the working folder, for each id of the run. */
void share_unique_id(void)
{
    static int shared;
    char name[32];
    snprintf(name, sizeof name, "nccl-id-%d", shared++);
    FILE *file;
    if (job.ranks[0].number == 0) {
        NCCL(ncclGetUniqueId(&job.id));
        file = fopen("nccl-id.new", "w");
        if (!file || !fwrite(&job.id, sizeof job.id, 1, file) || fclose(file) ||
            rename("nccl-id.new", name))
            usage_error("cannot write", name);
        return;
    }
    while (!(file = fopen(name, "r")))
        usleep(POLL_US);
    if (!fread(&job.id, sizeof job.id, 1, file))
        usage_error("cannot read", name);
    fclose(file);
}

static bool any_nonblocking;

void settle(void)
{
    if (!any_nonblocking || job.open_groups)
        return;
    for (struct rank *rank = job.ranks; rank < job.ranks + job.rank_count; rank++) {
        for (struct comm *comm = rank->comms; comm < rank->comms + rank->comm_count; comm++) {
            ncclResult_t state = ncclInProgress;
            while (comm->handle && state == ncclInProgress) {
                NCCL(ncclCommGetAsyncError(comm->handle, &state));
                usleep(POLL_US);
            }
            if (comm->handle)
                check_nccl(state, "a non-blocking call");
        }
    }
}

static struct comm *add_comm(struct rank *rank, int number, int size, int color)
{
    if (rank->comm_count == MAX_COMMS)
        usage_error("too many", "communicators");
    struct comm *comm = &rank->comms[rank->comm_count++];
    comm->rank = number;
    comm->size = size;
    comm->identity = (uint64_t)rank->comm_count * MAX_RANKS + (uint64_t)color;
    return comm;
}

struct comm *comm_of(struct rank *rank, step_t step)
{
    long index = step_number(step, "comm", 0);
    if (index < 0 || index >= rank->comm_count)
        usage_error("no such communicator in", step);
    return &rank->comms[index];
}

static void init(struct rank *rank, step_t step)
{
    int number = (int)step_number(step, "rank", rank->number);
    int size = (int)step_number(step, "size", job.world);
    ncclComm_t *handle = &add_comm(rank, number, size, 0)->handle;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    if (step_says(step, "how", "nonblocking")) {
        config.blocking = 0;
        any_nonblocking = true;
    }
    if (step_says(step, "how", "config") || !config.blocking)
        NCCL(ncclCommInitRankConfig(handle, size, job.id, number, &config));
    else if (step_says(step, "how", "scalable"))
        NCCL(ncclCommInitRankScalable(handle, size, number, 1, &job.id, &config));
    else
        NCCL(ncclCommInitRank(handle, size, job.id, number));
}

void init_all_devices(void)
{
    ncclComm_t handles[MAX_RANKS];
    NCCL(ncclCommInitAll(handles, job.rank_count, NULL));
    for (int i = 0; i < job.rank_count; i++)
        add_comm(&job.ranks[i], i, job.rank_count, 0)->handle = handles[i];
}

/* Rank r gets color r % colors. */
static void split(struct rank *rank, step_t step)
{
    struct comm *parent = comm_of(rank, step);
    int colors = (int)step_number(step, "colors", 1);
    int color = parent->rank % colors;
    int size = (parent->size - color + colors - 1) / colors;
    struct comm *child = add_comm(rank, parent->rank / colors, size, color);
    NCCL(ncclCommSplit(parent->handle, color, parent->rank, &child->handle, NULL));
}

static void end_comms(struct rank *rank, bool abort)
{
    for (struct comm *comm = rank->comms + rank->comm_count; comm-- > rank->comms;) {
        if (comm->handle && abort)
            NCCL(ncclCommAbort(comm->handle));
        else if (comm->handle)
            NCCL(ncclCommDestroy(comm->handle));
        comm->handle = NULL;
    }
}

bool run_comm_step(struct rank *rank, step_t step)
{
    if (step_is(step, "init"))
        init(rank, step);
    else if (step_is(step, "split"))
        split(rank, step);
    else if (step_is(step, "destroy") || step_is(step, "abort"))
        end_comms(rank, step_is(step, "abort"));
    else
        return false;
    return true;
}
