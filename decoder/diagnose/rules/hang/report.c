#include "decoder/diagnose/rules/hang/report.h"

#include <ctype.h>

#include "decoder/analyse/facts.h"
#include "decoder/analyse/hang/obstacles.h"
#include "decoder/analyse/words.h"
#include "decoder/base/sort.h"
#include "decoder/base/text.h"

/* Past this, further states share one group. */
#define MOST_GROUPS 8

void report_begin(struct report *report, const char *rule, enum finding_class class,
                  const struct step *step)
{
    map_free(&report->groups, NULL);
    report->groups = (struct map){0};
    report->inquiry->rule = rule_find(rule);
    struct finding *finding = say_new_finding(report->inquiry, class);
    finding->confidence = CONFIDENCE_LIKELY;
    if (!step)
        return;
    finding->call = step_call(report->arena, step);
    if (!finding->call)
        return;
    report->inquiry->process = *LIST_ADD(report->arena, &finding->processes) =
        step->member->process;
    finding->python = finding->call->python;
    finding->source = phrase_source(report->arena, finding->call->site, finding->python);
    *LIST_ADD(report->arena, &finding->chain) = finding->call->site->function->name;
}

void report_rank(struct report *report, const struct process *process, int job_rank)
{
    struct finding *finding = report->inquiry->finding;
    if (job_rank >= 0)
        *LIST_ADD(report->arena, &finding->ranks) = job_rank;
    if (process && (!finding->processes.count || finding->processes.items[0] != process))
        *LIST_ADD(report->arena, &finding->processes) = process;
    report->last_process = process;
}

const char *report_ranks(struct report *report, bool first)
{
    struct finding *finding = report->inquiry->finding;
    const struct process *process = report->last_process;
    finding->ranks.count = sort_unique(finding->ranks.items, finding->ranks.count);
    const char *ranks = process ? words_process(report->arena, process) : "a rank";
    if (finding->ranks.count)
        ranks = words_ranks(report->arena, finding->ranks.items, finding->ranks.count);
    const char *node = process && finding->ranks.count <= 1 ? facts_node(process) : NULL;
    char *phrase = node ? arena_printf(report->arena, "%s (node %s)", ranks, node)
                        : arena_strdup(report->arena, ranks);
    if (first)
        phrase[0] = (char)toupper((unsigned char)phrase[0]);
    return phrase;
}

void report_state(struct report *report, int job_rank, struct whereabouts state)
{
    struct finding *finding = report->inquiry->finding;
    if (job_rank < 0)
        return;
    if (finding->groups.count >= MOST_GROUPS && !map_get_text(&report->groups, state.phrase))
        state = (struct whereabouts){.phrase = "in other states"};
    void **slot = map_slot_text(&report->groups, state.phrase);
    if (!*slot) {
        *(size_t *)(*slot = ARENA_NEW(report->arena, size_t)) = finding->groups.count;
        *LIST_ADD(report->arena, &finding->groups) = (struct rank_group){
            .state = state.phrase, .python = state.python, .stack = state.stack};
    }
    *LIST_ADD(report->arena, &finding->groups.items[*(size_t *)*slot].ranks) = job_rank;
}

void report_step(struct report *report, const struct step *step)
{
    const struct member *member = step->member;
    const struct vigil *vigil = &report->hang->vigils[member->process_index];
    const struct site *site = step->operation ? step->operation->site : member->communicator->site;
    const char *next = "still in that call";
    if (!vigil->call || vigil->site != site)
        next = whereabouts_of(report->arena, member->process, vigil).phrase;
    const char *phrase =
        arena_printf(report->arena, "%s; %s", phrase_step(report->arena, step), next);
    report_state(report, member->job_rank, (struct whereabouts){.phrase = phrase});
}

void report_waiters(struct report *report, const struct obstacle *obstacle)
{
    for (size_t i = 0; i < obstacle->meeting->steps.count; i++) {
        const struct step *step = obstacle->meeting->steps.items[i];
        if (step->arrived && step_is_open(step))
            report_step(report, step);
    }
}

void report_clique(struct report *report, const struct obstacle *obstacle)
{
    const struct clique *clique = obstacle->meeting->clique;
    const struct communicator *communicator = obstacle->waiter->member->communicator;
    const char *source = phrase_source(report->arena, communicator->site, communicator->python);
    if (obstacle->meeting->kind != MEETING_JOIN && clique->size && source)
        say_evidence(report->inquiry, "%s has %s and was made at %s",
                     phrase_clique(report->arena, clique),
                     words_count(report->arena, (uint64_t)clique->size, "rank"), source);
    if (obstacle->untraced)
        say_evidence(report->inquiry, "no trace of %s that it may need",
                     words_count(report->arena, obstacle->untraced, "rank"));
}

void report_finish(struct report *report, size_t first_finding)
{
    const struct verdict *verdict = report->inquiry->verdict;
    for (size_t i = first_finding; i < verdict->findings.count; i++) {
        struct finding *finding = verdict->findings.items[i];
        finding->ranks.count = sort_unique(finding->ranks.items, finding->ranks.count);
        for (size_t n = 0; n < finding->groups.count; n++) {
            struct rank_group *group = &finding->groups.items[n];
            group->ranks.count = sort_unique(group->ranks.items, group->ranks.count);
        }
    }
    map_free(&report->groups, NULL);
}
