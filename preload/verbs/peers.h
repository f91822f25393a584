/* What each connected queue pair leads to, which a completion does not say. Lock-free. The table is
 * of a fixed size, so in a process with very many queue pairs an old one may be forgotten. */
#pragma once

#include <stdbool.h>

#include "preload/verbs/abi.h"

struct peer {
    uint64_t key;
    uint64_t completions; /* that succeeded */
    uint8_t gid[VERBS_GID_SIZE];
    uint32_t qp_num, path_mtu;
    uint16_t lid;
    uint8_t port, gid_index;
    bool has_gid;
    bool is_broken; /* so all that is left on it will be flushed */
};

/* After ibv_modify_qp has succeeded with these arguments. */
void peers_note(const struct rdma_qp *qp, const struct rdma_qp_attributes *attributes, int mask);

/* NULL if that queue pair is not known. */
struct peer *peers_find(const struct rdma_context *context, uint32_t qp_num);
