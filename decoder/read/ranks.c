#include "decoder/read/ranks.h"

#include <ctype.h>

#include "decoder/base/map.h"
#include "decoder/base/sort.h"
#include "include/facts.h"

enum {
    MOST_RANKS = 1 << 24,
    MOST_RANKS_IN_A_PROCESS = 1024,
};

bool ranks_membership(const struct call *milestone, struct membership *membership)
{
    enum api_action action = milestone->site->function->action;
    if (action != API_ACTION_COMM_INIT && action != API_ACTION_COMM_INIT_ALL)
        return false;
    const struct value *size = call_role(milestone, API_ROLE_RANK_COUNT);
    if (!size || size->number == 0 || size->number > MOST_RANKS)
        return false;
    *membership = (struct membership){.rank = -1, .size = (int)size->number};
    if (action == API_ACTION_COMM_INIT_ALL)
        return size->number <= MOST_RANKS_IN_A_PROCESS;

    const struct value *rank = call_role(milestone, API_ROLE_RANK);
    const struct value *id = call_role(milestone, API_ROLE_UNIQUE_ID);
    if (!rank || rank->number >= size->number)
        return false;
    membership->rank = (int)rank->number;
    membership->id = id ? id->number : 0;
    return true;
}

int ranks_label(const struct process *process, const char *key)
{
    const char *label = process_fact(process, "%s", key);
    if (!label || !isdigit((unsigned char)*label))
        return -1;
    char *end;
    unsigned long number = strtoul(label, &end, 10);
    return *end || number > MOST_RANKS ? -1 : (int)number;
}

static int widest_communicator(struct process **processes, size_t count)
{
    int widest = 0;
    struct membership membership;
    for (size_t i = 0; i < count; i++)
        for (size_t m = 0; m < processes[i]->milestones.count; m++)
            if (ranks_membership(&processes[i]->milestones.items[m], &membership) &&
                membership.size > widest)
                widest = membership.size;
    return widest;
}

/* Takes the process's ranks in the first communicator of that size that it joined. */
static void take_nccl_ranks(struct process *process, int size)
{
    uint64_t id = 0;
    for (size_t i = 0; i < process->milestones.count; i++) {
        struct membership membership;
        if (!ranks_membership(&process->milestones.items[i], &membership) ||
            membership.size != size || (process->ranks.count && membership.id != id))
            continue;
        id = membership.id;
        if (membership.rank >= 0) {
            *LIST_ADD(&process->arena, &process->ranks) = membership.rank;
            continue;
        }
        for (int rank = 0; rank < size; rank++)
            *LIST_ADD(&process->arena, &process->ranks) = rank;
        break;
    }
    process->ranks.count = sort_unique(process->ranks.items, process->ranks.count);
}

/* If processes with different labels have the same rank, then even the widest communicators are
 * only parts of the job, and its labels are the better guide. */
static bool only_subgroups(struct process **processes, size_t count)
{
    struct map holders = {0};
    bool clash = false;
    for (size_t i = 0; i < count && !clash; i++) {
        if (!processes[i]->ranks.count)
            continue;
        void **holder = map_slot_number(&holders, (uint64_t)processes[i]->ranks.items[0]);
        clash = *holder && ranks_label(*holder, FACT_RANK) != ranks_label(processes[i], FACT_RANK);
        *holder = processes[i];
    }
    map_free(&holders, NULL);
    return clash;
}

void ranks_assign(struct process **processes, size_t count)
{
    int widest = widest_communicator(processes, count);
    for (size_t i = 0; i < count; i++)
        take_nccl_ranks(processes[i], widest);
    bool prefer_labels = only_subgroups(processes, count);

    for (size_t i = 0; i < count; i++) {
        struct process *process = processes[i];
        int label = ranks_label(process, FACT_RANK);
        process->world_size = widest;
        if (label < 0 || (process->ranks.count && !prefer_labels))
            continue;
        process->ranks.count = 0;
        *LIST_ADD(&process->arena, &process->ranks) = label;
        int world_label = ranks_label(process, FACT_WORLD_SIZE);
        if (prefer_labels || label >= widest)
            process->world_size = world_label > label ? world_label : 0;
    }
}
