// The weights in constant memory; a thread slides over its inputs for eight results.
#include "../../cuda/bench.cuh"

constexpr int N = 1 << 26, TAPS = 64, PASSES = 10, THREADS = 256, RESULTS = 8;

__constant__ float weights[TAPS];

__global__ void smooth(float4 *__restrict__ out, const float4 *__restrict__ in) {
    const int first = thread_index() * (RESULTS / 4);
    float4 parts[(TAPS + RESULTS) / 4], results[RESULTS / 4] = {};
#pragma unroll
    for (int k = 0; k < (TAPS + RESULTS) / 4; k++) parts[k] = in[first + k];
    const float *values = reinterpret_cast<float *>(parts);
    float *sums = reinterpret_cast<float *>(results);
#pragma unroll
    for (int k = 0; k < TAPS; k++)
#pragma unroll
        for (int r = 0; r < RESULTS; r++) sums[r] += weights[k] * values[r + k];
#pragma unroll
    for (int k = 0; k < RESULTS / 4; k++) out[first + k] = results[k];
}

int main() {
    float *in = noise_array<float>(N + TAPS, 1), *out = device_array<float>(N);
    CHECK(cudaMemcpyToSymbol(weights, noise_array<float>(TAPS, 2), sizeof weights, 0,
                             cudaMemcpyDeviceToDevice));
    double seconds = median_seconds([&] {
        for (int pass = 0; pass < PASSES; pass++)
            smooth<<<N / RESULTS / THREADS, THREADS>>>(reinterpret_cast<float4 *>(out),
                                                       reinterpret_cast<float4 *>(in));
    });
    report("fir", seconds, checksum(out, N));
}
