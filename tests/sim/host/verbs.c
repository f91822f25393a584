/* A simulated libibverbs with one RoCE port, whose sends complete at once. With SIM_MEMLOCK=1 it
 * obeys the real memlock limit. SIM_FAIL takes errno values here, and "completion:STATUS" fails a
 * completion. */
#include "tests/sim/core/core.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#undef ibv_reg_mr
#undef ibv_query_port

#define QUEUE_DEPTH 256
#define ENTRY_BYTES 64
#define VENDOR_ERROR 129
#define FIRST_QP_NUMBER 300

struct queue {
    struct ibv_cq cq;
    struct ibv_wc done[QUEUE_DEPTH];
    int count;
};

static struct ibv_device device = {.name = "mlx5_0", .dev_name = "uverbs0"};

static int pin(size_t bytes)
{
    static size_t pinned;
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (sim_number("SIM_MEMLOCK", 0) && pinned + bytes > limit.rlim_cur)
        return ENOMEM;
    pinned += bytes;
    return 0;
}

/* A zeroed object, or NULL with errno set. */
static void *create(const char *function, size_t size, size_t pinned_bytes)
{
    int error = sim_enter(function);
    error = sim_leave(error ? error : pin(pinned_bytes));
    if (!error)
        return calloc(1, size);
    errno = error;
    return NULL;
}

static int poll_cq(struct ibv_cq *cq, int wanted, struct ibv_wc *wc)
{
    struct queue *queue = (struct queue *)cq;
    int given = queue->count < wanted ? queue->count : wanted;
    for (int i = 0; i < queue->count; i++)
        *(i < given ? &wc[i] : &queue->done[i - given]) = queue->done[i];
    queue->count -= given;
    return given;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    struct queue *queue = (struct queue *)qp->send_cq;
    for (; wr; wr = wr->next) {
        int error = queue->count < QUEUE_DEPTH ? sim_apply_switches("ibv_post_send") : ENOMEM;
        if (error) {
            *bad_wr = wr;
            return error;
        }
        int status =
            qp->state == IBV_QPS_ERR ? IBV_WC_WR_FLUSH_ERR : sim_apply_switches("completion");
        if (status)
            qp->state = IBV_QPS_ERR;
        queue->done[queue->count++] = (struct ibv_wc){.wr_id = wr->wr_id,
                                                      .status = status,
                                                      .vendor_err = status ? VENDOR_ERROR : 0,
                                                      .qp_num = qp->qp_num};
    }
    return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    *bad_wr = wr;
    return sim_apply_switches("ibv_post_recv");
}

struct ibv_device **ibv_get_device_list(int *count)
{
    struct ibv_device **list = create(__func__, 2 * sizeof *list, 0);
    *count = list != NULL;
    if (list)
        list[0] = &device;
    return list;
}

struct ibv_context *ibv_open_device(struct ibv_device *opened)
{
    struct ibv_context *context = create(__func__, sizeof *context, 0);
    if (context) {
        context->device = opened;
        context->ops.poll_cq = poll_cq;
        context->ops.post_send = post_send;
        context->ops.post_recv = post_recv;
    }
    return context;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = create(__func__, sizeof *pd, 0);
    if (pd)
        pd->context = context;
    return pd;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return create(__func__, sizeof(struct ibv_mr), length);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    return create(__func__, sizeof(struct ibv_mr), 0);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    struct ibv_cq *cq = create(__func__, sizeof(struct queue), (size_t)cqe * ENTRY_BYTES);
    if (cq)
        cq->context = context;
    return cq;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
    static uint32_t next_number = FIRST_QP_NUMBER;
    struct ibv_qp *qp = create(__func__, sizeof *qp, (size_t)init->cap.max_send_wr * ENTRY_BYTES);
    if (qp) {
        qp->context = pd->context;
        qp->send_cq = init->send_cq;
        qp->qp_num = next_number++;
    }
    return qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
    int error = sim_leave(sim_enter(__func__));
    if (!error)
        qp->state = attr->qp_state;
    return error;
}

/* The rest is what stock NCCL needs besides. */

const char *ibv_get_device_name(struct ibv_device *named)
{
    return named->name;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
    *attributes = (struct ibv_device_attr){.phys_port_cnt = 1, .max_qp = QUEUE_DEPTH};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *compat)
{
    struct ibv_port_attr *attributes = (struct ibv_port_attr *)compat;
    attributes->state = IBV_PORT_ACTIVE;
    attributes->link_layer = IBV_LINK_LAYER_ETHERNET;
    attributes->active_mtu = IBV_MTU_4096;
    attributes->active_speed = attributes->active_width = 2;
    attributes->gid_tbl_len = 1;
    return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
    *gid = (union ibv_gid){.raw = {[10] = 0xff, 0xff, 10, 0, 0, 1}};
    return 0;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    for (;;)
        pause();
}

int succeed(void)
{
    return 0;
}

#define SUCCEEDS(name)                                                                             \
    __asm__(".globl " #name "; .type " #name ", @function; .set " #name ", succeed")
SUCCEEDS(ibv_free_device_list);
SUCCEEDS(ibv_close_device);
SUCCEEDS(ibv_ack_async_event);
SUCCEEDS(ibv_query_qp);
SUCCEEDS(ibv_dealloc_pd);
SUCCEEDS(ibv_dereg_mr);
SUCCEEDS(ibv_destroy_cq);
SUCCEEDS(ibv_destroy_qp);
SUCCEEDS(ibv_fork_init);
SUCCEEDS(ibv_event_type_str);

/* The first ABI has the same name and another layout, so its callers must get this one. */
__asm__(".symver open_device_1_0, ibv_open_device@IBVERBS_1.0");
void *open_device_1_0(void *opened)
{
    static const char unwritable_context[] = "IBVERBS_1.0";
    return (void *)unwritable_context;
}
