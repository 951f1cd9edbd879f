// The CPU's arithmetic: one table of functions for each instruction set, chosen at run time.
//
// Kernels only compute. They do not allocate or fail, accept any size (0 too) and any alignment,
// and touch nothing outside the given ranges. All but gemm run on the calling thread. Within one
// table, an element's or a row's result never depends on how many others the call handles or on its
// place among them, so callers may cut work anywhere. NaN in gives NaN out.
#ifndef WF_BACKENDS_CPU_KERNELS_H
#define WF_BACKENDS_CPU_KERNELS_H

#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/parallel.h"

// The first four are also the activations that gemm can fuse.
typedef enum {
    WF_IDENTITY,
    WF_RELU,
    WF_SIGMOID,
    WF_TANH,
    WF_NEG,
    WF_EXP,
    WF_LOG,
    WF_SQRT,
    WF_SQUARE,
    WF_SIGNED_LOG1P,
} wf_unary;

// Whether the derivative is computed from the function's input, rather than from its output.
static inline bool wf_unary_saves_input(wf_unary function) {
    return function == WF_LOG || function == WF_SQUARE || function == WF_SIGNED_LOG1P;
}

typedef enum { WF_ADD, WF_SUB, WF_MUL, WF_DIV, WF_MAXIMUM } wf_binary;

// A matrix whose element (r, c) is first[r * stride + c * step]. The step is 1, or 0 to repeat.
typedef struct {
    const float *first;
    size_t stride, step;
} wf_strided;

// Some of a matrix's columns, which lie apart from the others as a contiguous matrix of their own.
typedef struct {
    const float *first;
    size_t columns;
} wf_matrix_part;

// c = activation(a·b + bias), all row-major and contiguous. With `saved`, c is instead the gradient
// through the activation whose output that is: c = (a·b + bias) * activation'(saved).
// Either way the bits are those of the separate binary, unary and unary_gradient kernels.
typedef struct {
    size_t m, n, k;
    const float *a; // [m, k], or [k, m] with transpose_a
    const float *b; // [k, n], or [n, k] with transpose_b
    bool transpose_a, transpose_b;
    const float *bias; // [n], or NULL
    wf_unary activation;
    const float *saved;    // [m, n], or NULL
    float *c;              // [m, n]
    const float *packed_b; // NULL, or what gemm_pack_b made of b; it changes only the speed
    // Unless the count is 0, a is these side by side, before any transposition. Needs n > 1.
    const wf_matrix_part *a_parts;
    size_t a_part_count;
} wf_gemm;

// A gate gives x (p + (1 - p) alpha): the share p of x passes, and the rest is scaled by alpha.
typedef struct {
    size_t rows, columns;
    const float *x;
    const float *alpha; // [columns]
    const float *p;     // as x, or NULL for 1 where x > 0 and 0 elsewhere
} wf_gate;

typedef enum { WF_GATE_X, WF_GATE_ALPHA, WF_GATE_P } wf_gate_input;

// out[bag] = the sum over the bag's entries e, in order, of weights[e] * row(index[e]).
typedef struct {
    size_t dim;
    const float *const *rows; // row(i) is rows[i] or, if this is NULL,
    const float *matrix;      // matrix + i * dim
    const int32_t *index;
    const int32_t *offsets; // bag b holds entries offsets[b] to offsets[b + 1]; NULL: just entry b
    const float *weights;   // NULL: all 1
    float *out;             // [bags, dim]
} wf_bag_sum;

// What a step does to a weight w and its state, after g += l2 * w (but for ftrl). A division of 0
// gives 0 whatever the divisor.
typedef enum {
    WF_SGD,              // w -= rate g
    WF_MOMENTUM,         // u = momentum u + g; w -= rate u
    WF_NESTEROV,         // likewise, but w -= rate (g + momentum u)
    WF_ADAGRAD,          // a += g²; w -= rate g / (√a + epsilon)
    WF_ROWWISE_ADAGRAD,  // likewise, with one a for a row, which gains the mean of g²
    WF_RMSPROP,          // a = rho a + (1 - rho) g²; w -= rate g / √(a + epsilon)
    WF_RMSPROP_MOMENTUM, // likewise, but u = momentum u + that step; w -= u
    WF_ADAM,             // m, v average g, g²; w -= shrink w + rate m / (√v + epsilon)
    WF_FTRL,             // n += g², z, and w as the proximal solution
    WF_UPDATE_RULE_COUNT,
} wf_update_rule;

enum { WF_MOST_STATE_PLANES = 2 };

// How many planes of state a rule keeps, in the order in which they are named above.
static inline size_t wf_update_state_planes(wf_update_rule rule) {
    if (rule == WF_RMSPROP_MOMENTUM || rule == WF_ADAM || rule == WF_FTRL)
        return 2;
    return rule == WF_SGD ? 0 : 1;
}

typedef struct {
    wf_update_rule rule;
    float rate, l2, epsilon;
    float momentum, rho; // how much of the past is kept, of steps and of squares: Adam's betas
    float shrink;        // Adam's
    float l1, beta;      // ftrl's
} wf_update;

typedef enum { WF_UNIFORM, WF_NORMAL, WF_TRUNCATED_NORMAL } wf_distribution_kind;

// offset + scale * z, where z is uniform in [0, 1), standard normal, or standard normal within ±2.
typedef struct {
    wf_distribution_kind kind;
    float offset, scale;
} wf_distribution;

typedef struct {
    const char *name;

    // y may be x; dx may be dy.
    void (*unary)(wf_unary function, const float *x, float *y, size_t n);
    void (*unary_gradient)(wf_unary function, const float *saved, const float *dy, float *dx,
                           size_t n);
    // A step is 1, or 0 to repeat one value. y may be an input whose step is 1.
    void (*binary)(wf_binary function, const float *a, size_t a_step, const float *b, size_t b_step,
                   float *y, size_t n);
    // The same for y [rows, columns], which saves a call for each of many short rows.
    void (*binary_rows)(wf_binary function, wf_strided a, wf_strided b, float *y, size_t rows,
                        size_t columns);
    // Keeps every bit, and so serves any elements of four bytes. Rows of y start y_stride apart.
    void (*copy_rows)(wf_strided x, float *y, size_t y_stride, size_t rows, size_t columns);
    // Whether no magnitude is above `limit`, which is finite, and none is NaN.
    bool (*all_within)(const float *x, size_t n, float limit);

    // y[r] = the sum of row r of x [rows, columns].
    void (*sum_each_row)(const float *x, size_t rows, size_t columns, float *y);
    // y[c] = the sum, top to bottom, of x[r * stride + c].
    void (*sum_each_column)(const float *x, size_t rows, size_t columns, size_t stride, float *y);

    // Sums down the columns of a and b [rows, columns], top to bottom, in double precision: those
    // of a in `sums`, then those of a b. With an `origin` [columns], a less that stands for both.
    void (*sum_column_products)(const float *a, const float *b, const float *origin, size_t rows,
                                size_t columns, double *sums);
    // dx = (dy - shift - y stretch) scale, where `means` has a shift for each column and then a
    // stretch for each.
    void (*project_columns)(const float *dy, const float *y, const double *means,
                            const float *scale, size_t rows, size_t columns, float *dx);
    // out = factor times the gate's derivative by one input, element by element.
    void (*gate)(const wf_gate *gate, wf_gate_input by, const float *factor, float *out);

    // `scratch` holds gemm_scratch_bytes(gemm) bytes, aligned to a cache line.
    size_t (*gemm_scratch_bytes)(const wf_gemm *gemm);
    void (*gemm)(const wf_gemm *gemm, void *scratch, wf_workers *workers);
    // Lays b out as gemm reads it fastest, for a b that many products share. These two read only n,
    // k, b and transpose_b. The size is 0 where there is nothing to gain.
    size_t (*gemm_packed_floats)(const wf_gemm *gemm);
    void (*gemm_pack_b)(const wf_gemm *gemm, float *packed);

    // x is [batch, fields, dim]. fm's y is [batch]; dx = its gradient, plus `addend` if not NULL.
    void (*fm)(const float *x, size_t batch, size_t fields, size_t dim, float *y);
    void (*fm_gradient)(const float *x, const float *dy, const float *addend, size_t batch,
                        size_t fields, size_t dim, float *dx);
    // y is [batch, fields (fields - 1) / 2], for the pairs (1, 0), (2, 0), (2, 1), ...
    void (*dot_interaction)(const float *x, size_t batch, size_t fields, size_t dim, float *y);
    void (*dot_interaction_gradient)(const float *x, const float *dy, size_t batch, size_t fields,
                                     size_t dim, float *dx);

    // Finite and accurate at any finite logit.
    void (*sigmoid_cross_entropy)(const float *logits, const float *labels, float *losses,
                                  size_t n);

    void (*sum_bags)(const wf_bag_sum *sum, size_t first_bag, size_t end_bag);

    // The planes of `state`, if the rule has any, start `stride` floats apart. To a row-wise rule
    // each weight is a row.
    void (*update)(const wf_update *update, float *w, float *state, size_t stride, const float *g,
                   size_t n);
    // The same for rows, whose planes of state start `state_offset` floats after their weights, and
    // `dim` apart. g is [count, dim]. A row that is listed twice ends up with unspecified values.
    void (*update_rows)(const wf_update *update, float *const *rows, size_t state_offset,
                        const float *g, size_t count, size_t dim);

    // Fills out [count, dim]. An element depends only on its row's key and its column.
    // Keys are already well mixed.
    void (*random_rows)(const wf_distribution *distribution, const uint64_t *keys, size_t count,
                        size_t dim, float *out);

    // Exported rows as floats: exactly from fp16, and from int8 as x * scale.
    void (*widen_fp16)(const uint16_t *x, float *y, size_t n);
    void (*widen_int8)(const int8_t *x, float scale, float *y, size_t n);

    // Does nothing but independent multiply-adds for some microseconds, and returns their flops.
    double (*multiply_adds)(void);
} wf_cpu_kernels;

static inline bool wf_all_finite(const wf_cpu_kernels *cpu, const float *x, size_t n) {
    return cpu->all_within(x, n, FLT_MAX);
}

// The tables that this CPU can run, fastest first, then NULL: "avx512", "avx2", "portable" and the
// plain loops of "reference", against which the others are tested.
const wf_cpu_kernels *wf_cpu_kernels_at(size_t index);

// The table called `name`, or the fastest for NULL.
wf_error *wf_cpu_kernels_find(const char *name, const wf_cpu_kernels **kernels);

#endif
