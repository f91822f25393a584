#include "decoder/symbolize/stripped_nccl.h"

#include "decoder/model/nccl_index.h"
#include "include/facts.h"

enum {
    SITES_MAX = 32
};

/* The runtime inside NCCL calls the driver too. Those calls can be told from NCCL's own only if
 * every one of them is seen to be inside a runtime call. */
static bool is_made_by_nccl_source(const struct process *process, const struct call *call)
{
    if (call->site->function->library != API_DRIVER)
        return true;
    if (!text_same(process_fact(process, FACT_NCCL_RUNTIME_LEFT), "0") ||
        process_fact(process, FACT_NCCL_RUNTIME_GAP))
        return false;
    size_t count = call->enclosing.count;
    return call->depth == 0 ||
           (count && call->enclosing.items[count - 1]->function->library == API_NCCL);
}

/* Of several places, the function's name settles it if no other can have been inlined there. */
static bool find_only_site(const char *version, const char *call, const char *function,
                           struct nccl_site *site)
{
    struct nccl_site all[SITES_MAX];
    size_t count = nccl_index_sites(version, call, NULL, all, SITES_MAX);
    if (count == 1) {
        *site = all[0];
        return true;
    }
    if (count > SITES_MAX || !function || nccl_index_sites(version, call, function, site, 1) != 1)
        return false;
    size_t nearby = 0;
    for (size_t i = 0; i < count; i++)
        nearby += text_same(all[i].file, site->file) || text_ends_with(all[i].file, ".h");
    return nearby == 1;
}

void stripped_nccl_place(const struct process *process, const struct call *call)
{
    const struct stack *stack = call->site->stack;
    struct frame *frame = stack && stack->frames.count ? &stack->frames.items[0] : NULL;
    if (!frame || frame->file || !frame->module ||
        !text_starts_with(frame->module->name, "libnccl.so"))
        return;
    const char *version = process_fact(process, FACT_NCCL_VERSION);
    if (!version || !is_made_by_nccl_source(process, call))
        return;
    struct nccl_site site;
    if (!find_only_site(version, call->site->function->name, frame->function, &site) || site.guess)
        return;
    frame->function = site.function ? site.function : frame->function;
    frame->file = site.file;
    frame->line = site.line;
}
