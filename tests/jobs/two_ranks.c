/* two_ranks SCENARIO: two ranks in one process, doing what the scripted job cannot. All but
 * "shrink" end with rank 0 waiting for a collective that rank 1 has not issued. */
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check((call), #call)

enum {
    RANKS = 2,
    COUNT = 256,
    COLLECTIVES_IN_GRAPH = 3,
    REPLAYS = 4,
    POLLS = 300000
};

static ncclComm_t comms[RANKS];
static cudaStream_t streams[RANKS];
static void *buffers[RANKS];

static void check(int code, const char *call)
{
    if (code) {
        fprintf(stderr, "%s gave %d\n", call, code);
        exit(1);
    }
}

static void all_reduce(int ranks)
{
    CHECK(ncclGroupStart());
    for (int rank = 0; rank < ranks; rank++)
        CHECK(ncclAllReduce(buffers[rank], buffers[rank], COUNT, ncclFloat, ncclSum, comms[rank],
                            streams[rank]));
    CHECK(ncclGroupEnd());
}

static void set_up(void)
{
    ncclUniqueId id;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
    config.commName = "pair";
#endif
    CHECK(ncclGetUniqueId(&id));
    CHECK(ncclGroupStart());
    for (int rank = 0; rank < RANKS; rank++) {
        CHECK(cudaSetDevice(rank));
        CHECK(cudaStreamCreateWithFlags(&streams[rank], cudaStreamNonBlocking));
        CHECK(cudaMalloc(&buffers[rank], COUNT * sizeof(float)));
        CHECK(ncclCommInitRankConfig(&comms[rank], RANKS, id, rank, &config));
    }
    CHECK(ncclGroupEnd());
    all_reduce(RANKS);
    for (int rank = 0; rank < RANKS; rank++)
        CHECK(cudaStreamSynchronize(streams[rank]));
}

static void replay_graphs(void)
{
    cudaGraphExec_t executables[RANKS];
    for (int rank = 0; rank < RANKS; rank++)
        CHECK(cudaStreamBeginCapture(streams[rank], cudaStreamCaptureModeRelaxed));
    for (int i = 0; i < COLLECTIVES_IN_GRAPH; i++)
        all_reduce(RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        cudaGraph_t graph;
        CHECK(cudaSetDevice(rank));
        CHECK(cudaStreamEndCapture(streams[rank], &graph));
        CHECK(cudaGraphInstantiate(&executables[rank], graph, 0));
    }
    for (int i = 0; i < REPLAYS * RANKS + 1; i++) {
        CHECK(cudaSetDevice(i % RANKS));
        CHECK(cudaGraphLaunch(executables[i % RANKS], streams[i % RANKS]));
    }
    CHECK(cudaStreamSynchronize(streams[0]));
}

/* As PyTorch does: another stream waits for the collective's, and the job asks about that one. */
static void poll_another_stream(void)
{
    cudaEvent_t event;
    cudaStream_t other;
    CHECK(cudaSetDevice(0));
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&event));
    all_reduce(1);
    CHECK(cudaEventRecord(event, streams[0]));
    CHECK(cudaStreamWaitEvent(other, event, 0));
    /* With changing arguments, so that the calls fill the ring many times over. */
    for (unsigned i = 0; i < POLLS && cudaStreamQuery(other) == cudaErrorNotReady; i++) {
        int value;
        cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, (int)(i % RANKS));
        cudaMemsetAsync(NULL, (int)(i * i * i), 0, NULL);
    }
    puts("polled");
    fflush(stdout);
    CHECK(cudaStreamSynchronize(other));
}

static void refuse_one_call(void)
{
    CHECK(ncclAllReduce(buffers[1], buffers[1], COUNT, ncclNumTypes, ncclSum, comms[1],
                        streams[1]) != ncclInvalidArgument);
    all_reduce(RANKS);
    all_reduce(1);
    CHECK(cudaStreamSynchronize(streams[0]));
}

/* Rank 0 is left out. What remains has one rank, so only the simulator can make it hang. */
static void shrink(void)
{
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
    int excluded = 0;
    CHECK(cudaSetDevice(1));
    CHECK(ncclCommShrink(comms[1], &excluded, 1, &comms[1], NULL, NCCL_SHRINK_DEFAULT));
#endif
    CHECK(ncclAllReduce(buffers[1], (char *)buffers[1] + sizeof(float), 1, ncclFloat, ncclSum,
                        comms[1], streams[1]));
    CHECK(cudaDeviceSynchronize());
}

int main(int count, char **words)
{
    if (count != 2)
        return 2;
    set_up();
    if (strcmp(words[1], "graphs") == 0)
        replay_graphs();
    else if (strcmp(words[1], "polling") == 0)
        poll_another_stream();
    else if (strcmp(words[1], "shrink") == 0)
        shrink();
    else
        refuse_one_call();
    return 0;
}
