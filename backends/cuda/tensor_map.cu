// Tensors, element by element.
#include "backends/cuda/elements.cuh"

namespace {

// ---- Inputs of the result's shape

struct Unary : Anywhere {
    wf_unary function;

    __device__ float operator()(float x, float) const {
        switch (function) {
        case WF_NEG:
            return -x;
        case WF_EXP:
            return expf(x);
        case WF_LOG:
            return logf(x);
        case WF_SQRT:
            return sqrtf(x);
        case WF_SQUARE:
            return x * x;
        case WF_SIGNED_LOG1P:
            return copysignf(log1pf(fabsf(x)), x);
        default:
            return activate(function, x);
        }
    }
};

struct UnaryGradient : Anywhere {
    wf_unary function;

    __device__ float operator()(float saved, float dy) const {
        switch (function) {
        case WF_NEG:
            return -dy;
        case WF_EXP:
            return dy * saved;
        case WF_LOG:
            return dy / saved;
        case WF_SQRT:
            return dy / (2 * saved);
        case WF_SQUARE:
            return dy * (2 * saved);
        case WF_SIGNED_LOG1P:
            return dy / (1 + fabsf(saved));
        default:
            return activation_gradient(function, saved, dy);
        }
    }
};

__device__ float combine(wf_binary function, float a, float b) {
    switch (function) {
    case WF_ADD:
        return a + b;
    case WF_SUB:
        return a - b;
    case WF_MUL:
        return a * b;
    case WF_DIV:
        return a / b;
    default:
        return larger(a, b);
    }
}

struct WithNumber : Anywhere {
    wf_binary function;
    float number;

    __device__ float operator()(float x, float) const {
        return combine(function, x, number);
    }
};

// NaN fails both comparisons, and so passes through.
struct Clip : Anywhere {
    float min, max;
    bool backward;

    __device__ float operator()(float x, float dy) const {
        if (backward)
            return x < min || x > max ? 0 : dy;
        return x < min ? min : x > max ? max : x;
    }
};

struct Fill : Anywhere {
    float value;

    __device__ float operator()(float, float) const {
        return value;
    }
};

__global__ void count_up(int64_t *y, size_t n) {
    size_t at = thread_number();
    if (at < n)
        y[at] = static_cast<int64_t>(at);
}

// ---- Inputs that broadcast

__device__ float4 load_spread(const float *x, size_t step, size_t left) {
    return step ? load_quad(x, left) : float4{*x, *x, *x, *x};
}

// No quad crosses the end of the walk's innermost axis.
__global__ void combine_quads(wf_binary function, wf_walk walk, const float *a, const float *b,
                              float *y, size_t n) {
    size_t at = 4 * thread_number();
    if (at >= n)
        return;
    Places from = places_of(walk, at);
    float4 u = load_spread(a + from.a, walk.strides[0][0], n - at);
    float4 v = load_spread(b + from.b, walk.strides[0][1], n - at);
    store_quad(y + at, n - at,
               float4{combine(function, u.x, v.x), combine(function, u.y, v.y),
                      combine(function, u.z, v.z), combine(function, u.w, v.w)});
}

template <typename Item> __device__ Item item_at(const void *items, size_t at) {
    return static_cast<const Item *>(items)[at];
}

__device__ int64_t integer_at(wf_dtype dtype, const void *x, size_t at) {
    return dtype == WF_INT32 ? item_at<int32_t>(x, at) : item_at<int64_t>(x, at);
}

__device__ void set_integer(wf_dtype dtype, void *y, size_t at, uint64_t bits) {
    if (dtype == WF_INT32)
        static_cast<uint32_t *>(y)[at] = static_cast<uint32_t>(bits);
    else
        static_cast<uint64_t *>(y)[at] = bits;
}

__global__ void combine_each(wf_binary function, wf_dtype dtype, wf_walk walk, const void *a,
                             const void *b, void *y, size_t n) {
    size_t at = thread_number();
    if (at >= n)
        return;
    Places from = places_of(walk, at);
    if (dtype == WF_FLOAT32) {
        static_cast<float *>(y)[at] =
            combine(function, item_at<float>(a, from.a), item_at<float>(b, from.b));
        return;
    }
    auto u = static_cast<uint64_t>(integer_at(dtype, a, from.a));
    auto v = static_cast<uint64_t>(integer_at(dtype, b, from.b));
    set_integer(dtype, y, at, function == WF_ADD ? u + v : function == WF_SUB ? u - v : u * v);
}

template <typename Number> __device__ unsigned order(Number a, Number b) {
    return a < b ? WF_LESS : a > b ? WF_GREATER : a == b ? WF_SAME : WF_UNORDERED;
}

__device__ unsigned relation(wf_dtype dtype, const void *a, const void *b, Places from) {
    if (dtype == WF_FLOAT32)
        return order(item_at<float>(a, from.a), item_at<float>(b, from.b));
    if (dtype != WF_ID128)
        return order(integer_at(dtype, a, from.a), integer_at(dtype, b, from.b));
    bool same = item_at<int64_t>(a, 2 * from.a) == item_at<int64_t>(b, 2 * from.b) &&
                item_at<int64_t>(a, 2 * from.a + 1) == item_at<int64_t>(b, 2 * from.b + 1);
    return same ? WF_SAME : WF_UNORDERED;
}

__global__ void compare_each(unsigned relations, wf_dtype dtype, wf_walk walk, const void *a,
                             const void *b, float *y, size_t n) {
    size_t at = thread_number();
    if (at < n)
        y[at] = (relation(dtype, a, b, places_of(walk, at)) & relations) ? 1 : 0;
}

// ---- Other dtypes

__device__ float float_at(wf_dtype dtype, const void *x, size_t at) {
    if (dtype == WF_FLOAT32)
        return item_at<float>(x, at);
    return dtype == WF_ID ? static_cast<float>(item_at<uint64_t>(x, at))
                          : static_cast<float>(integer_at(dtype, x, at));
}

__device__ bool read_integer(wf_dtype from, const void *x, size_t at, wf_dtype to, int64_t *value) {
    if (from == WF_FLOAT32) {
        float real = item_at<float>(x, at);
        if (!(real >= -0x1p63F && real < (to == WF_ID ? 0x1p64F : 0x1p63F)))
            return false;
        *value = real < 0x1p63F ? static_cast<int64_t>(real)
                                : static_cast<int64_t>(static_cast<uint64_t>(real));
    } else {
        *value = integer_at(from, x, at);
    }
    return to != WF_INT32 || (*value >= INT32_MIN && *value <= INT32_MAX);
}

__global__ void convert_each(wf_dtype from, const void *x, wf_dtype to, void *y, size_t n,
                             int32_t *fault) {
    size_t at = thread_number();
    if (at >= n)
        return;
    if (to == WF_FLOAT32) {
        static_cast<float *>(y)[at] = float_at(from, x, at);
        return;
    }
    int64_t value = 0;
    if (!read_integer(from, x, at, to, &value))
        *fault = 1;
    set_integer(to, y, at, static_cast<uint64_t>(value));
}

__global__ void mark_visible(wf_visibility v, float *y, size_t n) {
    size_t at = thread_number();
    if (at >= n)
        return;
    size_t line = at / v.keys;
    size_t key = at % v.keys;
    bool is_hidden =
        (v.causal && key > line % v.queries) ||
        (v.mask && float_at(v.mask_dtype, v.mask, line / v.queries * v.keys + key) == 0);
    y[at] = is_hidden ? 0 : 1;
}

} // namespace

void wf_cuda_tensor_unary(wf_queue *queue, wf_unary function, const float *x, float *y, size_t n) {
    map(queue, Unary{{}, function}, x, nullptr, y, n);
}

void wf_cuda_tensor_unary_gradient(wf_queue *queue, wf_unary function, const float *saved,
                                   const float *dy, float *dx, size_t n) {
    map(queue, UnaryGradient{{}, function}, saved, dy, dx, n);
}

void wf_cuda_tensor_with_number(wf_queue *queue, wf_binary function, const float *x, float number,
                                float *y, size_t n) {
    map(queue, WithNumber{{}, function, number}, x, nullptr, y, n);
}

void wf_cuda_tensor_clip(wf_queue *queue, float min, float max, const float *x, float *y,
                         size_t n) {
    map(queue, Clip{{}, min, max, false}, x, nullptr, y, n);
}

void wf_cuda_tensor_clip_gradient(wf_queue *queue, float min, float max, const float *x,
                                  const float *dy, float *dx, size_t n) {
    map(queue, Clip{{}, min, max, true}, x, dy, dx, n);
}

void wf_cuda_tensor_fill(wf_queue *queue, float value, float *y, size_t n) {
    map(queue, Fill{{}, value}, nullptr, nullptr, y, n);
}

void wf_cuda_tensor_count_up(wf_queue *queue, int64_t *y, size_t n) {
    launch(queue, count_up, n, y, n);
}

void wf_cuda_tensor_binary(wf_queue *queue, wf_binary function, wf_dtype dtype, wf_operand a,
                           wf_operand b, void *y, const wf_shape *shape) {
    wf_walk walk = wf_walk_broadcast(a.shape, b.shape, shape);
    size_t n = wf_shape_count(shape);
    if (dtype == WF_FLOAT32 && (walk.rank <= 1 || walk.dims[0] % 4 == 0))
        launch(queue, combine_quads, wf_divide_up(n, 4), function, walk,
               static_cast<const float *>(a.data), static_cast<const float *>(b.data),
               static_cast<float *>(y), n);
    else
        launch(queue, combine_each, n, function, dtype, walk, a.data, b.data, y, n);
}

void wf_cuda_tensor_compare(wf_queue *queue, unsigned relations, wf_dtype dtype, wf_operand a,
                            wf_operand b, float *y, const wf_shape *shape) {
    size_t n = wf_shape_count(shape);
    launch(queue, compare_each, n, relations, dtype, wf_walk_broadcast(a.shape, b.shape, shape),
           a.data, b.data, y, n);
}

void wf_cuda_tensor_equal(wf_queue *queue, const float *a, const float *b, float *y, size_t n) {
    wf_shape shape = {1, 0, {static_cast<int64_t>(n)}};
    wf_cuda_tensor_compare(queue, WF_SAME, WF_FLOAT32, {a, &shape}, {b, &shape}, y, &shape);
}

void wf_cuda_tensor_convert(wf_queue *queue, wf_dtype from, const void *x, wf_dtype to, void *y,
                            size_t n, int32_t *fault) {
    launch(queue, convert_each, n, from, x, to, y, n, fault);
}

void wf_cuda_tensor_mark_visible(wf_queue *queue, const wf_visibility *visibility, float *y) {
    size_t n = visibility->batch * visibility->queries * visibility->keys;
    launch(queue, mark_visible, n, *visibility, y, n);
}
