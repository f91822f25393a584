/* Streams and events. */
#include "tests/sim/driver/driver.h"

#include <stdlib.h>

struct CUevent_st {
    struct mark mark;
    double recorded;
    struct capture *capture; /* the one during which it was recorded */
};

static CUresult synchronize(CUstream handle)
{
    CUstream stream = queue_resolve(handle);
    if (capture_active(stream->capture))
        return capture_violate(stream->capture);
    if (stream == stream->context->null_stream)
        return queue_wait_all(stream->context, true);
    return queue_wait(queue_mark(stream));
}

static CUresult query(CUstream handle)
{
    CUstream stream = queue_resolve(handle);
    if (capture_active(stream->capture))
        return capture_violate(stream->capture);
    return queue_query(queue_mark(stream));
}

static CUresult record(CUevent event, CUstream handle)
{
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    CUstream stream = queue_resolve(handle);
    CUresult code = queue_submit(stream, (struct work){0});
    *event = (struct CUevent_st){queue_mark(stream), sim_now(), stream->capture};
    return code;
}

static CUresult wait_for_event(CUstream handle, CUevent event)
{
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    if (capture_active(event->capture))
        queue_resolve(handle)->capture = event->capture;
    return queue_submit(handle, (struct work){.after = event->mark});
}

static CUresult check_event(CUevent event)
{
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    if (capture_active(event->capture))
        return CUDA_ERROR_CAPTURED_EVENT;
    return capture_check_unsafe_call();
}

static CUresult give_elapsed(float *milliseconds, CUevent start, CUevent end)
{
    return GIVE(milliseconds, (float)((end->recorded - start->recorded) * 1000));
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    return CALL(CONTEXT, GIVE(stream, queue_create(context_current(), flags, 0)));
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    return CALL(CONTEXT, GIVE(stream, queue_create(context_current(), flags, priority)));
}

CUresult cuStreamDestroy(CUstream stream)
{
    return CALL(CONTEXT, stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE);
}

CUresult cuStreamGetPriority(CUstream stream, int *priority)
{
    return CALL(CONTEXT, GIVE(priority, queue_resolve(stream)->priority));
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    return CALL(CONTEXT, GIVE(flags, queue_resolve(stream)->flags));
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    return CALL(CONTEXT, GIVE(context, queue_resolve(stream)->context));
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return CALL(CONTEXT, synchronize(stream));
}

CUresult cuStreamSynchronize_ptsz(CUstream stream)
{
    return CALL(CONTEXT, synchronize(stream));
}

CUresult cuStreamQuery(CUstream stream)
{
    return CALL(CONTEXT, query(stream));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    return CALL(CONTEXT, wait_for_event(stream, event));
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn callback, void *data)
{
    return CALL(CONTEXT,
                queue_submit(stream, (struct work){.callback = callback, .callback_data = data}));
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    return CALL(CONTEXT, GIVE(event, driver_allocate(sizeof **event)));
}

CUresult cuEventDestroy(CUevent event)
{
    return CALL(CONTEXT, event ? (free(event), CUDA_SUCCESS) : CUDA_ERROR_INVALID_HANDLE);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return CALL(CONTEXT, record(event, stream));
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    return CALL(CONTEXT, record(event, stream));
}

CUresult cuEventQuery(CUevent event)
{
    return CALL(LOCK, check_event(event) ?: queue_query(event->mark));
}

CUresult cuEventSynchronize(CUevent event)
{
    return CALL(LOCK, check_event(event) ?: queue_wait(event->mark));
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return CALL(LOCK, queue_query(start->mark)
                          ?: queue_query(end->mark) ?: give_elapsed(milliseconds, start, end));
}

/* An event from another process is always complete. */
CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event)
{
    return CALL(CONTEXT, IF_SUPPORTED(SIM_IPC, GIVE(handle, (CUipcEventHandle){0})));
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle)
{
    return CALL(CONTEXT, IF_SUPPORTED(SIM_IPC, GIVE(event, driver_allocate(sizeof **event))));
}
