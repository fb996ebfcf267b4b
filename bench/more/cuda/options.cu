// Four options a thread, with 16-byte accesses.
#include "../../cuda/bench.cuh"

constexpr int N = 1 << 26, PASSES = 10, THREADS = 256;

struct alignas(16) Four {
    float at[4];
};

__device__ float normal(float d) { return 0.5f * erfcf(-0.70710678f * d); }

__global__ void price(Four *__restrict__ call, Four *__restrict__ put, const Four *__restrict__ spot,
                      const Four *__restrict__ strike, const Four *__restrict__ years, float rate,
                      float volatility) {
    const int i = thread_index();
    const Four spots = spot[i], strikes = strike[i], terms = years[i];
    Four calls, puts;
#pragma unroll
    for (int c = 0; c < 4; c++) {
        float s = 100 + 20 * spots.at[c], k = 100 + 20 * strikes.at[c], t = 1.25f + terms.at[c];
        float spread = volatility * sqrtf(t);
        float d = (logf(s / k) + (rate + 0.5f * volatility * volatility) * t) / spread;
        float discounted = k * expf(-rate * t);
        calls.at[c] = s * normal(d) - discounted * normal(d - spread);
        puts.at[c] = calls.at[c] - s + discounted;
    }
    call[i] = calls;
    put[i] = puts;
}

int main() {
    const auto fours = [](float *a) { return reinterpret_cast<Four *>(a); };
    float *spot = noise_array<float>(N, 1), *strike = noise_array<float>(N, 2);
    float *years = noise_array<float>(N, 3), *call = device_array<float>(N), *put = device_array<float>(N);
    double seconds = median_seconds([&] {
        for (int pass = 0; pass < PASSES; pass++)
            price<<<N / 4 / THREADS, THREADS>>>(fours(call), fours(put), fours(spot), fours(strike),
                                                fours(years), 0.02f, 0.3f);
    });
    report("options", seconds, checksum(call, N) + 2 * checksum(put, N));
}
