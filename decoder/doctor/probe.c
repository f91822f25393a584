/* Which tries `--probe` makes, and the facts that come of them. */
#include <stdlib.h>
#include <sys/wait.h>

#include "decoder/analyse/facts.h"
#include "decoder/base/progress.h"
#include "decoder/doctor/children.h"
#include "decoder/doctor/doctor.h"
#include "include/gpu_name.h"
#include "include/probe.h"

static const char *const tests_of_each_gpu[] = {
    PROBE_POOLS, PROBE_VIRTUAL_MEMORY, PROBE_IPC, PROBE_MANAGED_MEMORY, PROBE_HOST_REGISTRATION,
};

/* Tries of one test that use different GPUs, and so can run at once. */
struct round {
    struct process *host;
    const char *program;
    unsigned limit_s;

    const char *test;
    struct child children[PROBE_GPUS_MAX];
    const char *subjects[PROBE_GPUS_MAX];
    size_t count;
};

static void set_result(struct round *round, const char *subject, const char *key, const char *value)
{
    struct process *host = round->host;
    process_set_fact(host,
                     arena_printf(&host->arena, PROBE_PREFIX "%s.%s.%s", round->test, subject, key),
                     value);
}

static void list_subject(struct round *round, const char *subject)
{
    struct process *host = round->host;
    const char *key = arena_printf(&host->arena, PROBE_PREFIX "%s", round->test);
    const char *list = process_fact(host, "%s", key);
    process_set_fact(host, key,
                     list ? arena_printf(&host->arena, "%s %s", list, subject) : subject);
}

/* Returns the child's own result, or NULL if it gave none. */
static const char *keep_report(struct round *round, const char *subject, char *report)
{
    const char *result = NULL;
    const char *call = "";
    char *rest = NULL;
    for (char *key = strtok_r(report, "\n", &rest); key; key = strtok_r(NULL, "\n", &rest)) {
        char *value = strchr(key, ' ');
        if (!value)
            continue;
        *value++ = '\0';
        if (text_same(key, PROBE_KEY_RESULT))
            result = value;
        else if (text_same(key, PROBE_KEY_CALL))
            call = value;
        else if (text_same(key, PROBE_KEY_CODE) || text_same(key, PROBE_KEY_DETAIL))
            set_result(round, subject, key, value);
        else
            process_set_fact(round->host, key, value);
    }
    if (!result || text_same(result, PROBE_FAILED))
        set_result(round, subject, PROBE_KEY_CALL, call);
    return result;
}

static void keep_outcome(struct round *round, const char *subject, struct child *child)
{
    struct arena *arena = &round->host->arena;
    const char *result = keep_report(round, subject, arena_strdup(arena, text_get(&child->report)));
    text_free(&child->report);
    const char *detail = NULL;
    if (child->start_error) {
        result = PROBE_SKIPPED;
        detail = arena_printf(arena, "%s: %s", round->program, strerror(child->start_error));
    } else if (!result && child->timed_out) {
        result = PROBE_HUNG;
        detail = arena_printf(arena, "%u s", round->limit_s);
    } else if (!result) {
        result = PROBE_CRASHED;
        detail = WIFSIGNALED(child->wait_status)
                     ? arena_printf(arena, "signal %d", WTERMSIG(child->wait_status))
                 : WEXITSTATUS(child->wait_status)
                     ? arena_printf(arena, "exit status %d", WEXITSTATUS(child->wait_status))
                     : "no result";
    }
    list_subject(round, subject);
    set_result(round, subject, PROBE_KEY_RESULT, result);
    if (detail)
        set_result(round, subject, PROBE_KEY_DETAIL, detail);
}

/* A negative number stands for no GPU. */
static void add_try(struct round *round, int gpu, int peer)
{
    struct arena *arena = &round->host->arena;
    const char *first = gpu < 0 ? NULL : arena_printf(arena, "%d", gpu);
    const char *second = peer < 0 ? NULL : arena_printf(arena, "%d", peer);
    round->subjects[round->count] = second  ? arena_printf(arena, "%s-%s", first, second)
                                    : first ? first
                                            : PROBE_ALL;
    round->children[round->count++] =
        (struct child){.arguments = {round->program, round->test, first, second}};
}

static void run_round(struct round *round)
{
    children_run(round->children, round->count, round->limit_s);
    for (size_t i = 0; i < round->count; i++)
        keep_outcome(round, round->subjects[i], &round->children[i]);
    round->count = 0;
    progress_step();
}

static void try_once(struct round *round, const char *test)
{
    round->test = test;
    add_try(round, -1, -1);
    run_round(round);
}

/* The pairs whose numbers differ by the same bits share no GPU, and every pair has such bits. */
static void try_pairs(struct round *round, int gpu_count)
{
    round->test = PROBE_PEER_COPY;
    for (int bits = 1; bits < PROBE_GPUS_MAX; bits++) {
        for (int gpu = 0; gpu < gpu_count; gpu++)
            if (gpu < (gpu ^ bits) && (gpu ^ bits) < gpu_count)
                add_try(round, gpu, gpu ^ bits);
        if (round->count > 0)
            run_round(round);
    }
}

static void classify_gpu(struct process *host, int gpu)
{
    const char *name = process_fact(host, FACT_GPU_FORMAT, gpu, FACT_GPU_NAME);
    if (!name)
        return;
    process_set_fact(host, arena_printf(&host->arena, FACT_GPU_FORMAT, gpu, FACT_GPU_VGPU),
                     gpu_name_is_vgpu(name) ? "1" : "0");
    process_set_fact(host, arena_printf(&host->arena, FACT_GPU_FORMAT, gpu, FACT_GPU_MIG),
                     gpu_name_is_mig(name) ? "1" : "0");
}

void doctor_probe(struct process *host, const char *program, unsigned limit_s)
{
    struct round round = {.host = host, .program = program, .limit_s = limit_s};
    try_once(&round, PROBE_DRIVER);
    int64_t count = facts_number(process_fact(host, FACT_GPU_COUNT));
    const char *result = process_fact(host, PROBE_PREFIX PROBE_DRIVER "." PROBE_ALL ".result");
    if (!text_same(result, PROBE_OK) || count <= 0 || count > PROBE_GPUS_MAX)
        return;

    for (int gpu = 0; gpu < count; gpu++)
        classify_gpu(host, gpu);
    progress_begin("Probing", COUNT_OF(tests_of_each_gpu) + (size_t)count + 1);
    for (size_t i = 0; i < COUNT_OF(tests_of_each_gpu); i++) {
        round.test = tests_of_each_gpu[i];
        for (int gpu = 0; gpu < count; gpu++)
            add_try(&round, gpu, -1);
        run_round(&round);
    }
    try_once(&round, PROBE_MULTICAST);
    try_once(&round, PROBE_NCCL);
    /* Last, because a copy that hangs may leave the GPUs unfit for any other try. */
    try_pairs(&round, (int)count);
    progress_end();
}
