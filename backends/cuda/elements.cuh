// What kernels share for going through a tensor's elements.
#ifndef WF_BACKENDS_CUDA_ELEMENTS_CUH
#define WF_BACKENDS_CUDA_ELEMENTS_CUH

#include <math.h>
#include <string.h>

#include "backends/cuda/launch.cuh"

extern "C" {
#include "backends/cuda/tensor.h"
#include "backends/strides.h"
}

// Before a loop whose loads should be under way together.
#ifdef __CUDACC__
#define UNROLL_BY_8 _Pragma("unroll 8")
#else
#define UNROLL_BY_8
#endif

// The exponent of the least power of two that is at least n.
static inline unsigned bits_to_hold(size_t n) {
    unsigned bits = 0;
    while ((size_t{1} << bits) < n)
        bits++;
    return bits;
}

// ---- Functions of elements, as backends/cpu/reference.c defines them

static inline __device__ float larger(float a, float b) {
    return a != a || a > b ? a : b;
}

static inline __device__ float sigmoid(float x) {
    float small = expf(-fabsf(x));
    return (x < 0 ? small : 1) / (small + 1);
}

static inline __device__ float activate(wf_unary activation, float x) {
    switch (activation) {
    case WF_RELU:
        return larger(x, 0);
    case WF_SIGMOID:
        return sigmoid(x);
    case WF_TANH:
        return tanhf(x);
    default:
        return x;
    }
}

static inline __device__ float activation_gradient(wf_unary activation, float saved, float dy) {
    switch (activation) {
    case WF_RELU:
        return dy * (saved > 0 ? 1 : larger(saved, 0));
    case WF_SIGMOID:
        return dy * (saved * (1 - saved));
    case WF_TANH:
        return dy * ((1 - saved) * (1 + saved));
    default:
        return dy;
    }
}

// ---- Quads: four floats in a row, or as many as are `left`

static inline __host__ __device__ bool is_aligned(const void *pointer, size_t bytes) {
    return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

static inline __device__ float4 load_quad(const float *x, size_t left) {
    if (left >= 4 && is_aligned(x, sizeof(float4)))
        return *reinterpret_cast<const float4 *>(x);
    return float4{x[0], left > 1 ? x[1] : 0, left > 2 ? x[2] : 0, left > 3 ? x[3] : 0};
}

static inline __device__ void store_quad(float *y, size_t left, float4 quad) {
    if (left >= 4 && is_aligned(y, sizeof(float4))) {
        *reinterpret_cast<float4 *>(y) = quad;
        return;
    }
    y[0] = quad.x;
    if (left > 1)
        y[1] = quad.y;
    if (left > 2)
        y[2] = quad.z;
    if (left > 3)
        y[3] = quad.w;
}

// A map's function is told where a quad starts, and is then called on its four places in order.
struct Anywhere {
    __device__ void start(size_t) {
    }
};

template <typename Function>
static __global__ void map_quads(Function function, const float *a, const float *b, float *y,
                                 size_t n) {
    size_t at = 4 * thread_number();
    if (at >= n)
        return;
    float4 u = a ? load_quad(a + at, n - at) : float4{};
    float4 v = b ? load_quad(b + at, n - at) : float4{};
    function.start(at);
    u.x = function(u.x, v.x);
    u.y = function(u.y, v.y);
    u.z = function(u.z, v.z);
    u.w = function(u.w, v.w);
    store_quad(y + at, n - at, u);
}

// y = function(a, b). An input that is NULL gives zeros, and either may be y.
template <typename Function>
static void map(wf_queue *queue, Function function, const float *a, const float *b, float *y,
                size_t n) {
    launch(queue, map_quads<Function>, wf_divide_up(n, 4), function, a, b, y, n);
}

// ---- Walks

struct Places {
    size_t a, b;
};

// Where element `at` of the result lies in the inputs.
static inline __host__ __device__ Places places_of(const wf_walk &walk, size_t at) {
    Places places = {0, 0};
    for (int axis = 0; axis < walk.rank; axis++) {
        size_t outside = axis + 1 < walk.rank ? at / walk.dims[axis] : 0;
        size_t index = at - outside * walk.dims[axis];
        places.a += index * walk.strides[axis][0];
        places.b += index * walk.strides[axis][1];
        at = outside;
    }
    return places;
}

#endif
