// What the whole-program twins share beyond bench.cuh: sizes, wide accesses, reductions, graphs.
#pragma once

#include "../../cuda/bench.cuh"

#include <cmath>
#include <vector>

// The timed size is the default; the others are for checking a twin against its workload.
#if defined(TINY)
#define SIZE(gpu, small, tiny) (tiny)
#elif defined(SMALL)
#define SIZE(gpu, small, tiny) (small)
#else
#define SIZE(gpu, small, tiny) (gpu)
#endif

// Sixteen aligned bytes, moved by one instruction.
template <class T> struct alignas(16) Pack {
    T v[16 / sizeof(T)];
    __device__ T &operator[](int k) { return v[k]; }
    __device__ T operator[](int k) const { return v[k]; }
};
template <class T> __device__ Pack<T> load(const T *at) {
    return *reinterpret_cast<const Pack<T> *>(at);
}
template <class T> __device__ void store(T *at, Pack<T> value) {
    *reinterpret_cast<Pack<T> *>(at) = value;
}

__device__ inline int inside(int i, int n) { return min(max(i, 0), n - 1); }

struct Add {
    template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};
struct Max {
    template <class T> __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

template <int LANES = 32, class T, class Op> __device__ T warp_fold(T value, Op op) {
#pragma unroll
    for (int offset = LANES / 2; offset > 0; offset /= 2)
        value = op(value, __shfl_xor_sync(~0u, value, offset));
    return value;
}

// Every thread of a 1-D block gets the result. Calls that no barrier parts need different USEs.
template <int USE = 0, class T, class Op> __device__ T block_fold(T value, Op op, T none = 0) {
    __shared__ T warps[32];
    const int lane = threadIdx.x % 32;
    value = warp_fold(value, op);
    if (lane == 0) warps[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_fold(lane < blockDim.x / 32 ? warps[lane] : none, op);
}

template <class T> T *zero_array(int n) {
    T *a = device_array<T>(n);
    CHECK(cudaMemset(a, 0, n * sizeof(T)));
    return a;
}

template <class T> T *upload(const std::vector<T> &host) {
    T *a = device_array<T>(host.size());
    CHECK(cudaMemcpy(a, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
    return a;
}

// As bench.cuh's fill, but scaled in the array's own precision.
template <class T> __global__ void fill_scaled(T *a, int n, unsigned seed, T offset, T scale) {
    if (int i = thread_index(); i < n) a[i] = offset + scale * noise(i, seed);
}

template <class T> T *refill(T *a, int n, unsigned seed, double offset = 0, double scale = 1) {
    fill_scaled<<<blocks_for(n, 256), 256>>>(a, n, seed, T(offset), T(scale));
    return a;
}

// A sum over a grid, finished in the same launch and left in host memory: a wait, but no copy.
struct HostSum {
    double *running = zero_array<double>(1), *result = pinned_array<double>(1);
    unsigned *tickets = zero_array<unsigned>(1);

    __device__ void add(double part) const {
        const double sum = block_fold(part, Add());
        if (threadIdx.x != 0) return;
        atomicAdd(running, sum);
        __threadfence();
        if (atomicInc(tickets, gridDim.x - 1) == gridDim.x - 1)
            *result = __longlong_as_double(atomicExch((unsigned long long *)running, 0));
    }
    double wait(cudaStream_t stream = 0) const {
        CHECK(cudaStreamSynchronize(stream));
        return *result;
    }
};

// Records what launch() sends to the stream, to be replayed.
template <class Launches> cudaGraphExec_t record(cudaStream_t stream, Launches launch) {
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&replay, graph));
    return replay;
}
