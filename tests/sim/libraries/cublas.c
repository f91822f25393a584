/* A cuBLAS that computes nothing, preloaded in front of the real one, which cannot start on a
 * simulated driver. It has the calls that PyTorch makes to train in single precision. */
#include <string.h>

#define CUBLAS_STATUS_SUCCESS 0
#define HEURISTIC_RESULT_SIZE 96 /* of cublasLtMatmulHeuristicResult_t */

#define DOES_NOTHING(name)                                                                         \
    int name(void)                                                                                 \
    {                                                                                              \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }

#define GIVES_HANDLE(name)                                                                         \
    int name(void **handle)                                                                        \
    {                                                                                              \
        static char object;                                                                        \
        *handle = &object;                                                                         \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }

GIVES_HANDLE(cublasCreate_v2)
GIVES_HANDLE(cublasLtCreate)
GIVES_HANDLE(cublasLtMatmulDescCreate)
GIVES_HANDLE(cublasLtMatmulPreferenceCreate)
GIVES_HANDLE(cublasLtMatrixLayoutCreate)
DOES_NOTHING(cublasDestroy_v2)
DOES_NOTHING(cublasSetMathMode)
DOES_NOTHING(cublasSetStream_v2)
DOES_NOTHING(cublasSetWorkspace_v2)
DOES_NOTHING(cublasSgemm_v2)
DOES_NOTHING(cublasSgemmStridedBatched)
DOES_NOTHING(cublasSgemv_v2)
DOES_NOTHING(cublasGemmEx)
DOES_NOTHING(cublasGemmStridedBatchedEx)
DOES_NOTHING(cublasLtMatmul)
DOES_NOTHING(cublasLtMatmulDescDestroy)
DOES_NOTHING(cublasLtMatmulDescSetAttribute)
DOES_NOTHING(cublasLtMatmulPreferenceDestroy)
DOES_NOTHING(cublasLtMatmulPreferenceSetAttribute)
DOES_NOTHING(cublasLtMatrixLayoutDestroy)
DOES_NOTHING(cublasLtMatrixLayoutSetAttribute)

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                   void *d, void *preference, int wanted, void *results, int *found)
{
    memset(results, 0, HEURISTIC_RESULT_SIZE);
    *found = 1;
    return CUBLAS_STATUS_SUCCESS;
}
