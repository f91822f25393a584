/* many_ranks FIRST COUNT WORLD forks ranks that hang, and kills them when its input ends. They run
 * on the simulator, with the NCCL below. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    char bytes[128];
} unique_id;

int ncclCommInitRank(void **comm, int size, unique_id id, int rank);
int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, void *comm,
                  void *stream);

#ifdef STAND_IN_NCCL
/* Real NCCL would need all ten thousand ranks alive at once. */
int ncclCommInitRank(void **comm, int size, unique_id id, int rank)
{
    *comm = calloc(1, 1);
    return !*comm || rank >= size || !id.bytes[0];
}

int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, void *comm,
                  void *stream)
{
    return !in || !out || !count || type < 0 || op < 0 || !comm || !stream;
}
#else
int cudaGetDevice(int *device);
int cudaMalloc(void **pointer, size_t size);
int cudaMemsetAsync(void *pointer, int value, size_t size, void *stream);
int cudaStreamCreate(void **stream);
int cudaStreamSynchronize(void *stream);

enum {
    RANKS_PER_NODE = 8,
    LATE_RANK = 41,
    STEPS = 300,
    CALLS_PER_STEP = 10,
    DEPTH = 40,
    BRANCHING_DEPTH = 5, /* each of these frames is one of two, which gives 32 stacks a call */
    BUFFER_SIZE = 4096,
    NCCL_FLOAT = 7,
    DECIMAL = 10,
};

static void *buffer, *stream;

__attribute__((noinline)) static int operate(unsigned number, int depth)
{
    int device;
    volatile int result;
    if (depth == 0)
        result =
            cudaGetDevice(&device) || cudaMemsetAsync(buffer, (int)number, number % 64 + 1, stream);
    else if (depth <= BRANCHING_DEPTH && (number >> (depth - 1) & 1))
        result = operate(number, depth - 1) * 2;
    else
        result = operate(number, depth - 1);
    return result;
}

static void check(int code)
{
    if (code != 0)
        abort();
}

static void start(void)
{
    check(cudaMalloc(&buffer, BUFFER_SIZE));
    check(cudaStreamCreate(&stream));
}

static void set_number(const char *variable, const char *prefix, long number)
{
    char value[64];
    snprintf(value, sizeof value, "%s%ld", prefix, number);
    setenv(variable, value, 1);
}

/* The simulator blocks the second synchronisation. */
static void be_rank(int rank, int world)
{
    set_number("RANK", "", rank);
    set_number("WORLD_SIZE", "", world);
    set_number("LIBTRACE_NODE", "node-", rank / RANKS_PER_NODE);
    start();
    void *comm;
    check(ncclCommInitRank(&comm, world, (unique_id){"job"}, rank));
    for (unsigned step = 0; step < STEPS; step++) {
        for (unsigned call = 0; call < CALLS_PER_STEP; call++)
            check(operate(step * CALLS_PER_STEP + call, DEPTH));
        check(ncclAllReduce(buffer, buffer, 1, NCCL_FLOAT, 0, comm, stream));
    }
    check(cudaStreamSynchronize(stream));
    if (rank != LATE_RANK)
        check(ncclAllReduce(buffer, buffer, 1, NCCL_FLOAT, 0, comm, stream));
    printf("%d\n", rank);
    fflush(stdout);
    if (rank != LATE_RANK)
        cudaStreamSynchronize(stream);
    pause();
}

static void run_ranks(int first, int count, int world)
{
    pid_t *children = calloc((size_t)count, sizeof *children);
    check(!children);
    for (int i = 0; i < count; i++) {
        children[i] = fork();
        check(children[i] < 0);
        if (children[i] == 0)
            be_rank(first + i, world);
    }
    getchar(); /* until standard input is closed */
    for (int i = 0; i < count; i++)
        kill(children[i], SIGKILL);
    while (wait(NULL) > 0)
        continue;
    free(children);
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, DECIMAL);
}

int main(int argc, char **argv)
{
    check(argc != 4);
    run_ranks(number(argv[1]), number(argv[2]), number(argv[3]));
    return 0;
}
#endif
