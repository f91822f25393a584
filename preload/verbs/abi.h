/* The few parts of libibverbs's structs that the shim reads. Programs have these offsets compiled
 * in, so they cannot change; abi_test.c checks them against the real header. */
#pragma once

#include <stdint.h>

enum {
    VERBS_NAME_SIZE = 64,
    VERBS_GID_SIZE = 16,
    VERBS_STATE_ERROR = 6,
    VERBS_STATUS_FLUSHED = 5,
    VERBS_STATUS_GENERAL = 21,
    /* Which attributes a call of ibv_modify_qp sets. */
    VERBS_SETS_STATE = 1 << 0,
    VERBS_SETS_PEER_ADDRESS = 1 << 7,
    VERBS_SETS_PEER_NUMBER = 1 << 20,
};

struct rdma_device {
    uint64_t unused[3];
    char name[VERBS_NAME_SIZE];
};

struct rdma_completion {
    uint64_t wr_id;
    uint32_t status, opcode, vendor_err;
    uint32_t unused[2];
    uint32_t qp_num;
    uint32_t rest[4];
};

struct rdma_cq {
    struct rdma_context *context;
};

struct rdma_qp {
    struct rdma_context *context;
    void *unused[5];
    uint32_t handle, qp_num;
};

typedef int verbs_poll(struct rdma_cq *cq, int wanted, struct rdma_completion *completions);
typedef int verbs_post(struct rdma_qp *qp, void *requests, void **bad_request);

struct rdma_context {
    struct rdma_device *device;
    void *before_poll[11];
    verbs_poll *poll_cq;
    void *before_post[13];
    verbs_post *post_send, *post_recv;
};

struct rdma_qp_attributes {
    uint32_t state, current_state, path_mtu;
    uint32_t unused[4];
    uint32_t dest_qp_num;
    uint32_t before_address[6];
    uint8_t dgid[VERBS_GID_SIZE];
    uint32_t flow_label;
    uint8_t sgid_index, rest_of_route[3];
    uint16_t dlid;
    uint8_t before_global[3];
    uint8_t is_global, port_num;
};
