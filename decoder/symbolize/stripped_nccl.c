#include "decoder/symbolize/stripped_nccl.h"

#include "decoder/model/nccl_index.h"
#include "include/facts.h"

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
    if (nccl_index_sites(version, call->site->function->name, NULL, &site, 1) != 1 || site.guess)
        return;
    frame->function = site.function ? site.function : frame->function;
    frame->file = site.file;
    frame->line = site.line;
}
