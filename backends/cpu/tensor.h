// Work on whole tensors: the kernels' arithmetic with broadcasting, axes and threads around it.
#ifndef WF_BACKENDS_CPU_TENSOR_H
#define WF_BACKENDS_CPU_TENSOR_H

#include "backends/tensor.h"

// What computes.
typedef struct {
    const wf_cpu_kernels *kernels;
    wf_workers *workers;
} wf_cpu;

// ---- Element by element. The result may be an input that has its shape.

void wf_tensor_unary(wf_cpu cpu, wf_unary function, const float *x, float *y, size_t n);
void wf_tensor_unary_gradient(wf_cpu cpu, wf_unary function, const float *saved, const float *dy,
                              float *dx, size_t n);
// The general case of wf_tensor_binary.
void wf_tensor_binary_walk(wf_cpu cpu, wf_binary function, wf_dtype dtype, wf_operand a,
                           wf_operand b, void *y, const wf_shape *shape);

// Floats, or integers for WF_ADD, WF_SUB and WF_MUL, which wrap around. A small result whose inputs
// are whole or single numbers is one stretch, and planning a walk would cost more than it does.
static inline void wf_tensor_binary(wf_cpu cpu, wf_binary function, wf_dtype dtype, wf_operand a,
                                    wf_operand b, void *y, const wf_shape *shape) {
    size_t n = wf_shape_count(shape);
    size_t a_count = wf_shape_count(a.shape);
    size_t b_count = wf_shape_count(b.shape);
    if (dtype == WF_FLOAT32 && n > 0 && n <= wf_grain(1) && (a_count == n || a_count == 1) &&
        (b_count == n || b_count == 1))
        cpu.kernels->binary(function, a.data, a_count == n, b.data, b_count == n, y, n);
    else
        wf_tensor_binary_walk(cpu, function, dtype, a, b, y, shape);
}

// The same for floats x and one number.
static inline void wf_tensor_with_number(wf_cpu cpu, wf_binary function, const float *x,
                                         float number, float *y, size_t n) {
    if (n <= wf_grain(1)) {
        cpu.kernels->binary(function, x, 1, &number, 0, y, n);
        return;
    }
    wf_shape shape = WF_SHAPE((int64_t)n);
    wf_tensor_binary_walk(cpu, function, WF_FLOAT32, (wf_operand){x, &shape},
                          (wf_operand){&number, &WF_SCALAR}, y, &shape);
}

// x, times `factor` unless that is NULL.
typedef struct {
    const float *x, *factor;
} wf_term;

// y = the sum of two or more terms, from left to right, in one pass. The bits are those of separate
// products and sums.
void wf_tensor_add_terms(wf_cpu cpu, const wf_term *terms, size_t count, float *y, size_t n);

void wf_tensor_fill(wf_cpu cpu, float value, float *y, size_t n);
// y = 0, 1, 2...
void wf_tensor_count_up(wf_cpu cpu, int64_t *y, size_t n);

void wf_tensor_clip(wf_cpu cpu, float min, float max, const float *x, float *y, size_t n);
void wf_tensor_clip_gradient(wf_cpu cpu, float min, float max, const float *x, const float *dy,
                             float *dx, size_t n);
// y = 1 where a equals b, and 0 elsewhere.
void wf_tensor_equal(wf_cpu cpu, const float *a, const float *b, float *y, size_t n);

// Converts between float32, int32, int64 and id. Floats are rounded toward zero, and an id has the
// bits of an int64. Returns the index of the first value that `to` cannot hold, or else n.
size_t wf_tensor_convert(wf_dtype from, const void *x, wf_dtype to, void *y, size_t n);

// ---- Moving elements of `size` bytes

void wf_tensor_broadcast(wf_cpu cpu, size_t size, wf_operand x, void *y, const wf_shape *shape);
// Axis i of y is axis order[i] of x.
void wf_tensor_transpose(wf_cpu cpu, size_t size, wf_operand x, const int64_t *order, void *y);

// Row r of y is row r of every strip, side by side.
void wf_tensor_join(wf_cpu cpu, const wf_strip *strips, size_t strip_count, size_t rows, void *y);

// Row i of y is row indices[i] of x.
void wf_tensor_take(wf_cpu cpu, size_t size, wf_operand x, const int64_t *indices, size_t count,
                    void *y);
// Row r of dx [rows, width] is the sum, in order, of the rows of dy whose index is r.
void wf_tensor_take_gradient(wf_cpu cpu, const float *dy, size_t width, const int64_t *indices,
                             size_t count, float *dx, size_t rows);

// ---- Along axes

// Folds `axes` away with WF_ADD or WF_MAXIMUM. An empty axis gives 0 or -infinity.
wf_error *wf_tensor_reduce(wf_cpu cpu, wf_binary function, wf_operand x, wf_axes axes, float *y,
                           wf_buffer *scratch);
wf_error *wf_tensor_softmax(wf_cpu cpu, wf_operand x, int axis, float *y, wf_buffer *scratch);
// The softmax of the places where `mask`, of floats, is not 0. The other places get 0.
wf_error *wf_tensor_masked_softmax(wf_cpu cpu, wf_operand x, wf_operand mask, int axis, float *y,
                                   wf_buffer *scratch);

// One product like `first` for each element of `batch`. The operands' batch shapes broadcast to it.
// `first` has no `saved`, unless there is only one.
wf_error *wf_tensor_matmul(wf_cpu cpu, const wf_gemm *first, const wf_shape *a_batch,
                           const wf_shape *b_batch, const wf_shape *batch, wf_buffer *scratch);

#endif
