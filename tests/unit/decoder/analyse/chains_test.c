/* NCCL's proxy thread races the thread that exits. Real runs seldom give the awkward orders. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "decoder/analyse/calls.h"
#include "decoder/diagnose/diagnose.h"
#include "include/facts.h"

#define MS_NS (SECOND_NS / 1000)

enum {
    NOT_SUPPORTED = 801,
    MAIN = 1,
    PROXY = 2,
    /* Milliseconds. */
    FIRST_FAILURE = 10,
    INIT_RETURNS = 20,
    EXIT_BEGINS = 24,
    LAST_MOMENT = 30,
};

static const struct function INIT = {
    .name = "ncclCommInitRank", .library = API_NCCL, .action = API_ACTION_COMM_INIT};
static const struct function SHARE = {.name = "cudaIpcGetMemHandle", .library = API_RUNTIME};
static const struct function ALLOCATE = {.name = "cudaMalloc", .library = API_RUNTIME};
static const struct module NCCL = {.path = "libnccl.so.2", .name = "libnccl.so.2", .build_id = ""};
static struct frame frames[] = {
    {.function = "p2pRecvProxySetup", .file = "transport/p2p.cc", .line = 451, .module = &NCCL},
    {.function = "ncclProxyService", .file = "proxy.cc", .line = 1109, .module = &NCCL},
};
static struct stack on_proxy = {.frames = {.items = frames, .count = 2}, .symbolized = true};

static struct call *add_call(struct process *process, const struct site *site, int thread,
                             int begins, int ends)
{
    struct call *call = LIST_ADD(&process->arena, &process->history);
    *call = (struct call){.site = site,
                          .thread = (uint32_t)thread,
                          .tid = (uint32_t)thread,
                          .ordinal = process->history.count,
                          .repeat = 1,
                          .timed = true,
                          .time_ns = begins * MS_NS,
                          .duration_ns = (ends - begins) * MS_NS};
    return call;
}

static void fail_call(struct process *process, struct call *call, int code)
{
    call->failed = true;
    call->code = code;
    size_t count = process->failures.count;
    struct failure *last = count ? &process->failures.items[count - 1] : NULL;
    if (last && last->first.site == call->site) {
        last->last = *call;
        last->count++;
    } else {
        *LIST_ADD(&process->arena, &process->failures) = (struct failure){*call, *call, 1, 0};
    }
}

static void check_order(const struct site *first, const struct site *second, int begins, int ends,
                        enum ending ending)
{
    struct job job = {0};
    struct process *process = job_add_process(&job, ORIGIN_TRACE, "trace");
    process->pid = MAIN;
    process->ending = ending;
    process->status = 1;
    process->exit_began_ns = EXIT_BEGINS * MS_NS;
    process->last_seen_ns = LAST_MOMENT * MS_NS;
    process_set_fact(process, FACT_NCCL_VERSION, "2.14.3");

    const struct site init_site = {.function = &INIT};
    const struct site allocation = {.function = &ALLOCATE, .stack = &on_proxy};
    struct call *outer = add_call(process, &init_site, MAIN, 1, INIT_RETURNS);
    outer->message = "Proxy Call to rank 1 failed (Setup)";
    fail_call(process, outer, NCCL_REMOTE_ERROR);
    fail_call(process, add_call(process, first, PROXY, FIRST_FAILURE, FIRST_FAILURE + 1),
              NOT_SUPPORTED);
    add_call(process, &allocation, PROXY, FIRST_FAILURE + 1, FIRST_FAILURE + 2);
    fail_call(process, add_call(process, second, PROXY, begins, ends), NOT_SUPPORTED);

    struct verdict verdict = {0};
    diagnose_job(&job, &verdict);
    const struct finding *cause = verdict.findings.items[0];
    const struct call *call = cause->call;
    if (cause->class != CLASS_CAUSE || !call || call->site->function != &SHARE ||
        call->code != NOT_SUPPORTED)
        fail_msg("with the second failure from %d to %d ms: %s", begins, ends, cause->summary);
    assert_string_equal(cause->source, "transport/p2p.cc:456"); /* as NCCL logs it */
    assert_string_equal(cause->chain.items[0], "ncclCommInitRank");
    for (size_t i = 1; i < verdict.findings.count; i++)
        assert_int_equal(verdict.findings.items[i]->class, CLASS_EXPECTED);
    arena_free(&verdict.arena);
    job_free(&job);
}

static void the_cause_is_the_same_whenever_the_next_channel_fails(void **state)
{
    (void)state;
    const struct site sites[] = {{.function = &SHARE, .stack = &on_proxy},
                                 {.function = &SHARE, .stack = &on_proxy}};
    for (int begins = FIRST_FAILURE + 3; begins < LAST_MOMENT; begins++) {
        for (int ends = begins + 1; ends <= LAST_MOMENT; ends++) {
            for (size_t second = 0; second < 2; second++) {
                check_order(&sites[0], &sites[second], begins, ends, ENDING_EXITED);
                check_order(&sites[0], &sites[second], begins, ends, ENDING_DIED);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cause_is_the_same_whenever_the_next_channel_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
