// Kernels that treat each element alone.
#include "backends/cpu/simd/functions.h"
#include "backends/cpu/simd/table.h"

// A case that gives `loop` its function as a constant, so that each gets code of its own.
#define SPECIALIZE(function, loop, ...)                                                            \
    case function:                                                                                 \
        loop(function, __VA_ARGS__);                                                               \
        break

WF_INLINE wf_vec apply_unary(wf_unary function, wf_vec x) {
    switch (function) {
    case WF_IDENTITY:
        break;
    case WF_RELU:
        return wf_vec_relu(x);
    case WF_SIGMOID:
        return wf_vec_sigmoid(x);
    case WF_TANH:
        return wf_vec_tanh(x);
    case WF_NEG:
        return -x;
    case WF_EXP:
        return wf_vec_exp(x);
    case WF_LOG:
        return wf_vec_log(x);
    case WF_SQRT:
        return wf_vec_sqrt(x);
    case WF_SQUARE:
        return x * x;
    case WF_SIGNED_LOG1P:
        return wf_vec_with_sign(wf_vec_log1p(wf_vec_abs(x)), x);
    }
    return x;
}

WF_INLINE void unary_loop(wf_unary function, const float *x, float *y, size_t n) {
    WF_EACH_VECTOR(n,
                   wf_vec_store(y + at, apply_unary(function, wf_vec_load(x + at, lanes)), lanes));
}

void WF_SIMD(unary)(wf_unary function, const float *x, float *y, size_t n) {
    switch (function) {
        SPECIALIZE(WF_IDENTITY, unary_loop, x, y, n);
        SPECIALIZE(WF_RELU, unary_loop, x, y, n);
        SPECIALIZE(WF_SIGMOID, unary_loop, x, y, n);
        SPECIALIZE(WF_TANH, unary_loop, x, y, n);
        SPECIALIZE(WF_NEG, unary_loop, x, y, n);
        SPECIALIZE(WF_EXP, unary_loop, x, y, n);
        SPECIALIZE(WF_LOG, unary_loop, x, y, n);
        SPECIALIZE(WF_SQRT, unary_loop, x, y, n);
        SPECIALIZE(WF_SQUARE, unary_loop, x, y, n);
        SPECIALIZE(WF_SIGNED_LOG1P, unary_loop, x, y, n);
    }
}

WF_INLINE wf_vec apply_gradient(wf_unary function, wf_vec saved, wf_vec dy) {
    switch (function) {
    case WF_RELU:
        return dy * wf_vec_step(saved);
    case WF_SIGMOID:
        return dy * (saved * (1 - saved));
    case WF_TANH:
        return dy * ((1 - saved) * (1 + saved));
    case WF_EXP:
        return dy * saved;
    case WF_LOG:
        return dy / saved;
    case WF_SQRT:
        return dy / (2 * saved);
    case WF_SQUARE:
        return dy * (2 * saved);
    case WF_SIGNED_LOG1P:
        return dy / (1 + wf_vec_abs(saved));
    default:
        return apply_unary(function, dy);
    }
}

WF_INLINE void gradient_loop(wf_unary function, const float *saved, const float *dy, float *dx,
                             size_t n) {
    WF_EACH_VECTOR(n, wf_vec_store(dx + at,
                                   apply_gradient(function, wf_vec_load(saved + at, lanes),
                                                  wf_vec_load(dy + at, lanes)),
                                   lanes));
}

void WF_SIMD(unary_gradient)(wf_unary function, const float *saved, const float *dy, float *dx,
                             size_t n) {
    switch (function) {
        SPECIALIZE(WF_RELU, gradient_loop, saved, dy, dx, n);
        SPECIALIZE(WF_SIGMOID, gradient_loop, saved, dy, dx, n);
        SPECIALIZE(WF_TANH, gradient_loop, saved, dy, dx, n);
        SPECIALIZE(WF_EXP, gradient_loop, saved, dy, dx, n);
        SPECIALIZE(WF_LOG, gradient_loop, saved, dy, dx, n);
        SPECIALIZE(WF_SQRT, gradient_loop, saved, dy, dx, n);
        SPECIALIZE(WF_SQUARE, gradient_loop, saved, dy, dx, n);
        SPECIALIZE(WF_SIGNED_LOG1P, gradient_loop, saved, dy, dx, n);
    case WF_IDENTITY:
    case WF_NEG: // These are their own gradients, and need nothing saved.
        WF_SIMD(unary)(function, dy, dx, n);
        break;
    }
}

WF_INLINE wf_vec apply_binary(wf_binary function, wf_vec a, wf_vec b) {
    switch (function) {
    case WF_ADD:
        break;
    case WF_SUB:
        return a - b;
    case WF_MUL:
        return a * b;
    case WF_DIV:
        return a / b;
    case WF_MAXIMUM:
        return wf_vec_select(a <= INFINITY, wf_vec_max(a, b), a);
    }
    return a + b;
}

WF_INLINE wf_vec load_operand(const float *x, size_t step, size_t at, size_t lanes) {
    return step ? wf_vec_load(x + at, lanes) : wf_vec_splat(*x);
}

WF_INLINE void binary_loop(wf_binary function, const float *a, size_t a_step, const float *b,
                           size_t b_step, float *y, size_t n) {
    WF_EACH_VECTOR(n, wf_vec_store(y + at,
                                   apply_binary(function, load_operand(a, a_step, at, lanes),
                                                load_operand(b, b_step, at, lanes)),
                                   lanes));
}

void WF_SIMD(binary)(wf_binary function, const float *a, size_t a_step, const float *b,
                     size_t b_step, float *y, size_t n) {
    switch (function) {
        SPECIALIZE(WF_ADD, binary_loop, a, a_step, b, b_step, y, n);
        SPECIALIZE(WF_SUB, binary_loop, a, a_step, b, b_step, y, n);
        SPECIALIZE(WF_MUL, binary_loop, a, a_step, b, b_step, y, n);
        SPECIALIZE(WF_DIV, binary_loop, a, a_step, b, b_step, y, n);
        SPECIALIZE(WF_MAXIMUM, binary_loop, a, a_step, b, b_step, y, n);
    }
}

WF_INLINE void rows_loop(wf_binary function, wf_strided a, wf_strided b, float *y, size_t rows,
                         size_t columns) {
    for (size_t r = 0; r < rows; r++)
        binary_loop(function, a.first + r * a.stride, a.step, b.first + r * b.stride, b.step,
                    y + r * columns, columns);
}

void WF_SIMD(binary_rows)(wf_binary function, wf_strided a, wf_strided b, float *y, size_t rows,
                          size_t columns) {
    switch (function) {
        SPECIALIZE(WF_ADD, rows_loop, a, b, y, rows, columns);
        SPECIALIZE(WF_SUB, rows_loop, a, b, y, rows, columns);
        SPECIALIZE(WF_MUL, rows_loop, a, b, y, rows, columns);
        SPECIALIZE(WF_DIV, rows_loop, a, b, y, rows, columns);
        SPECIALIZE(WF_MAXIMUM, rows_loop, a, b, y, rows, columns);
    }
}

void WF_SIMD(copy_rows)(wf_strided x, float *y, size_t y_stride, size_t rows, size_t columns) {
    for (size_t r = 0; r < rows; r++) {
        const float *from = x.first + r * x.stride;
        float *to = y + r * y_stride;
        WF_EACH_VECTOR(columns,
                       wf_vec_store(to + at, load_operand(from, x.step, at, lanes), lanes));
    }
}

// Magnitudes are ordered as their bits are, with NaN above all.
WF_INLINE wf_ints negative_if_above(wf_ints limit, const float *x, size_t vectors, size_t lanes) {
    wf_ints signs = {0};
    WF_UNROLL
    for (size_t v = 0; v < vectors; v++)
        signs |= limit - (wf_ints)wf_vec_abs(wf_vec_load(x + v * WF_LANES, lanes));
    return signs;
}

bool WF_SIMD(all_within)(const float *x, size_t n, float limit) {
    wf_ints most = (wf_ints)wf_vec_splat(limit), signs = {0};
    WF_EACH_BLOCK(n, signs |= negative_if_above(most, x + at, vectors, lanes));
    int32_t any = 0;
    for (size_t lane = 0; lane < WF_LANES; lane++)
        any |= signs[lane];
    return any >= 0;
}

WF_INLINE wf_vec cross_entropy(wf_vec logit, wf_vec label) {
    return wf_vec_fma(logit, wf_vec_step(logit) - label,
                      wf_vec_log1p(wf_vec_exp(-wf_vec_abs(logit))));
}

void WF_SIMD(sigmoid_cross_entropy)(const float *logits, const float *labels, float *losses,
                                    size_t n) {
    WF_EACH_VECTOR(n, wf_vec_store(losses + at,
                                   cross_entropy(wf_vec_load(logits + at, lanes),
                                                 wf_vec_load(labels + at, lanes)),
                                   lanes));
}
