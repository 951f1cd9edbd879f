// The plain loops that define what each kernel computes. They are written to be read, not run fast.
#include <math.h>
#include <string.h>

#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/random.h"

static float maximum(float a, float b) {
    return isnan(a) || a > b ? a : b;
}

static float apply_unary(wf_unary function, float x) {
    switch (function) {
    case WF_IDENTITY:
        break;
    case WF_RELU:
        return maximum(x, 0);
    case WF_SIGMOID:
        return (float)(1 / (1 + exp(-(double)x)));
    case WF_TANH:
        return tanhf(x);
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
    }
    return x;
}

static float apply_gradient(wf_unary function, const float *saved, size_t i, float dy) {
    switch (function) {
    case WF_IDENTITY:
        break;
    case WF_RELU:
        return dy * (saved[i] > 0 ? 1 : maximum(saved[i], 0));
    case WF_SIGMOID:
        return dy * (saved[i] * (1 - saved[i]));
    case WF_TANH:
        return dy * ((1 - saved[i]) * (1 + saved[i]));
    case WF_NEG:
        return -dy;
    case WF_EXP:
        return dy * saved[i];
    case WF_LOG:
        return dy / saved[i];
    case WF_SQRT:
        return dy / (2 * saved[i]);
    case WF_SQUARE:
        return dy * (2 * saved[i]);
    case WF_SIGNED_LOG1P:
        return dy / (1 + fabsf(saved[i]));
    }
    return dy;
}

static float apply_binary(wf_binary function, float a, float b) {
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
        return maximum(a, b);
    }
    return a + b;
}

static void unary(wf_unary function, const float *x, float *y, size_t n) {
    for (size_t i = 0; i < n; i++)
        y[i] = apply_unary(function, x[i]);
}

static void unary_gradient(wf_unary function, const float *saved, const float *dy, float *dx,
                           size_t n) {
    for (size_t i = 0; i < n; i++)
        dx[i] = apply_gradient(function, saved, i, dy[i]);
}

static void binary(wf_binary function, const float *a, size_t a_step, const float *b, size_t b_step,
                   float *y, size_t n) {
    for (size_t i = 0; i < n; i++)
        y[i] = apply_binary(function, a[i * a_step], b[i * b_step]);
}

static void binary_rows(wf_binary function, wf_strided a, wf_strided b, float *y, size_t rows,
                        size_t columns) {
    for (size_t r = 0; r < rows; r++)
        binary(function, a.first + r * a.stride, a.step, b.first + r * b.stride, b.step,
               y + r * columns, columns);
}

static void copy_rows(wf_strided x, float *y, size_t y_stride, size_t rows, size_t columns) {
    for (size_t r = 0; r < rows; r++)
        for (size_t c = 0; c < columns; c++)
            memcpy(y + r * y_stride + c, x.first + r * x.stride + c * x.step, sizeof *y);
}

static bool all_within(const float *x, size_t n, float limit) {
    bool within = true;
    for (size_t i = 0; i < n; i++)
        within &= fabsf(x[i]) <= limit;
    return within;
}

static float strided_sum(const float *x, size_t first, size_t count, size_t stride) {
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += x[first + i * stride];
    return sum;
}

static void sum_each_row(const float *x, size_t rows, size_t columns, float *y) {
    for (size_t r = 0; r < rows; r++)
        y[r] = strided_sum(x, r * columns, columns, 1);
}

static void sum_each_column(const float *x, size_t rows, size_t columns, size_t stride, float *y) {
    for (size_t c = 0; c < columns; c++)
        y[c] = strided_sum(x, c, rows, stride);
}

static void sum_column_products(const float *a, const float *b, const float *origin, size_t rows,
                                size_t columns, double *sums) {
    for (size_t c = 0; c < columns; c++) {
        sums[c] = sums[columns + c] = 0;
        for (size_t i = c; i < rows * columns; i += columns) {
            double x = origin ? (double)a[i] - origin[c] : a[i];
            sums[c] += x;
            sums[columns + c] += x * (origin ? x : b[i]);
        }
    }
}

static void project_columns(const float *dy, const float *y, const double *means,
                            const float *scale, size_t rows, size_t columns, float *dx) {
    for (size_t i = 0; i < rows * columns; i++) {
        size_t c = i % columns;
        dx[i] = (dy[i] - (float)means[c] - y[i] * (float)means[columns + c]) * scale[c];
    }
}

static void gate(const wf_gate *g, wf_gate_input by, const float *factor, float *out) {
    for (size_t i = 0; i < g->rows * g->columns; i++) {
        float p = g->p ? g->p[i] : (float)(g->x[i] > 0), alpha = g->alpha[i % g->columns];
        out[i] = by == WF_GATE_X ? factor[i] * (p + (1 - p) * alpha)
                                 : factor[i] * g->x[i] * (1 - (by == WF_GATE_P ? alpha : p));
    }
}

static size_t gemm_needs_no_memory(const wf_gemm *gemm) {
    (void)gemm;
    return 0;
}

static void gemm_pack_b(const wf_gemm *gemm, float *packed) {
    (void)gemm, (void)packed;
}

static float element_of_a(const wf_gemm *g, size_t i, size_t p) {
    size_t row = g->transpose_a ? p : i, column = g->transpose_a ? i : p;
    if (g->a_part_count == 0)
        return g->a[row * (g->transpose_a ? g->m : g->k) + column];
    const wf_matrix_part *part = g->a_parts;
    for (; column >= part->columns; part++)
        column -= part->columns;
    return part->first[row * part->columns + column];
}

static void gemm_rows(void *context, size_t begin, size_t end) {
    const wf_gemm *g = context;
    for (size_t i = begin; i < end; i++) {
        for (size_t j = 0; j < g->n; j++) {
            float sum = 0;
            for (size_t p = 0; p < g->k; p++)
                sum += element_of_a(g, i, p) * g->b[g->transpose_b ? j * g->k + p : p * g->n + j];
            if (g->bias)
                sum += g->bias[j];
            size_t at = i * g->n + j;
            g->c[at] = g->saved ? apply_gradient(g->activation, g->saved, at, sum)
                                : apply_unary(g->activation, sum);
        }
    }
}

static void gemm(const wf_gemm *gemm, void *scratch, wf_workers *workers) {
    (void)scratch;
    wf_gemm context = *gemm;
    wf_parallel_for(workers, gemm->m, wf_grain(gemm->n * gemm->k), gemm_rows, &context);
}

static float dot(const float *x, size_t first, size_t second, size_t dim) {
    float sum = 0;
    for (size_t d = 0; d < dim; d++)
        sum += x[first * dim + d] * x[second * dim + d];
    return sum;
}

static void fm(const float *x, size_t batch, size_t fields, size_t dim, float *y) {
    for (size_t b = 0; b < batch; b++) {
        double sum = 0;
        for (size_t i = 1; i < fields; i++)
            for (size_t j = 0; j < i; j++)
                sum += dot(x, b * fields + i, b * fields + j, dim);
        y[b] = (float)sum;
    }
}

static void fm_gradient(const float *x, const float *dy, const float *addend, size_t batch,
                        size_t fields, size_t dim, float *dx) {
    for (size_t b = 0; b < batch; b++) {
        for (size_t d = 0; d < dim; d++) {
            float sum = strided_sum(x, b * fields * dim + d, fields, dim);
            for (size_t f = 0; f < fields; f++) {
                size_t at = (b * fields + f) * dim + d;
                float gradient = dy[b] * (sum - x[at]);
                dx[at] = addend ? gradient + addend[at] : gradient;
            }
        }
    }
}

static void dot_interaction(const float *x, size_t batch, size_t fields, size_t dim, float *y) {
    for (size_t b = 0; b < batch; b++)
        for (size_t i = 1; i < fields; i++)
            for (size_t j = 0; j < i; j++)
                *y++ = dot(x, b * fields + i, b * fields + j, dim);
}

static void dot_interaction_gradient(const float *x, const float *dy, size_t batch, size_t fields,
                                     size_t dim, float *dx) {
    for (size_t i = 0; i < batch * fields * dim; i++)
        dx[i] = 0;
    for (size_t b = 0; b < batch; b++) {
        for (size_t i = b * fields; i < (b + 1) * fields; i++) {
            for (size_t j = b * fields; j < i; j++, dy++) {
                for (size_t d = 0; d < dim; d++) {
                    dx[i * dim + d] += *dy * x[j * dim + d];
                    dx[j * dim + d] += *dy * x[i * dim + d];
                }
            }
        }
    }
}

static void sigmoid_cross_entropy(const float *logits, const float *labels, float *losses,
                                  size_t n) {
    for (size_t i = 0; i < n; i++) {
        double x = logits[i];
        losses[i] = (float)(x * ((x > 0 ? 1.0 : 0.0) - labels[i]) + log1p(exp(-fabs(x))));
    }
}

static void sum_bags(const wf_bag_sum *sum, size_t first_bag, size_t end_bag) {
    for (size_t bag = first_bag; bag < end_bag; bag++) {
        size_t begin = sum->offsets ? (size_t)sum->offsets[bag] : bag;
        size_t end = sum->offsets ? (size_t)sum->offsets[bag + 1] : bag + 1;
        for (size_t d = 0; d < sum->dim; d++) {
            float total = 0;
            for (size_t e = begin; e < end; e++) {
                size_t i = (size_t)sum->index[e];
                const float *row = sum->rows ? sum->rows[i] : sum->matrix + i * sum->dim;
                total += sum->weights ? sum->weights[e] * row[d] : row[d];
            }
            sum->out[bag * sum->dim + d] = total;
        }
    }
}

static float quotient(float dividend, float divisor) {
    return dividend == 0 ? 0 : dividend / divisor;
}

static float blend(float kept, float past, float present) {
    return kept * past + (1 - kept) * present;
}

static float ftrl_weight(const wf_update *u, float w, float *n, float *z, float g) {
    float root = sqrtf(*n + g * g);
    *z += g - w * (root - sqrtf(*n)) / u->rate;
    *n += g * g;
    float divisor = (root + u->beta) / u->rate + 2 * u->l2;
    return fabsf(*z) <= u->l1 || divisor == 0 ? 0 : (copysignf(u->l1, *z) - *z) / divisor;
}

static float updated_weight(const wf_update *u, float w, float *state, size_t stride, float g) {
    if (u->rule == WF_FTRL)
        return ftrl_weight(u, w, state, state + stride, g);
    g += u->l2 * w;
    switch (u->rule) {
    case WF_MOMENTUM:
    case WF_NESTEROV:
        *state = u->momentum * *state + g;
        return w - u->rate * (u->rule == WF_NESTEROV ? g + u->momentum * *state : *state);
    case WF_ADAGRAD:
    case WF_ROWWISE_ADAGRAD:
        *state += g * g;
        return w - u->rate * quotient(g, sqrtf(*state) + u->epsilon);
    case WF_RMSPROP:
    case WF_RMSPROP_MOMENTUM:
        *state = blend(u->rho, *state, g * g);
        g = u->rate * quotient(g, sqrtf(*state + u->epsilon));
        if (u->rule == WF_RMSPROP)
            return w - g;
        state[stride] = u->momentum * state[stride] + g;
        return w - state[stride];
    case WF_ADAM:
        *state = blend(u->momentum, *state, g);
        state[stride] = blend(u->rho, state[stride], g * g);
        return w - u->shrink * w - u->rate * quotient(*state, sqrtf(state[stride]) + u->epsilon);
    default:
        return w - u->rate * g;
    }
}

static void update(const wf_update *u, float *w, float *state, size_t stride, const float *g,
                   size_t n) {
    for (size_t i = 0; i < n; i++)
        w[i] = updated_weight(u, w[i], u->rule == WF_SGD ? w : state + i, stride, g[i]);
}

static void update_whole_row(const wf_update *u, float *w, float *state, const float *g,
                             size_t dim) {
    float squares = 0;
    for (size_t i = 0; i < dim; i++)
        squares += (g[i] + u->l2 * w[i]) * (g[i] + u->l2 * w[i]);
    *state += squares / (float)dim;
    for (size_t i = 0; i < dim; i++)
        w[i] -= u->rate * quotient(g[i] + u->l2 * w[i], sqrtf(*state) + u->epsilon);
}

static void update_rows(const wf_update *u, float *const *rows, size_t state_offset, const float *g,
                        size_t count, size_t dim) {
    for (size_t r = 0; r < count && dim; r++) {
        if (u->rule == WF_ROWWISE_ADAGRAD)
            update_whole_row(u, rows[r], rows[r] + state_offset, g + r * dim, dim);
        else
            update(u, rows[r], rows[r] + state_offset, dim, g + r * dim, dim);
    }
}

// The z for which `share` of a standard normal lies between -z and z, by Newton's method.
static double normal_within(double share) {
    double z = 0;
    double step = 1;
    while (fabs(step) > 1e-6) {
        step = (share - erf(z * M_SQRT1_2)) / (M_2_SQRTPI * M_SQRT1_2 * exp(-z * z / 2));
        z += step;
    }
    return z;
}

static float standard_value(wf_distribution_kind kind, uint32_t bits) {
    float uniform = (float)bits * WF_RANDOM_STEP;
    if (kind == WF_UNIFORM)
        return uniform;
    float share = 2 * uniform - 1 + WF_RANDOM_STEP; // symmetric about 0, and never ±1
    return (float)normal_within(kind == WF_NORMAL ? share : share * WF_RANDOM_TRUNCATED_SHARE);
}

static void random_rows(const wf_distribution *distribution, const uint64_t *keys, size_t count,
                        size_t dim, float *out) {
    for (size_t r = 0; r < count; r++) {
        for (size_t d = 0; d < dim; d++) {
            uint32_t bits = 0;
            WF_RANDOM_DRAW(bits, (uint32_t)keys[r], (uint32_t)(keys[r] >> 32), (uint32_t)d);
            out[r * dim + d] = distribution->offset +
                               distribution->scale * standard_value(distribution->kind, bits);
        }
    }
}

static void widen_fp16(const uint16_t *x, float *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        int exponent = x[i] >> 10 & 31;
        float fraction = (float)(x[i] & 1023);
        float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
        if (exponent == 31)
            size = fraction == 0 ? INFINITY : NAN;
        y[i] = x[i] >> 15 ? -size : size;
    }
}

static void widen_int8(const int8_t *x, float scale, float *y, size_t n) {
    for (size_t i = 0; i < n; i++)
        y[i] = (float)x[i] * scale;
}

static double multiply_adds(void) {
    enum { CHAINS = 8, ROUNDS = 1000 };
    volatile float x[CHAINS] = {0};
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < CHAINS; i++)
            x[i] = x[i] * 0.5F + 0.5F;
    return 2.0 * ROUNDS * CHAINS;
}

const wf_cpu_kernels wf_cpu_kernels_reference = {
    .name = "reference",
    .unary = unary,
    .unary_gradient = unary_gradient,
    .binary = binary,
    .binary_rows = binary_rows,
    .copy_rows = copy_rows,
    .all_within = all_within,
    .sum_each_row = sum_each_row,
    .sum_each_column = sum_each_column,
    .sum_column_products = sum_column_products,
    .project_columns = project_columns,
    .gate = gate,
    .gemm_scratch_bytes = gemm_needs_no_memory,
    .gemm = gemm,
    .gemm_packed_floats = gemm_needs_no_memory,
    .gemm_pack_b = gemm_pack_b,
    .fm = fm,
    .fm_gradient = fm_gradient,
    .dot_interaction = dot_interaction,
    .dot_interaction_gradient = dot_interaction_gradient,
    .sigmoid_cross_entropy = sigmoid_cross_entropy,
    .sum_bags = sum_bags,
    .update = update,
    .update_rows = update_rows,
    .random_rows = random_rows,
    .widen_fp16 = widen_fp16,
    .widen_int8 = widen_int8,
    .multiply_adds = multiply_adds,
};
