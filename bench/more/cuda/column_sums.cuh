// Four columns a thread and a band of rows a block; one atomic for each column of a block.
#pragma once

#include "../../cuda/bench.cuh"

constexpr int THREADS = 256, PASSES = 10;

template <int ROWS, int COLUMNS, int LANES> __global__ void add_up(float *sums, const float4 *a) {
    constexpr int DEPTH = THREADS / LANES;
    __shared__ float4 parts[DEPTH][LANES];
    float4 sum = {0, 0, 0, 0};
#pragma unroll 4
    for (int i = blockIdx.y * DEPTH + threadIdx.y; i < ROWS; i += gridDim.y * DEPTH) {
        const float4 v = a[i * (COLUMNS / 4) + thread_index()];
        sum = {sum.x + v.x, sum.y + v.y, sum.z + v.z, sum.w + v.w};
    }
    parts[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (int j = threadIdx.y * LANES + threadIdx.x; j < 4 * LANES) {
        float total = 0;
        for (int k = 0; k < DEPTH; k++) total += reinterpret_cast<float *>(parts[k])[j];
        atomicAdd(sums + blockIdx.x * 4 * LANES + j, total);
    }
}

template <int ROWS, int COLUMNS> void time_column_sums(const char *name) {
    constexpr int LANES = std::min(COLUMNS / 4, 32), ACROSS = COLUMNS / 4 / LANES;
    float *a = noise_array<float>(ROWS * COLUMNS, 1), *sums = device_array<float>(COLUMNS);
    const dim3 grid(ACROSS, 8 * multiprocessors() / ACROSS), block(LANES, THREADS / LANES);
    double seconds = median_seconds([&] {
        for (int pass = 0; pass < PASSES; pass++) {
            CHECK(cudaMemsetAsync(sums, 0, COLUMNS * sizeof *sums));
            add_up<ROWS, COLUMNS, LANES><<<grid, block>>>(sums, reinterpret_cast<float4 *>(a));
        }
    });
    report(name, seconds, checksum(sums, COLUMNS));
}
