/* These calls are made millions of times a second, so they bypass the thunk. Only a failure goes
 * through it, afterwards, as a call of a stand-in that returns the same code. */
#include "preload/intercept/verbs.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>

#include "preload/base/config.h"
#include "preload/base/log.h"
#include "preload/base/memory.h"
#include "preload/intercept/entries.h"
#include "preload/verbs/peers.h"

/* Some programs post until the queue is full. Past this many failures, one in this many is kept. */
#define FAILURES_IN_FULL 1024
#define IPV4_IN_GID 12

/* Each kind of NIC has its own functions, and gets its own three hooks. */
#define PROVIDERS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define ONE(index) +1 // NOLINT(bugprone-macro-parentheses)

static struct provider {
    verbs_poll *poll_cq; /* claims the slot */
    verbs_post *post_send, *post_recv;
} providers[PROVIDERS(ONE)];

static bool is_worth_recording(uint64_t *failures)
{
    uint64_t count = ADD(*failures, 1);
    return count <= FAILURES_IN_FULL || count % FAILURES_IN_FULL == 0;
}

static void *recorded(const char *name, void *stand_in)
{
    return entries_wrap((struct binding){
        .target = stand_in, .function = function_named(name, 0), .door = TRACE_DOOR_VERBS});
}

static int give_code(struct rdma_qp *qp, void *request, int code)
{
    (void)qp;
    (void)request;
    return code;
}

COLD static void record_post(const char *name, struct rdma_qp *qp, void *requests, int code)
{
    static uint64_t failures;
    int error = errno;
    if (is_worth_recording(&failures)) {
        __typeof__(&give_code) record = recorded(name, give_code);
        errno = error; /* which is the code, if that is -1 */
        record(qp, requests, code);
    }
    errno = error;
}

/* The arguments are those of ibv_poll_cq in tools/api/annotations/verbs.txt. */
typedef int completion_record(struct rdma_cq *cq, uint64_t wr_id, uint32_t status,
                              uint32_t vendor_err, uint32_t qp_num, const char *device,
                              uint8_t port, int gid_index, uint32_t path_mtu, uint64_t completions,
                              const char *peer_address, uint32_t peer_qp_num);

static int give_status(struct rdma_cq *cq, uint64_t wr_id, uint32_t status)
{
    (void)cq;
    (void)wr_id;
    return (int)status;
}

static void format_address(const struct peer *peer, char address[INET6_ADDRSTRLEN])
{
    static const uint8_t ipv4_prefix[IPV4_IN_GID] = {[10] = 0xff, [11] = 0xff};
    if (!peer->has_gid)
        (void)snprintf(address, INET6_ADDRSTRLEN, "LID %u", peer->lid);
    else if (memcmp(peer->gid, ipv4_prefix, sizeof ipv4_prefix) == 0)
        inet_ntop(AF_INET, peer->gid + IPV4_IN_GID, address, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, peer->gid, address, INET6_ADDRSTRLEN);
}

COLD static void record_completion(struct rdma_cq *cq, const struct rdma_completion *done,
                                   struct peer *known)
{
    static uint64_t failures;
    bool only_follows = known && known->is_broken && done->status == VERBS_STATUS_FLUSHED;
    if (known)
        known->is_broken = true;
    if (only_follows || !is_worth_recording(&failures))
        return;
    int error = errno;
    const struct peer peer = known ? *known : (struct peer){0};
    char address[INET6_ADDRSTRLEN] = "";
    if (known)
        format_address(&peer, address);
    completion_record *record = recorded("ibv_poll_cq", give_status);
    record(cq, done->wr_id, done->status, done->vendor_err, done->qp_num,
           known ? cq->context->device->name : "", peer.port, peer.has_gid ? peer.gid_index : -1,
           peer.path_mtu, peer.completions, address, peer.qp_num);
    errno = error;
}

/* A negative count says that the queue itself is broken, and gives no status. */
__attribute__((noinline)) static int check_completions(struct rdma_cq *cq, int count,
                                                       const struct rdma_completion *completions)
{
    if (count < 0)
        record_completion(cq, &(struct rdma_completion){.status = VERBS_STATUS_GENERAL}, NULL);
    for (int i = 0; i < count; i++) {
        struct peer *peer = peers_find(cq->context, completions[i].qp_num);
        if (unlikely(completions[i].status))
            record_completion(cq, &completions[i], peer);
        else if (peer)
            peer->completions++; /* two threads may lose a count between them, but never all */
    }
    return count;
}

HOT_INLINE int post(const char *name, verbs_post *real, struct rdma_qp *qp, void *requests,
                    void **bad_request)
{
    int code = real(qp, requests, bad_request);
    if (unlikely(code))
        record_post(name, qp, requests, code);
    return code;
}

#define DEFINE_HOOKS(index)                                                                        \
    static int poll_cq_##index(struct rdma_cq *cq, int wanted, struct rdma_completion *done)       \
    {                                                                                              \
        int count = providers[index].poll_cq(cq, wanted, done);                                    \
        return likely(count == 0) ? 0 : check_completions(cq, count, done);                        \
    }                                                                                              \
    static int post_send_##index(struct rdma_qp *qp, void *requests, void **bad_request)           \
    {                                                                                              \
        return post("ibv_post_send", providers[index].post_send, qp, requests, bad_request);       \
    }                                                                                              \
    static int post_recv_##index(struct rdma_qp *qp, void *requests, void **bad_request)           \
    {                                                                                              \
        return post("ibv_post_recv", providers[index].post_recv, qp, requests, bad_request);       \
    }
PROVIDERS(DEFINE_HOOKS)

/* A switch, because a table of pointers would cost every process its relocations. */
static struct provider hooks_of(size_t index)
{
#define HOOKS(each)                                                                                \
    case each:                                                                                     \
        return (struct provider){poll_cq_##each, post_send_##each, post_recv_##each};
    switch (index) {
        PROVIDERS(HOOKS)
    default:
        return (struct provider){0};
    }
}

/* Whether the slot now holds the context's functions. One that another thread is still filling is
 * passed over. */
static bool claim(struct provider *provider, const struct rdma_context *context)
{
    if (__sync_bool_compare_and_swap(&provider->poll_cq, NULL, context->poll_cq)) {
        STORE(provider->post_send, context->post_send);
        STORE(provider->post_recv, context->post_recv);
    }
    return LOAD(provider->poll_cq) == context->poll_cq &&
           LOAD(provider->post_send) == context->post_send &&
           LOAD(provider->post_recv) == context->post_recv;
}

static void after_open(const struct call *call)
{
    struct rdma_context *context = (struct rdma_context *)call->result[0];
    if (!config_door_is_open(TRACE_DOOR_VERBS) || !memory_is_readable(context, sizeof *context) ||
        (uintptr_t)context->device != call->integers[0] || !context->poll_cq ||
        !context->post_send || !context->post_recv)
        return;
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        struct provider hooks = hooks_of(i);
        if (context->poll_cq == hooks.poll_cq)
            return; /* a library in between passed on a device that was seen already */
        if (claim(&providers[i], context)) {
            context->poll_cq = hooks.poll_cq;
            context->post_send = hooks.post_send;
            context->post_recv = hooks.post_recv;
            return;
        }
    }
    log_warning("more than %zu kinds of RDMA device were opened; the rest go untraced",
                COUNT_OF(providers));
}

static void after_modify(const struct call *call)
{
    const struct rdma_qp *qp = (const struct rdma_qp *)call->integers[0];
    const struct rdma_qp_attributes *attributes = (const void *)call->integers[1];
    if (memory_is_readable(qp, sizeof *qp) && memory_is_readable(attributes, sizeof *attributes))
        peers_note(qp, attributes, (int)call->integers[2]);
}

COLD void verbs_observe(const struct call *call)
{
    if (call->flags & TRACE_CALL_FAILED)
        return;
    if (call->function->action == API_ACTION_OPEN_VERBS_DEVICE)
        after_open(call);
    else if (call->function->action == API_ACTION_MODIFY_QUEUE_PAIR)
        after_modify(call);
}
