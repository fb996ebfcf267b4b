// The filter in constant memory, a tile of the image in shared memory, and 4 by 4 results a thread.
#include "../../cuda/bench.cuh"

constexpr int N = 8192, RADIUS = 3, WIDTH = 2 * RADIUS + 1, PASSES = 10;
constexpr int ACROSS = 128, DOWN = 32;

__constant__ float filter[WIDTH * WIDTH];

__global__ void convolve(float *__restrict__ out, const float *__restrict__ in) {
    __shared__ float4 tile[DOWN + 2 * RADIUS][ACROSS / 4 + 2];
    const int left = blockIdx.x * ACROSS, top = blockIdx.y * DOWN;
#pragma unroll
    for (int k = threadIdx.y * 32 + threadIdx.x; k < (DOWN + 2 * RADIUS) * 34; k += 256) {
        const int y = min(max(top + k / 34 - RADIUS, 0), N - 1);
        const int x = min(max(left + k % 34 * 4 - 4, 0), N - 4);
        tile[k / 34][k % 34] = *reinterpret_cast<const float4 *>(in + y * N + x);
    }
    __syncthreads();
    float sums[4][4] = {};
#pragma unroll
    for (int row = 0; row < 4 + 2 * RADIUS; row++) {
        float4 parts[3];
        for (int k = 0; k < 3; k++) parts[k] = tile[threadIdx.y * 4 + row][threadIdx.x + k];
        const float *values = reinterpret_cast<float *>(parts) + 4 - RADIUS;
#pragma unroll
        for (int r = 0; r < 4; r++)
#pragma unroll
            for (int dx = 0; dx < WIDTH; dx++)
#pragma unroll
                for (int c = 0; c < 4; c++)
                    if (row >= r && row - r < WIDTH)
                        sums[r][c] += filter[(row - r) * WIDTH + dx] * values[c + dx];
    }
    const int x = left + 4 * threadIdx.x;
#pragma unroll
    for (int r = 0; r < 4; r++) {
        const int y = top + threadIdx.y * 4 + r;
        if (y < RADIUS || y >= N - RADIUS) continue;
        if (x >= RADIUS && x + 3 < N - RADIUS) {
            *reinterpret_cast<float4 *>(out + y * N + x) = {sums[r][0], sums[r][1], sums[r][2], sums[r][3]};
        } else {
            for (int c = 0; c < 4; c++)
                if (x + c >= RADIUS && x + c < N - RADIUS) out[y * N + x + c] = sums[r][c];
        }
    }
}

int main() {
    float *in = noise_array<float>(N * N, 1), *out = noise_array<float>(N * N, 1);
    CHECK(cudaMemcpyToSymbol(filter, noise_array<float>(WIDTH * WIDTH, 2), sizeof filter, 0,
                             cudaMemcpyDeviceToDevice));
    double seconds = median_seconds([&] {
        for (int pass = 0; pass < PASSES; pass++)
            convolve<<<dim3(N / ACROSS, N / DOWN), dim3(32, 8)>>>(out, in);
    });
    report("convolve", seconds, checksum(out, N * N));
}
