// Each thread marches through eight planes with four neighbouring cells, and keeps them in registers.
#include "../../cuda/bench.cuh"

constexpr int N = 512, STEPS = 10, DEPTH = 8;

__device__ float4 four(const float *at) { return *reinterpret_cast<const float4 *>(at); }

__global__ void step(float *__restrict__ next, const float *__restrict__ u) {
    const int i = 4 * thread_index(), j = blockIdx.y * blockDim.y + threadIdx.y;
    const int first = 1 + blockIdx.z * DEPTH;
    if (j == 0 || j == N - 1) return;
    int at = (first * N + j) * N + i;
    float4 below = four(u + at - N * N), own = four(u + at);
#pragma unroll
    for (int k = 0; k < DEPTH; k++, at += N * N) {
        if (first + k >= N - 1) return;
        const float4 above = four(u + at + N * N), a = four(u + at - N), b = four(u + at + N);
        float4 value = {0.4f * own.x + 0.1f * (u[at - 1] + own.y + a.x + b.x + below.x + above.x),
                        0.4f * own.y + 0.1f * (own.x + own.z + a.y + b.y + below.y + above.y),
                        0.4f * own.z + 0.1f * (own.y + own.w + a.z + b.z + below.z + above.z),
                        0.4f * own.w + 0.1f * (own.z + u[at + 4] + a.w + b.w + below.w + above.w)};
        if (i == 0) value.x = own.x;
        if (i == N - 4) value.w = own.w;
        *reinterpret_cast<float4 *>(next + at) = value;
        below = own;
        own = above;
    }
}

int main() {
    float *a = noise_array<float>(N * N * N, 1), *b = noise_array<float>(N * N * N, 1);
    const dim3 grid(N / 128, N / 8, N / DEPTH), block(32, 8);
    double seconds = median_seconds([&] {
        for (int s = 0; s < STEPS; s += 2) {
            step<<<grid, block>>>(b, a);
            step<<<grid, block>>>(a, b);
        }
    });
    report("stencil3d", seconds, checksum(a, N * N * N));
}
