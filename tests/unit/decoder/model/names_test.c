#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "decoder/model/names.h"

static void codes_have_names_and_texts(void **state)
{
    (void)state;
    assert_string_equal(names_code(API_RUNTIME, 801), "cudaErrorNotSupported");
    assert_string_equal(names_code_text(API_RUNTIME, 801), "operation not supported");
    assert_string_equal(names_code(API_DRIVER, 801), "CUDA_ERROR_NOT_SUPPORTED");
    assert_string_equal(names_code(API_NCCL, 1), "ncclUnhandledCudaError");
    assert_string_equal(names_code_text(API_HIP, 100), "no ROCm-capable device is detected");
    assert_string_equal(names_code(API_NVML, 9), "NVML_ERROR_DRIVER_NOT_LOADED");
    assert_string_equal(names_code(API_VERBS, 12), "ENOMEM");
    assert_null(names_code(API_NCCL, 9)); /* ncclNumResults */
    assert_null(names_code(API_RUNTIME, (1LL << 32) + 801));
    assert_null(names_code_text(API_RUNTIME, -1));
}

static void a_code_is_found_by_its_name_or_its_text(void **state)
{
    (void)state;
    int64_t code = 0;
    assert_true(names_find_code(API_RUNTIME, "operation not supported", &code));
    assert_int_equal(code, 801);
    assert_true(names_find_code(API_DRIVER, "CUDA_ERROR_OUT_OF_MEMORY", &code));
    assert_int_equal(code, 2);
    assert_false(names_find_code(API_NCCL, "cudaErrorNotSupported", &code));
    assert_false(names_find_code(API_NVML, "", &code));
}

static void enums_go_by_their_first_name(void **state)
{
    (void)state;
    assert_string_equal(names_enum("ncclDataType_t", 7), "ncclFloat32");
    assert_string_equal(names_enum("cudaMemLocationType", 1), "cudaMemLocationTypeDevice");
    assert_null(names_enum("ncclRedOp_t", 5)); /* the first that a user may define */
    assert_null(names_enum("ncclDataType_t", (1LL << 32) + 7));
    assert_null(names_enum("unheard of", 0));
}

static void flags_are_split_into_bits(void **state)
{
    (void)state;
    struct arena arena = {0};
    assert_string_equal(names_flags(&arena, "cudaEventFlags", 0), "cudaEventDefault");
    assert_string_equal(names_flags(&arena, "cudaEventFlags", 0x103),
                        "cudaEventBlockingSync|cudaEventDisableTiming|0x100");
    assert_string_equal(names_flags(&arena, "CUctx_flags", 4), "CU_CTX_SCHED_BLOCKING_SYNC");
    assert_string_equal(names_flags(&arena, "ibv_access_flags", 0), "0");
    assert_null(names_flags(&arena, "unheard of", 1));
    arena_free(&arena);
}

static void symbols_lose_the_suffixes_that_headers_add(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"cuMemcpyDtoH_v2_ptds", "cuMemcpyDtoH"},
        {"cudaLaunchKernel_ptsz", "cudaLaunchKernel"},
        {"hipMemcpy_spt", "hipMemcpy"},
        {"hipGetDevicePropertiesR0600", "hipGetDeviceProperties"},
        {"cuMemsetD32", "cuMemsetD32"},
        {"ibv_reg_mr_iova2", "ibv_reg_mr_iova2"},
        {"_v2", "_v2"},
        {"", ""},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_string_equal(names_source_spelling(&arena, pairs[i][0]), pairs[i][1]);
    arena_free(&arena);
    assert_true(names_is_function("cuMemcpyDtoH_v2_ptds"));
    assert_true(names_is_function("ncclAllReduce"));
    assert_false(names_is_function("curl_easy_init"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codes_have_names_and_texts),
        cmocka_unit_test(a_code_is_found_by_its_name_or_its_text),
        cmocka_unit_test(enums_go_by_their_first_name),
        cmocka_unit_test(flags_are_split_into_bits),
        cmocka_unit_test(symbols_lose_the_suffixes_that_headers_add),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
