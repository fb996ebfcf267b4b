// The same three kernels a step, with 16-byte accesses; the host reads each sum, as in the C.
#include "../../cuda/bench.cuh"

#include <cub/block/block_reduce.cuh>

constexpr int N = 4096, PAIRS = N * N / 2, STEPS = 20, THREADS = 256, STRIP = 4;

__device__ void add_to(double *total, double sum) {
    sum = cub::BlockReduce<double, THREADS>().Sum(sum);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

__global__ void begin(double2 *x, double2 *r, double2 *p, double *total) {
    const int k = thread_index();
    const double2 b = {noise(2 * k, 1), noise(2 * k + 1, 1)};
    x[k] = {0, 0};
    p[k] = r[k] = b;
    add_to(total, b.x * b.x + b.y * b.y);
}

__global__ void apply(double2 *__restrict__ q, const double2 *__restrict__ p, double *total) {
    const int j = thread_index(), top = blockIdx.y * STRIP;
    double2 rows[STRIP + 2];
#pragma unroll
    for (int k = 0; k < STRIP + 2; k++) {
        const int i = top + k - 1;
        rows[k] = i >= 0 && i < N ? p[i * (N / 2) + j] : double2{0, 0};
    }
    double sum = 0;
#pragma unroll
    for (int k = 0; k < STRIP; k++) {
        const int at = (top + k) * (N / 2) + j;
        const double2 own = rows[k + 1];
        const double left = j > 0 ? p[at - 1].y : 0, right = j < N / 2 - 1 ? p[at + 1].x : 0;
        const double2 value = {4 * own.x - rows[k].x - rows[k + 2].x - left - own.y,
                               4 * own.y - rows[k].y - rows[k + 2].y - own.x - right};
        q[at] = value;
        sum += own.x * value.x + own.y * value.y;
    }
    add_to(total, sum);
}

__global__ void advance(double2 *__restrict__ x, double2 *__restrict__ r, const double2 *__restrict__ p,
                        const double2 *__restrict__ q, double alpha, double *total) {
    const int k = thread_index();
    const double2 rest = {r[k].x - alpha * q[k].x, r[k].y - alpha * q[k].y};
    x[k] = {x[k].x + alpha * p[k].x, x[k].y + alpha * p[k].y};
    r[k] = rest;
    add_to(total, rest.x * rest.x + rest.y * rest.y);
}

__global__ void turn(double2 *__restrict__ p, const double2 *__restrict__ r, double beta) {
    const int k = thread_index();
    p[k] = {r[k].x + beta * p[k].x, r[k].y + beta * p[k].y};
}

int main() {
    double2 *x = device_array<double2>(PAIRS), *r = device_array<double2>(PAIRS);
    double2 *p = device_array<double2>(PAIRS), *q = device_array<double2>(PAIRS);
    double *totals = device_array<double>(2 * STEPS + 1), *result = pinned_array<double>(1), rr = 0;
    double seconds = median_seconds([&] {
        CHECK(cudaMemsetAsync(totals, 0, (2 * STEPS + 1) * sizeof *totals));
        double *total = totals;
        const auto fetch = [&] {
            CHECK(cudaMemcpy(result, total++, sizeof *result, cudaMemcpyDeviceToHost));
            return *result;
        };
        begin<<<PAIRS / THREADS, THREADS>>>(x, r, p, total);
        rr = fetch();
        for (int step = 0; step < STEPS; step++) {
            apply<<<dim3(N / 2 / THREADS, N / STRIP), THREADS>>>(q, p, total);
            const double alpha = rr / fetch();
            advance<<<PAIRS / THREADS, THREADS>>>(x, r, p, q, alpha, total);
            const double next = fetch();
            turn<<<PAIRS / THREADS, THREADS>>>(p, r, next / rr);
            rr = next;
        }
    });
    report("solver", seconds, checksum(reinterpret_cast<double *>(x), N * N) + rr);
}
