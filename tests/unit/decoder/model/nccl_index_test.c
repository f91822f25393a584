#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "decoder/model/nccl_index.h"

static void known_lines_resolve(void **state)
{
    (void)state;
    static const struct {
        const char *version, *file;
        unsigned line;
        const char *call, *function;
    } cases[] = {
        {"2.25.1+cuda12.8", "init.cc", 423, "cudaMemPoolCreate", "commAlloc"},
        {"22501", "/build/nccl/src/init.cc", 423, "cudaMemPoolCreate", "commAlloc"},
        {"2.30.7", "init.cc", 564, "cudaMemPoolCreate", "commAlloc"},
        {"2.25.1", "init.cc", 1394, "commAlloc", "ncclCommInitRankFunc"},
        {"2.14.3", "enqueue.cc", 100, "cudaFuncGetAttributes", "ncclKernMaxLocalSize"},
        {"2.13.4", "misc/ibvwrap.cc", 288, "ibv_reg_dmabuf_mr", "wrap_ibv_reg_dmabuf_mr"},
        {"2.21.5", "../include/alloc.h", 112, "cuMemSetAccess", "ncclCuMemAlloc"},
        {"2.27.3", "transport/shm.cc", 590, "cuMemImportFromShareableHandle",
         "ncclShmImportShareableBuffer"},
        {"2.27.7", "transport/p2p.cc", 236, "cudaIpcGetMemHandle",
         "ncclP2pAllocateShareableBuffer"},
        {"2.27.7", "transport/nvls.cc", 284, "cuMulticastBindMem", "nvlsAllocateMem"},
        /* One message over four lines. */
        {"2.30.7", "transport/nvls.cc", 376, "cuMulticastBindMem", "nvlsAllocateMem"},
        {"2.30.7", "transport/nvls.cc", 379, "cuMulticastBindMem", "nvlsAllocateMem"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct nccl_site site;
        assert_true(
            nccl_index_resolve(cases[i].version, cases[i].file, cases[i].line, NULL, NULL, &site));
        assert_string_equal(site.call, cases[i].call);
        assert_string_equal(site.function, cases[i].function);
        assert_false(site.guess);
    }
}

static bool is_runtime_call(const struct nccl_site *site, const void *context)
{
    (void)context;
    return site->call && strncmp(site->call, "cuda", 4) == 0;
}

static void other_versions_are_guesses(void **state)
{
    (void)state;
    struct nccl_site site;
    assert_true(nccl_index_resolve("2.25.9", "init.cc", 423, NULL, NULL, &site));
    assert_true(site.guess);
    assert_string_equal(site.release, "2.25.1");

    assert_true(nccl_index_resolve(NULL, "init.cc", 564, is_runtime_call, NULL, &site));
    assert_true(site.guess);
    assert_string_equal(site.call, "cudaMemPoolCreate");
    assert_false(nccl_index_resolve(NULL, "init.cc", 423, NULL, NULL, &site));
    assert_false(nccl_index_resolve("2.25.1", "myinit.cc", 423, NULL, NULL, &site));

    bool exact;
    assert_string_equal(nccl_index_release("2708", &exact), "2.7.8");
    assert_true(exact);
    assert_null(nccl_index_release("unknown", &exact));
}

static void a_call_gives_its_sites(void **state)
{
    (void)state;
    struct nccl_site site;
    assert_int_equal(nccl_index_sites("2.25.1", "cudaMemPoolCreate", NULL, &site, 1), 1);
    assert_string_equal(site.file, "init.cc");
    assert_int_equal(site.line, 423);
    assert_int_equal(nccl_index_sites("2.22.3", "cudaMemPoolCreate", NULL, &site, 1), 0);
    assert_int_equal(nccl_index_sites("2.28.9", "cudaMemPoolCreate", NULL, &site, 1), 2);
    assert_int_equal(nccl_index_sites("2.28.9", "cudaMemPoolCreate", "commAlloc", &site, 1), 1);
    assert_int_equal(site.line, 491);
    /* The unchecked probe counts, or a stripped library would be given the other site's line. */
    assert_int_equal(nccl_index_sites("2.27.7", "cudaIpcGetMemHandle", "p2pCanConnect", &site, 1),
                     1);
    assert_int_equal(site.line, 184);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_lines_resolve),
        cmocka_unit_test(other_versions_are_guesses),
        cmocka_unit_test(a_call_gives_its_sites),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
