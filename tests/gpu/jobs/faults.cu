// faults CASE: makes one mistake, prints the first error that it gets, and exits with 1.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(call) check(call, __LINE__)

static void check(cudaError_t code, int line)
{
    if (code == cudaSuccess)
        return;
    printf("error %d at faults.cu:%d\n", code, line);
    exit(1);
}

__global__ void store_one(int *target)
{
    *target = 1;
}

static void launch(int *target, dim3 block, size_t shared, cudaStream_t stream)
{
    void *arguments[] = {&target};
    CHECK(cudaLaunchKernel((const void *)store_one, dim3(1), block, arguments, shared, stream));
}

int main(int count, char **words)
{
    const char *name = count > 1 ? words[1] : "healthy";
    int *target;
    dim3 block(1);
    size_t shared = 0;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc((void **)&target, sizeof *target));

    if (!strcmp(name, "memory")) {
        CHECK(cudaMalloc((void **)&target, 1ULL << 44));
    } else if (!strcmp(name, "address")) {
        target = nullptr;
    } else if (!strcmp(name, "capture")) {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    } else if (!strcmp(name, "threads")) {
        block.x = 2048;
    } else if (!strcmp(name, "chevrons")) {
        store_one<<<1, 2048>>>(target);
        CHECK(cudaGetLastError());
    } else if (!strcmp(name, "shared")) {
        shared = 100 << 10;
    } else if (!strcmp(name, "free")) {
        CHECK(cudaFree(target + 1));
    } else if (!strcmp(name, "device")) {
        CHECK(cudaSetDevice(99));
    } else if (!strcmp(name, "register")) {
        void *page = aligned_alloc(4096, 4096);
        for (int i = 0; i < 2; i++)
            CHECK(cudaHostRegister(page, 4096, cudaHostRegisterDefault));
    } else if (!strcmp(name, "pool")) {
        cudaMemPool_t pool;
        cudaMemPoolProps properties = {};
        properties.allocType = cudaMemAllocationTypePinned;
        properties.location.type = cudaMemLocationTypeDevice;
        CHECK(cudaMemPoolCreate(&pool, &properties));
    }
    launch(target, block, shared, stream);
    CHECK(cudaStreamSynchronize(stream));
    return 0;
}
