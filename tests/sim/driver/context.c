/* Contexts, and each thread's stack of them. */
#include "tests/sim/driver/driver.h"

#define MAX_PUSHED 16
#define HIGHEST_PRIORITY (-5)
#define DEFAULT_LIMIT 1024

static struct CUctx_st contexts[SIM_MAX_DEVICES];
static _Thread_local CUcontext pushed[MAX_PUSHED];
static _Thread_local int top;

CUcontext context_current(void)
{
    return pushed[top];
}

CUcontext context_of(CUdevice device)
{
    CUcontext context = &contexts[device];
    if (!context->null_stream) {
        context->device = device;
        context->null_stream = queue_create(context, CU_STREAM_DEFAULT, 0);
    }
    return context;
}

static CUresult retain(CUcontext *context, CUdevice device)
{
    if (!device_exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    contexts[device].active = true;
    return GIVE(context, context_of(device));
}

static CUresult push(CUcontext context)
{
    if (top + 1 == MAX_PUSHED)
        sim_die("more than %d contexts pushed", MAX_PUSHED);
    pushed[++top] = context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *context)
{
    if (!pushed[top])
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = pushed[top];
    pushed[top] = NULL;
    if (top)
        top--;
    return CUDA_SUCCESS;
}

static CUresult enable_peer(CUcontext peer)
{
    CUcontext context = context_current();
    if (!sim_has(SIM_P2P) || peer == context)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (context->peers & 1U << peer->device)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    context->peers |= 1U << peer->device;
    return CUDA_SUCCESS;
}

static CUresult give_priorities(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = HIGHEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    return CALL(LOCK, retain(context, device));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    return CALL(INIT, CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    return CALL(INIT, device_exists(device)
                          ? GIVE(flags, 0) ?: GIVE(active, contexts[device].active)
                          : CUDA_ERROR_INVALID_DEVICE);
}

CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device)
{
    return CALL(LOCK, retain(context, device) ?: push(*context));
}

CUresult cuCtxDestroy(CUcontext context)
{
    return CALL(INIT, context == context_current() ? pop(NULL) : CUDA_SUCCESS);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    return CALL(INIT, GIVE(context, context_current()));
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    return CALL(INIT, (pushed[top] = context, CUDA_SUCCESS));
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    return CALL(INIT, push(context));
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    return CALL(INIT, pop(context));
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return CALL(INIT, context_current() ? GIVE(device, context_current()->device)
                                        : CUDA_ERROR_INVALID_CONTEXT);
}

CUresult cuCtxSynchronize(void)
{
    return CALL(NO_CAPTURE, queue_wait_all(context_current(), false));
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    return CALL(CONTEXT, enable_peer(peer));
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    return CALL(CONTEXT, give_priorities(least, greatest));
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    return CALL(CONTEXT, CUDA_SUCCESS);
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    return CALL(CONTEXT, GIVE(value, DEFAULT_LIMIT));
}
