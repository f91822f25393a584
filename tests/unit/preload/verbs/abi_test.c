/* The shim's view of libibverbs's structs against the real header, and its table of peers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <infiniband/verbs.h>

#include "preload/verbs/peers.h"

#define SAME_PLACE(ours, field, theirs, their_field)                                               \
    assert_int_equal(offsetof(struct ours, field), offsetof(struct theirs, their_field))

static void layouts_match(void **state)
{
    (void)state;
    SAME_PLACE(rdma_device, name, ibv_device, name);
    SAME_PLACE(rdma_context, device, ibv_context, device);
    SAME_PLACE(rdma_context, poll_cq, ibv_context, ops.poll_cq);
    SAME_PLACE(rdma_context, post_send, ibv_context, ops.post_send);
    SAME_PLACE(rdma_context, post_recv, ibv_context, ops.post_recv);
    SAME_PLACE(rdma_cq, context, ibv_cq, context);
    SAME_PLACE(rdma_qp, context, ibv_qp, context);
    SAME_PLACE(rdma_qp, qp_num, ibv_qp, qp_num);
    SAME_PLACE(rdma_completion, status, ibv_wc, status);
    SAME_PLACE(rdma_completion, vendor_err, ibv_wc, vendor_err);
    SAME_PLACE(rdma_completion, qp_num, ibv_wc, qp_num);
    assert_int_equal(sizeof(struct rdma_completion), sizeof(struct ibv_wc));
    SAME_PLACE(rdma_qp_attributes, path_mtu, ibv_qp_attr, path_mtu);
    SAME_PLACE(rdma_qp_attributes, dest_qp_num, ibv_qp_attr, dest_qp_num);
    SAME_PLACE(rdma_qp_attributes, dgid, ibv_qp_attr, ah_attr.grh.dgid);
    SAME_PLACE(rdma_qp_attributes, sgid_index, ibv_qp_attr, ah_attr.grh.sgid_index);
    SAME_PLACE(rdma_qp_attributes, dlid, ibv_qp_attr, ah_attr.dlid);
    SAME_PLACE(rdma_qp_attributes, is_global, ibv_qp_attr, ah_attr.is_global);
    SAME_PLACE(rdma_qp_attributes, port_num, ibv_qp_attr, ah_attr.port_num);
}

static void numbers_match(void **state)
{
    (void)state;
    assert_int_equal(VERBS_STATE_ERROR, IBV_QPS_ERR);
    assert_int_equal(VERBS_STATUS_FLUSHED, IBV_WC_WR_FLUSH_ERR);
    assert_int_equal(VERBS_STATUS_GENERAL, IBV_WC_GENERAL_ERR);
    assert_int_equal(VERBS_SETS_STATE, IBV_QP_STATE);
    assert_int_equal(VERBS_SETS_PEER_ADDRESS, IBV_QP_AV);
    assert_int_equal(VERBS_SETS_PEER_NUMBER, IBV_QP_DEST_QPN);
}

static void a_full_table_forgets_but_never_confuses(void **state)
{
    (void)state;
    static struct rdma_context contexts[2];
    const uint32_t count = 100000;
    for (uint32_t number = 0; number < count; number++) {
        struct rdma_qp qp = {.context = &contexts[number % 2], .qp_num = number / 2};
        peers_note(&qp, &(struct rdma_qp_attributes){.dest_qp_num = number},
                   VERBS_SETS_PEER_ADDRESS | VERBS_SETS_PEER_NUMBER);
        assert_non_null(peers_find(qp.context, qp.qp_num));
    }
    for (uint32_t number = 0; number < count; number++) {
        const struct peer *peer = peers_find(&contexts[number % 2], number / 2);
        assert_true(!peer || peer->qp_num == number);
    }
}

static void every_peer_of_a_large_job_is_kept(void **state)
{
    (void)state;
    static struct rdma_context contexts[8];
    const uint32_t each = 1000;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t number = 0; number < 8 * each; number++) {
            struct rdma_qp qp = {.context = &contexts[number % 8], .qp_num = number / 8};
            if (pass == 0)
                peers_note(&qp, &(struct rdma_qp_attributes){0},
                           VERBS_SETS_PEER_ADDRESS | VERBS_SETS_PEER_NUMBER);
            assert_non_null(peers_find(qp.context, qp.qp_num));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layouts_match),
        cmocka_unit_test(numbers_match),
        cmocka_unit_test(every_peer_of_a_large_job_is_kept),
        cmocka_unit_test(a_full_table_forgets_but_never_confuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
