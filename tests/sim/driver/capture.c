/* Stream capture and its rules. A graph holds nothing, and its launch is one piece of work. */
#include "tests/sim/driver/driver.h"

#include <pthread.h>
#include <stdlib.h>

/* NCCL gives each graph one of these, and cannot shut down until it is released. */
struct CUuserObject_st {
    CUhostFn destroy;
    void *data;
    CUuserObject next;
};

struct capture {
    CUstream origin;
    pthread_t thread;
    CUstreamCaptureMode mode;
    CUstreamCaptureStatus status;
    cuuint64_t id;
    CUuserObject objects;
    struct capture *next;
};

/* Never freed, since streams and events keep pointing to them. */
static struct capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode;

bool capture_active(const struct capture *capture)
{
    return capture && capture->status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUresult capture_add(struct capture *capture)
{
    bool invalidated = capture->status == CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult capture_violate(struct capture *capture)
{
    capture->status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

/* The rules are those documented for cuThreadExchangeStreamCaptureMode. */
static bool forbids_this_thread(const struct capture *capture)
{
    if (pthread_equal(capture->thread, pthread_self()))
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
               thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void)
{
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (capture_active(capture) && forbids_this_thread(capture))
            return capture_violate(capture);
    return CUDA_SUCCESS;
}

static CUresult begin(CUstream stream, CUstreamCaptureMode mode)
{
    if (stream == stream->context->null_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (capture_active(stream->capture))
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = driver_allocate(sizeof *capture);
    *capture = (struct capture){.origin = stream,
                                .thread = pthread_self(),
                                .mode = mode,
                                .status = CU_STREAM_CAPTURE_STATUS_ACTIVE,
                                .id = captures ? captures->id + 1 : 1,
                                .next = captures};
    captures = stream->capture = capture;
    return CUDA_SUCCESS;
}

static CUresult end(CUstream stream, CUgraph *graph)
{
    struct capture *capture = stream->capture;
    if (!capture_active(capture))
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    CUresult code = capture_add(capture);
    capture->status = CU_STREAM_CAPTURE_STATUS_NONE;
    *graph = code ? NULL : (CUgraph)capture;
    return code;
}

static CUresult describe(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                         CUgraph *graph, const CUgraphNode **dependencies, size_t *count)
{
    struct capture *capture = stream->capture;
    if (!capture_active(capture))
        return GIVE(status, CU_STREAM_CAPTURE_STATUS_NONE);
    if (id)
        *id = capture->id;
    if (graph)
        *graph = (CUgraph)capture;
    if (dependencies)
        *dependencies = NULL;
    if (count)
        *count = 0;
    return GIVE(status, capture->status);
}

static CUresult exchange_mode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

static CUresult create_object(CUuserObject *object, void *data, CUhostFn destroy)
{
    *object = driver_allocate(sizeof **object);
    **object = (struct CUuserObject_st){destroy, data, NULL};
    return CUDA_SUCCESS;
}

static CUresult retain_object(struct capture *graph, CUuserObject object)
{
    object->next = graph->objects;
    graph->objects = object;
    return CUDA_SUCCESS;
}

static CUresult release_objects(struct capture *graph)
{
    for (CUuserObject object; graph && (object = graph->objects);) {
        graph->objects = object->next;
        object->destroy(object->data);
        free(object);
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    return CALL(CONTEXT, begin(queue_resolve(stream), mode));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    return CALL(CONTEXT, end(queue_resolve(stream), graph));
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return CALL(CONTEXT, describe(queue_resolve(stream), status, NULL, NULL, NULL, NULL));
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **dependencies, size_t *count)
{
    return CALL(CONTEXT, describe(queue_resolve(stream), status, id, graph, dependencies, count));
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    return CALL(INIT, exchange_mode(mode));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    return CALL(CONTEXT, graph ? GIVE(executable, (CUgraphExec)graph) : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    return CALL(CONTEXT, queue_submit(stream, (struct work){0}));
}

CUresult cuGraphDestroy(CUgraph graph)
{
    return CALL(INIT, CUDA_SUCCESS);
}

/* A graph and its executable are one object here, which ends with the executable. */
CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return CALL(LOCK, release_objects((struct capture *)executable));
}

CUresult cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned references,
                            unsigned flags)
{
    return CALL(INIT, create_object(object, data, destroy));
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    return CALL(LOCK, retain_object((struct capture *)graph, object));
}
