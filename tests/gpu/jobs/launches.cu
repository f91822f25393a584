// Launches an empty kernel over and over. It prints the seconds that each 200 launches took.
#include <chrono>
#include <cstdio>

static const int STEPS = 1000, LAUNCHES = 200;

__global__ void nothing(int)
{
}

int main()
{
    printf("{\"step_seconds\": [");
    for (int step = 0; step < STEPS; step++) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < LAUNCHES; i++) {
            void *arguments[] = {&i};
            cudaLaunchKernel((const void *)nothing, dim3(1 + i % 7), dim3(32), arguments, 0, 0);
        }
        std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
        printf("%s%.9f", step ? ", " : "", took.count());
        if (cudaDeviceSynchronize() != cudaSuccess)
            return 1;
    }
    printf("]}\n");
    return cudaGetLastError() != cudaSuccess;
}
