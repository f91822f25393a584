#include "preload/collectives/snapshot.h"

#include "include/collectives.h"
#include "preload/base/config.h"
#include "preload/python/store.h"
#include "preload/ring/file.h"

static PER_TRACE struct trace_python_threads *stored;
static PER_TRACE uint64_t last_taken;

void snapshot_take(uint64_t now, enum kept_room room)
{
    last_taken = now;
    struct trace_python_threads found = {0};
    python_store_threads(&found, room);
    if (found.count && !stored && (stored = kept_begin(TRACE_PYTHON_THREADS, sizeof *stored, room)))
        kept_end();
    if (!stored)
        return;
    STORE(stored->time, 0);
    found.record = stored->record;
    *stored = found;
    STORE(stored->time, now);
}

void snapshot_take_if_quiet(uint64_t last_work, uint64_t now)
{
    if (now <= last_work || file_ticks_to_ns(now - last_work) < config()->stall_ns / 2)
        return;
    if (last_taken <= last_work || now - last_work >= 2 * (last_taken - last_work))
        snapshot_take(now, KEPT_ORDINARY);
}
