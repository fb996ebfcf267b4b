// cuBLAS.
#include "../../cuda/bench.cuh"

#include <cublas_v2.h>

constexpr int N = 12288, PASSES = 10;

int main() {
    double *a = noise_array<double>(N * N, 1), *x = noise_array<double>(N, 2);
    double *y = device_array<double>(N);
    const double one = 1, zero = 0;
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas));
    double seconds = median_seconds([&] {
        for (int pass = 0; pass < PASSES; pass++)
            CHECK(cublasDgemv(blas, CUBLAS_OP_T, N, N, &one, a, N, x, 1, &zero, y, 1));
    });
    report("matvec", seconds, checksum(y, N));
}
