// The part of CUDA C++ that the kernels use, for a host compiler.
//
// A thread runs until it waits for others, so one that spins on another's write never ends.
#ifndef WF_TESTS_CUDA_RUNTIME_H
#define WF_TESTS_CUDA_RUNTIME_H

#include <cuda_runtime_api.h>
#include <math.h>
#include <stand_in.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): CUDA's own names

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static // Blocks run one at a time.

constexpr int warpSize = 32;

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned wide = 1, unsigned high = 1, unsigned deep = 1)
        : x(wide), y(high), z(deep) {
    }
};

#define STAND_IN_VECTORS(name, type)                                                               \
    struct alignas(2 * sizeof(type)) name##2 {                                                     \
        type x, y;                                                                                 \
    };                                                                                             \
    struct alignas(4 * sizeof(type)) name##4 {                                                     \
        type x, y, z, w;                                                                           \
    };                                                                                             \
    inline name##2 make_##name##2(type x, type y) {                                                \
        return {x, y};                                                                             \
    }                                                                                              \
    inline name##4 make_##name##4(type x, type y, type z, type w) {                                \
        return {x, y, z, w};                                                                       \
    }
STAND_IN_VECTORS(float, float)
STAND_IN_VECTORS(int, int)
STAND_IN_VECTORS(uint, unsigned)

// ---- Launching

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    cudaStream_t stream;
};

template <typename... Parameters>
cudaError_t stand_in_launch_with(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                                 Parameters... parameters) {
    auto thread = [=] { kernel(parameters...); };
    using Thread = decltype(thread);
    static_assert(sizeof thread <= 4096 + 16, "a kernel's parameters may take 4 KiB");
    dim3 grid = config->gridDim;
    dim3 block = config->blockDim;
    return stand_in_launch(
        config->stream, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z},
        [](const void *copy) { (*static_cast<const Thread *>(copy))(); }, &thread, sizeof thread);
}

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Arguments &&...arguments) {
    return [&](Parameters... parameters) {
        return stand_in_launch_with(config, kernel, parameters...);
    }(arguments...);
}

struct cudaFuncAttributes {
    int maxThreadsPerBlock;
};

template <typename Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, Kernel * /*kernel*/) {
    attributes->maxThreadsPerBlock = 1024;
    int device = 0;
    return cudaGetDevice(&device);
}

// ---- Arithmetic

template <typename To, typename From> To stand_in_bits(From from) {
    To to{};
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

#define __float_as_uint(x) stand_in_bits<unsigned, float>(x)
#define __float_as_int(x) stand_in_bits<int, float>(x)
#define __uint_as_float(x) stand_in_bits<float, unsigned>(x)
#define __int_as_float(x) stand_in_bits<float, int>(x)
#define __double_as_longlong(x) stand_in_bits<long long, double>(x)
#define __longlong_as_double(x) stand_in_bits<double, long long>(x)
#define __popc(x) __builtin_popcount(x)
#define __popcll(x) __builtin_popcountll(x)
#define __ffs(x) __builtin_ffs(x)
#define __ffsll(x) __builtin_ffsll(x)
#define rsqrtf(x) (1 / sqrtf(x))

inline int __clz(unsigned x) {
    return x ? __builtin_clz(x) : 32;
}

inline int __clzll(unsigned long long x) {
    return x ? __builtin_clzll(x) : 64;
}

inline unsigned __umulhi(unsigned a, unsigned b) {
    return static_cast<unsigned>(static_cast<uint64_t>(a) * b >> 32);
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return static_cast<unsigned long long>(static_cast<unsigned __int128>(a) * b >> 64);
}

// As with fminf, a NaN loses.
template <typename A, typename B, typename T = decltype(A() + B())> T min(A a, B b) {
    return T(a) < T(b) || b != b ? T(a) : T(b); // NOLINT(misc-redundant-expression)
}

template <typename A, typename B, typename T = decltype(A() + B())> T max(A a, B b) {
    return T(a) > T(b) || b != b ? T(a) : T(b); // NOLINT(misc-redundant-expression)
}

// ---- Memory. Floats have no atomics here, since their sums would depend on the order.

template <typename T> T __ldg(const T *at) {
    return *at;
}

inline void __threadfence() {
}

#define STAND_IN_ATOMIC(name, type, result)                                                        \
    inline type name(type *at, type value) {                                                       \
        type old = *at;                                                                            \
        *at = result;                                                                              \
        return old;                                                                                \
    }
#define STAND_IN_ATOMICS(type)                                                                     \
    STAND_IN_ATOMIC(atomicAdd, type, static_cast<type>(0ULL + old + value))                        \
    STAND_IN_ATOMIC(atomicMin, type, min(old, value))                                              \
    STAND_IN_ATOMIC(atomicMax, type, max(old, value))                                              \
    STAND_IN_ATOMIC(atomicOr, type, (old | value))                                                 \
    STAND_IN_ATOMIC(atomicAnd, type, (old & value))                                                \
    STAND_IN_ATOMIC(atomicExch, type, value)                                                       \
    inline type atomicCAS(type *at, type expected, type value) {                                   \
        return atomicExch(at, *at == expected ? value : *at);                                      \
    }
STAND_IN_ATOMICS(int)
STAND_IN_ATOMICS(unsigned)
STAND_IN_ATOMICS(unsigned long long)
STAND_IN_ATOMIC(atomicSub, int, static_cast<int>(0U + old - value))
STAND_IN_ATOMIC(atomicSub, unsigned, old - value)
STAND_IN_ATOMIC(atomicMin, long long, min(old, value))
STAND_IN_ATOMIC(atomicMax, long long, max(old, value))

// ---- Blocks and warps

inline void __syncthreads() {
    stand_in_barrier(false);
}

inline int __syncthreads_count(int vote) {
    return static_cast<int>(stand_in_barrier(vote != 0));
}

inline int __syncthreads_or(int vote) {
    return stand_in_barrier(vote != 0) != 0;
}

inline int __syncthreads_and(int vote) {
    return stand_in_barrier(vote == 0) == 0;
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
    return stand_in_exchange(mask, vote != 0, 0).votes;
}

inline int __any_sync(unsigned mask, int vote) {
    return __ballot_sync(mask, vote) != 0;
}

inline int __all_sync(unsigned mask, int vote) {
    return __ballot_sync(mask, !vote) == 0;
}

inline void __syncwarp(unsigned mask = 0xFFFFFFFFU) {
    __ballot_sync(mask, 0);
}

template <typename T> T stand_in_shuffle(unsigned mask, T value, unsigned source) {
    static_assert(sizeof(T() * T()) <= sizeof(uint64_t), "only numbers can be shuffled");
    return stand_in_bits<T>(stand_in_exchange(mask, stand_in_bits<uint64_t>(value), source).value);
}

template <typename T> T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
    return stand_in_shuffle(mask, value, (stand_in_lane() & -width) | (source & (width - 1)));
}

template <typename T> T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
    unsigned lane = stand_in_lane();
    return stand_in_shuffle(mask, value, lane % width >= by ? lane - by : lane);
}

template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
    unsigned lane = stand_in_lane();
    return stand_in_shuffle(mask, value, lane % width + by < 0U + width ? lane + by : lane);
}

// A lane can reach the groups before its own, but not those after.
template <typename T> T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
    unsigned lane = stand_in_lane();
    unsigned source = lane ^ bits;
    return stand_in_shuffle(mask, value, source <= (lane | (width - 1)) ? source : lane);
}

// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

#endif
