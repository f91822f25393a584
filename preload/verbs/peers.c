#include "preload/verbs/peers.h"

#include <string.h>

#include "preload/base/ids.h"

enum {
    SLOT_BITS = 15,
    SLOTS = 1 << SLOT_BITS,
    TRIES = 16,
    QP_NUMBER_BITS = 24,
};

static struct peer *slots;

static uint64_t key_of(const struct rdma_context *context, uint32_t qp_num)
{
    return (uintptr_t)context / sizeof(void *) << QP_NUMBER_BITS ^ qp_num;
}

static struct peer *slot_at(struct peer *table, uint64_t key, unsigned try)
{
    const uint64_t scatter = 0x9e3779b97f4a7c15;
    return &table[((key * scatter >> (64 - SLOT_BITS)) + try) % SLOTS];
}

struct peer *peers_find(const struct rdma_context *context, uint32_t qp_num)
{
    struct peer *table = LOAD(slots);
    uint64_t key = key_of(context, qp_num);
    for (unsigned try = 0; table && try < TRIES; try++) {
        uint64_t held = LOAD(slot_at(table, key, try)->key);
        if (held == key || held == 0)
            return held ? slot_at(table, key, try) : NULL;
    }
    return NULL;
}

static struct peer *claim(uint64_t key)
{
    struct peer *table = ids_pages_once((void **)&slots, SLOTS * sizeof *slots);
    if (!table)
        return NULL;
    for (unsigned try = 0; try < TRIES; try++)
        if (__sync_bool_compare_and_swap(&slot_at(table, key, try)->key, 0, key))
            return slot_at(table, key, try);
    STORE(slot_at(table, key, 0)->key, key);
    return slot_at(table, key, 0);
}

void peers_note(const struct rdma_qp *qp, const struct rdma_qp_attributes *attributes, int mask)
{
    struct peer *peer = peers_find(qp->context, qp->qp_num);
    if (peer && (mask & VERBS_SETS_STATE) && attributes->state == VERBS_STATE_ERROR)
        peer->is_broken = true;
    if (!(mask & VERBS_SETS_PEER_ADDRESS) || !(mask & VERBS_SETS_PEER_NUMBER))
        return;
    peer = peer ? peer : claim(key_of(qp->context, qp->qp_num));
    if (!peer)
        return;
    memcpy(peer->gid, attributes->dgid, sizeof peer->gid);
    peer->completions = 0;
    peer->qp_num = attributes->dest_qp_num;
    peer->path_mtu = attributes->path_mtu;
    peer->lid = attributes->dlid;
    peer->port = attributes->port_num;
    peer->gid_index = attributes->sgid_index;
    peer->has_gid = attributes->is_global;
    peer->is_broken = false;
}
