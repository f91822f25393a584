#include "decoder/commands/selection.h"

#include <ctype.h>
#include <stdlib.h>

#include "decoder/base/error.h"

/* Reads "4" or "4-7" and the comma after it. NULL if that is not what is there. */
static const char *take_range(const char *list, unsigned long *first, unsigned long *last)
{
    char *end;
    if (!isdigit((unsigned char)*list))
        return NULL;
    *first = *last = strtoul(list, &end, 10);
    if (*end == '-' && isdigit((unsigned char)end[1]))
        *last = strtoul(end + 1, &end, 10);
    if (*last < *first)
        return NULL;
    return *end == ',' && end[1] ? end + 1 : *end ? NULL : end;
}

static bool is_rank_list(const char *list)
{
    unsigned long first;
    unsigned long last;
    do
        list = take_range(list, &first, &last);
    while (list && *list);
    return list != NULL;
}

static bool has_listed_rank(const struct process *process, const char *list)
{
    unsigned long first;
    unsigned long last;
    while ((list = take_range(list, &first, &last))) {
        for (size_t i = 0; i < process->ranks.count; i++) {
            unsigned long rank = (unsigned long)process->ranks.items[i];
            if (first <= rank && rank <= last)
                return true;
        }
    }
    return false;
}

bool selection_make(struct selection *selection, const struct arguments *arguments)
{
    *selection = (struct selection){0};
    const char *ranks = arguments_get(arguments, "rank");
    if (ranks && !is_rank_list(ranks)) {
        error_usage(arguments->usage->name, "--rank needs ranks such as 3 or 0,4-7, not '%s'",
                    ranks);
        return false;
    }
    struct load_request request = {0};
    if (!report_request(arguments, &request) || !load_job(&selection->load, &request))
        return false;

    struct job *job = &selection->load.job;
    for (size_t i = 0; i < job->processes.count; i++)
        if (!ranks || has_listed_rank(job->processes.items[i], ranks))
            *LIST_ADD(&job->arena, &selection->processes) = job->processes.items[i];
    if (!selection->processes.count)
        error_print("none of the traces is of rank %s", ranks);
    return selection->processes.count > 0;
}

void selection_free(struct selection *selection)
{
    load_free(&selection->load);
}
