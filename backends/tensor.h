// Work on whole tensors, as every back end sees it. Shapes are known, and have been checked to fit
// one another. Any of them may be empty.
#ifndef WF_BACKENDS_TENSOR_H
#define WF_BACKENDS_TENSOR_H

#include "backends/accelerator.h"
#include "backends/cpu/kernels.h"
#include "base/value.h"

// An input that broadcasts to the result's shape.
typedef struct {
    const void *data;
    const wf_shape *shape;
} wf_operand;

// Rows of `bytes` bytes that start `stride` bytes apart.
typedef struct {
    const char *first; // NULL for zeros
    size_t bytes, stride;
} wf_strip;

// Bit i stands for axis i.
typedef unsigned wf_axes;

static inline bool wf_axes_have(wf_axes axes, int axis) {
    return (axes >> axis & 1) != 0;
}

// How two elements can stand to each other. Only numbers have an order, and NaN is in none.
enum { WF_LESS = 1 << 0, WF_SAME = 1 << 1, WF_GREATER = 1 << 2, WF_UNORDERED = 1 << 3 };

// Which keys each query may see: [batch, queries, keys].
typedef struct {
    size_t batch, queries, keys;
    bool causal;      // a query sees no key after its own place
    const void *mask; // NULL, or numbers [batch, keys] that are 0 for keys that none may see
    wf_dtype mask_dtype;
} wf_visibility;

// ---- Layers

// x is [batch, fields, dim].
typedef struct {
    size_t batch, fields, dim;
    const float *x;
} wf_interaction;

static inline size_t wf_pair_count(size_t fields) {
    return fields * (fields - 1) / 2;
}

// Each run of this many elements has a key of its own. Changing it would change every mask.
enum { WF_DROPOUT_RUN = 1024 };

// Rows that end with the same `rest` columns on both sides, after any shows and clicks.
typedef struct {
    size_t rows, in_columns, out_columns, rest;
    bool backward;
} wf_cvm;

// ---- Norms

typedef struct {
    size_t rows, columns;
} wf_extent;

typedef struct {
    float mean, deviation;
} wf_moments;

typedef enum {
    WF_UNIT_VARIANCE, // y = (x - mean) / √(variance + epsilon)
    WF_UNIT_LENGTH,   // y = x / max(length, epsilon)
} wf_line_norm;

// The lines along the middle axis of a tensor [outer, length, inner].
typedef struct {
    wf_line_norm norm;
    float epsilon;
    size_t outer, length, inner;
} wf_norm_lines;

// ---- Losses

typedef enum {
    WF_SIGMOID_CROSS_ENTROPY,
    WF_SOFTMAX_CROSS_ENTROPY,
    WF_SPARSE_SOFTMAX_CROSS_ENTROPY,
    WF_LOG_LOSS,
    WF_SQUARED_ERROR,
} wf_loss_kind;

typedef struct {
    wf_loss_kind kind;
    float epsilon;                     // for WF_LOG_LOSS
    size_t rows, width;                // the width is 1, except for the softmax losses
    const float *predictions, *labels; // [rows, width]
    const int64_t *classes; // [rows], each below the width: the sparse loss has these for labels

    // Each row's results are multiplied by these, where they are not NULL.
    const float *weights;  // [rows]
    const float *upstream; // [rows] or, if the loss is reduced, one number over the divisor
    bool is_reduced;
    double divisor;

    // Raised by a GPU for a class or a probability out of range. The CPU's callers check those.
    int32_t *fault;
} wf_loss;

typedef enum { WF_LOSS_VALUE, WF_LOSS_BY_PREDICTION, WF_LOSS_BY_LABEL } wf_loss_result;

// ---- A GPU's kernels
//
// Each puts in the queue what wf_tensor_NAME in backends/cpu computes, and is described there.
// Elements are on the device; shapes, strips, orders and moments are on the host, and are read at
// once. A failure is kept by the queue.
struct wf_tensor_kernels {
    void (*unary)(wf_queue *queue, wf_unary function, const float *x, float *y, size_t n);
    void (*unary_gradient)(wf_queue *queue, wf_unary function, const float *saved, const float *dy,
                           float *dx, size_t n);
    void (*binary)(wf_queue *queue, wf_binary function, wf_dtype dtype, wf_operand a, wf_operand b,
                   void *y, const wf_shape *shape);
    void (*with_number)(wf_queue *queue, wf_binary function, const float *x, float number, float *y,
                        size_t n);
    void (*clip)(wf_queue *queue, float min, float max, const float *x, float *y, size_t n);
    void (*clip_gradient)(wf_queue *queue, float min, float max, const float *x, const float *dy,
                          float *dx, size_t n);
    void (*equal)(wf_queue *queue, const float *a, const float *b, float *y, size_t n);
    void (*fill)(wf_queue *queue, float value, float *y, size_t n);
    void (*count_up)(wf_queue *queue, int64_t *y, size_t n);

    void (*compare)(wf_queue *queue, unsigned relations, wf_dtype dtype, wf_operand a, wf_operand b,
                    float *y, const wf_shape *shape);
    void (*copy_where)(wf_queue *queue, wf_operand condition, bool when, size_t size, wf_operand x,
                       void *y, const wf_shape *shape);
    void (*mark_visible)(wf_queue *queue, const wf_visibility *visibility, float *y);

    void (*broadcast)(wf_queue *queue, size_t size, wf_operand x, void *y, const wf_shape *shape);
    void (*transpose)(wf_queue *queue, size_t size, wf_operand x, const int64_t *order, void *y);
    void (*join)(wf_queue *queue, const wf_strip *strips, size_t strip_count, size_t rows, void *y);
    // These two pass over an index that is out of range.
    void (*take)(wf_queue *queue, size_t size, wf_operand x, const int64_t *indices, size_t count,
                 void *y);
    void (*take_gradient)(wf_queue *queue, const float *dy, size_t width, const int64_t *indices,
                          size_t count, float *dx, size_t rows);

    void (*reduce)(wf_queue *queue, wf_binary function, wf_operand x, wf_axes axes, float *y);
    void (*softmax)(wf_queue *queue, wf_operand x, int axis, float *y);
    void (*masked_softmax)(wf_queue *queue, wf_operand x, wf_operand mask, int axis, float *y);
    void (*matmul)(wf_queue *queue, const wf_gemm *first, const wf_shape *a_batch,
                   const wf_shape *b_batch, const wf_shape *batch);

    void (*fm)(wf_queue *queue, const wf_interaction *in, float *y);
    void (*fm_gradient)(wf_queue *queue, const wf_interaction *in, const float *dy,
                        const float *addend, float *dx);
    void (*dot_interaction)(wf_queue *queue, const wf_interaction *in, float *y);
    void (*dot_interaction_gradient)(wf_queue *queue, const wf_interaction *in, const float *dy,
                                     float *dx);
    void (*dropout)(wf_queue *queue, uint64_t key, float rate, const float *x, float *y, size_t n);
    void (*gate)(wf_queue *queue, const wf_gate *gate, wf_gate_input by, const float *factor,
                 float *out);
    void (*cvm)(wf_queue *queue, const wf_cvm *cvm, const float *x, float *y);

    void (*moments)(wf_queue *queue, wf_extent extent, const float *x, float *mean,
                    float *variance);
    void (*standardize)(wf_queue *queue, wf_extent extent, const float *x, const float *mean,
                        const float *variance, float epsilon, float *y, float *scale);
    void (*standardize_gradient)(wf_queue *queue, wf_extent extent, const float *y,
                                 const float *scale, const float *dy, float *dx);
    void (*move_average)(wf_queue *queue, double kept, const float *x, float *average, size_t n);
    void (*rescale)(wf_queue *queue, wf_extent extent, const wf_moments *moments, bool shift,
                    const float *x, float *y);
    void (*normalize_lines)(wf_queue *queue, const wf_norm_lines *lines, const float *x, float *y,
                            float *scale);
    void (*normalize_lines_gradient)(wf_queue *queue, const wf_norm_lines *lines, const float *y,
                                     const float *scale, const float *dy, float *dx);

    void (*loss)(wf_queue *queue, const wf_loss *loss, wf_loss_result result, float *out);
    void (*reduced_loss)(wf_queue *queue, const wf_loss *loss, float *out);
    void (*mask_duplicates)(wf_queue *queue, const float *scores, const void *ids, size_t id_size,
                            size_t rows, float *out);

    // Where the host would refuse the data, these write 1 to `fault` (see runtime/gpu/fault.h).
    void (*convert)(wf_queue *queue, wf_dtype from, const void *x, wf_dtype to, void *y, size_t n,
                    int32_t *fault);
    void (*check_indices)(wf_queue *queue, const int64_t *indices, size_t count, size_t rows,
                          int32_t *fault);
    void (*check_bags_of_one)(wf_queue *queue, const int32_t *offsets, size_t bags, int32_t *fault);
    void (*check_finite)(wf_queue *queue, const float *x, size_t n, int32_t *fault);
};

#endif
