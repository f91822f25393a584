#include "decoder/analyse/parting.h"

#include "decoder/analyse/hang/meeting.h"
#include "decoder/base/map.h"
#include "decoder/base/sort.h"
#include "decoder/base/text.h"

/* The member's next collective from `*index` on, or NULL. */
static const struct operation *next_collective(const struct member *member, size_t *index)
{
    const struct collectives *collectives = &member->process->collectives;
    while (*index < collectives->operations.count) {
        const struct operation *operation = &collectives->operations.items[(*index)++];
        if (operation->communicator == member->communicator && operation->site &&
            operation_action(operation) == API_ACTION_COLLECTIVE &&
            operation->state != OPERATION_CAPTURED)
            return operation;
    }
    return NULL;
}

static void choose_sequence(const struct clique *clique, struct parting *parting)
{
    struct map first_seen = {0};
    uint64_t difference = UINT64_MAX;
    uint64_t least_issued = UINT64_MAX;
    uint64_t most_issued = 0;
    uint64_t finished = 0;
    for (size_t i = 0; i < clique->members.count; i++) {
        const struct member *member = clique->members.items[i];
        uint64_t issued = member->communicator->issued;
        least_issued = issued < least_issued ? issued : least_issued;
        most_issued = issued > most_issued ? issued : most_issued;
        size_t index = 0;
        for (const struct operation *operation; (operation = next_collective(member, &index));) {
            void **seen = map_slot_number(&first_seen, operation->sequence);
            if (!*seen)
                *seen = (void *)operation;
            if (operation->sequence < difference &&
                operations_compare(*seen, operation) != DISAGREE_NOT)
                difference = operation->sequence;
            if (operation->state == OPERATION_FINISHED && operation->sequence > finished)
                finished = operation->sequence;
        }
    }
    map_free(&first_seen, NULL);
    if (least_issued < most_issued && least_issued < difference)
        difference = least_issued + 1;
    parting->differs = difference != UINT64_MAX;
    parting->sequence = parting->differs         ? difference
                        : finished < most_issued ? finished + 1
                                                 : most_issued;
    parting->first_sequence =
        parting->sequence > PARTING_COLUMNS / 2 ? parting->sequence - PARTING_COLUMNS / 2 : 1;
}

/* Equal for rows that would be drawn alike. */
static void describe_row(struct text *key, const struct parting *parting,
                         const struct parting_row *row)
{
    text_truncate(key, 0);
    for (size_t column = 0; column < PARTING_COLUMNS; column++) {
        const struct operation *operation = row->operations[column];
        if (!operation) {
            text_add(key, parting->first_sequence + column > row->issued ? "-" : "?");
            continue;
        }
        const struct frame *frame = operation->python && operation->python->frames.count
                                        ? &operation->python->frames.items[0]
                                        : NULL;
        text_add_format(key, "%s %llu %u %u %d %u;", operation->site->function->name,
                        (unsigned long long)operation->count, operation->data_type,
                        operation->state, operation->peer, frame ? frame->line : 0);
    }
}

static void add_rows(struct arena *arena, const struct clique *clique, struct parting *parting)
{
    struct map rows = {0};
    struct text key = {0};
    for (size_t i = 0; i < clique->members.count; i++) {
        const struct member *member = clique->members.items[i];
        struct parting_row row = {.issued = member->communicator->issued};
        size_t index = 0;
        for (const struct operation *operation; (operation = next_collective(member, &index));)
            if (operation->sequence - parting->first_sequence < PARTING_COLUMNS)
                row.operations[operation->sequence - parting->first_sequence] = operation;
        describe_row(&key, parting, &row);
        void **slot = map_slot_text(&rows, text_get(&key));
        if (!*slot)
            *LIST_ADD(arena, &parting->rows) = *slot = arena_copy(arena, &row, sizeof row);
        struct parting_row *alike = *slot;
        if (member->job_rank >= 0)
            *LIST_ADD(arena, &alike->ranks) = member->job_rank;
    }
    for (size_t i = 0; i < parting->rows.count; i++) {
        struct parting_row *row = parting->rows.items[i];
        row->ranks.count = sort_unique(row->ranks.items, row->ranks.count);
    }
    text_free(&key);
    map_free(&rows, NULL);
}

static int by_interest(const void *left, const void *right)
{
    const struct parting *one = *(struct parting *const *)left;
    const struct parting *other = *(struct parting *const *)right;
    return one->differs != other->differs ? COMPARE(other->differs, one->differs)
                                          : COMPARE(one->index, other->index);
}

void partings_build(struct arena *arena, const struct job *job, struct partings *partings)
{
    struct cliques cliques = {0};
    cliques_build(arena, job, &cliques);
    *partings = (struct partings){0};
    for (size_t i = 0; i < cliques.all.count; i++) {
        const struct clique *clique = cliques.all.items[i];
        struct parting parting = {
            .name = clique->name, .index = clique->index, .size = clique->size};
        choose_sequence(clique, &parting);
        if (parting.sequence == 0)
            continue;
        add_rows(arena, clique, &parting);
        *LIST_ADD(arena, &partings->all) = arena_copy(arena, &parting, sizeof parting);
    }
    SORT(partings->all.items, partings->all.count, by_interest);
}
