#include "backends/cpu/loss.h"

#include <float.h>
#include <math.h>
#include <string.h>

// Each function computes `result` for all the rows of `loss`, which is one tile's share.
typedef void loss_fn(const wf_cpu_kernels *kernels, const wf_loss *loss, wf_loss_result result,
                     float *out);

static void sigmoid_cross_entropy(const wf_cpu_kernels *kernels, const wf_loss *loss,
                                  wf_loss_result result, float *out) {
    const float *x = loss->predictions;
    size_t n = loss->rows;
    if (result == WF_LOSS_VALUE) {
        kernels->sigmoid_cross_entropy(x, loss->labels, out, n);
        return;
    }
    if (result == WF_LOSS_BY_LABEL) {
        kernels->unary(WF_NEG, x, out, n);
        return;
    }
    // sigmoid(x) - label, from the nearer of 0 and 1, so that a confident answer keeps its digits.
    for (size_t i = 0; i < n; i++)
        out[i] = -fabsf(x[i]);
    kernels->unary(WF_SIGMOID, out, out, n);
    for (size_t i = 0; i < n; i++) {
        float nearer = 0.5F + copysignf(0.5F, x[i]);
        out[i] = (nearer - loss->labels[i]) - copysignf(out[i], x[i]);
    }
}

// A class with no share of the label adds nothing, even if its term is infinite.
static float share_of(float share, float term) {
    return share == 0 ? 0 : share * term;
}

static float largest_of(const float *x, size_t n) {
    float largest = -INFINITY;
    for (size_t i = 0; i < n; i++)
        largest = x[i] > largest ? x[i] : largest;
    return largest;
}

// Σ exp(x - largest), a block at a time.
static double sum_of_exponentials(const wf_cpu_kernels *kernels, const float *x, size_t n,
                                  float largest) {
    enum { BLOCK = 256 };
    float block[BLOCK];
    double sum = 0;
    for (size_t done = 0; done < n; done += BLOCK) {
        size_t count = WF_MIN(BLOCK, n - done);
        kernels->binary(WF_SUB, x + done, 1, &largest, 0, block, count);
        kernels->unary(WF_EXP, block, block, count);
        for (size_t i = 0; i < count; i++)
            sum += block[i];
    }
    return sum;
}

static void softmax_row(const wf_cpu_kernels *kernels, const float *x, const float *labels,
                        size_t n, wf_loss_result result, float *out) {
    float largest = largest_of(x, n);
    float log_sum = (float)log(sum_of_exponentials(kernels, x, n, largest));
    double total = 0;
    if (result == WF_LOSS_VALUE) {
        for (size_t i = 0; i < n; i++)
            total += share_of(labels[i], log_sum - (x[i] - largest));
        *out = (float)total;
        return;
    }
    for (size_t i = 0; i < n; i++) {
        out[i] = (x[i] - largest) - log_sum;
        total += labels[i];
    }
    kernels->unary(result == WF_LOSS_BY_LABEL ? WF_NEG : WF_EXP, out, out, n);
    if (result == WF_LOSS_BY_PREDICTION)
        for (size_t i = 0; i < n; i++)
            out[i] = out[i] * (float)total - labels[i];
}

static void softmax_cross_entropy(const wf_cpu_kernels *kernels, const wf_loss *loss,
                                  wf_loss_result result, float *out) {
    size_t n = loss->width;
    for (size_t row = 0; row < loss->rows; row++)
        softmax_row(kernels, loss->predictions + row * n, loss->labels + row * n, n, result,
                    out + (result == WF_LOSS_VALUE ? row : row * n));
}

static void sparse_softmax_cross_entropy(const wf_cpu_kernels *kernels, const wf_loss *loss,
                                         wf_loss_result result, float *out) {
    size_t n = loss->width;
    for (size_t row = 0; row < loss->rows; row++) {
        const float *x = loss->predictions + row * n;
        int64_t label = loss->classes[row];
        float largest = largest_of(x, n);
        if (result == WF_LOSS_VALUE) {
            float log_sum = (float)log(sum_of_exponentials(kernels, x, n, largest));
            out[row] = log_sum - (x[label] - largest);
            continue;
        }
        float *slopes = out + row * n;
        float sum = 0;
        kernels->binary(WF_SUB, x, 1, &largest, 0, slopes, n);
        kernels->unary(WF_EXP, slopes, slopes, n);
        kernels->sum_each_row(slopes, 1, n, &sum);
        kernels->binary(WF_DIV, slopes, 1, &sum, 0, slopes, n);
        slopes[label] -= 1;
    }
}

static void log_loss(const wf_cpu_kernels *kernels, const wf_loss *loss, wf_loss_result result,
                     float *out) {
    (void)kernels;
    for (size_t i = 0; i < loss->rows; i++) {
        float label = loss->labels[i];
        float yes = loss->predictions[i] + loss->epsilon;
        float no = 1 - loss->predictions[i] + loss->epsilon;
        if (result == WF_LOSS_VALUE)
            out[i] = share_of(label, -logf(yes)) + share_of(1 - label, -logf(no));
        else if (result == WF_LOSS_BY_PREDICTION)
            out[i] = share_of(1 - label, 1 / no) - share_of(label, 1 / yes);
        else
            out[i] = logf(no) - logf(yes);
    }
}

static void squared_error(const wf_cpu_kernels *kernels, const wf_loss *loss, wf_loss_result result,
                          float *out) {
    float slope = result == WF_LOSS_BY_LABEL ? -2.0F : 2.0F;
    kernels->binary(WF_SUB, loss->predictions, 1, loss->labels, 1, out, loss->rows);
    if (result == WF_LOSS_VALUE)
        kernels->unary(WF_SQUARE, out, out, loss->rows);
    else
        kernels->binary(WF_MUL, out, 1, &slope, 0, out, loss->rows);
}

typedef struct {
    const wf_cpu_kernels *kernels;
    const wf_loss *loss;
    wf_loss_result result;
    float *out;
} loss_job;

static void loss_tile(void *context, size_t begin, size_t end) {
    static loss_fn *const functions[] = {
        [WF_SIGMOID_CROSS_ENTROPY] = sigmoid_cross_entropy,
        [WF_SOFTMAX_CROSS_ENTROPY] = softmax_cross_entropy,
        [WF_SPARSE_SOFTMAX_CROSS_ENTROPY] = sparse_softmax_cross_entropy,
        [WF_LOG_LOSS] = log_loss,
        [WF_SQUARED_ERROR] = squared_error,
    };
    const loss_job *job = context;
    wf_loss part = *job->loss;
    part.rows = end - begin;
    part.predictions += begin * part.width;
    if (part.kind == WF_SPARSE_SOFTMAX_CROSS_ENTROPY)
        part.classes += begin;
    else
        part.labels += begin * part.width;
    functions[part.kind](job->kernels, &part, job->result,
                         job->out + (job->result == WF_LOSS_VALUE ? begin : begin * part.width));
}

static void compute_rows(wf_cpu cpu, const wf_loss *loss, wf_loss_result result, float *out) {
    enum { WORK_PER_ELEMENT = 4 };
    if (loss->width == 0) {
        for (size_t row = 0; result == WF_LOSS_VALUE && row < loss->rows; row++)
            out[row] = 0;
        return;
    }
    wf_parallel_for(cpu.workers, loss->rows, wf_grain(loss->width * WORK_PER_ELEMENT), loss_tile,
                    &(loss_job){cpu.kernels, loss, result, out});
}

static void scale_rows(wf_cpu cpu, const float *factors, size_t rows, size_t width, float *x) {
    wf_shape shape = WF_SHAPE((int64_t)rows, (int64_t)width);
    wf_tensor_binary(cpu, WF_MUL, WF_FLOAT32, (wf_operand){x, &shape},
                     (wf_operand){factors, &WF_SHAPE((int64_t)rows, 1)}, x, &shape);
}

void wf_tensor_loss(wf_cpu cpu, const wf_loss *loss, wf_loss_result result, float *out) {
    size_t width = result == WF_LOSS_VALUE ? 1 : loss->width;
    compute_rows(cpu, loss, result, out);
    if (loss->weights)
        scale_rows(cpu, loss->weights, loss->rows, width, out);
    if (loss->upstream && loss->is_reduced)
        wf_tensor_with_number(cpu, WF_MUL, out, (float)(*loss->upstream / loss->divisor), out,
                              loss->rows * width);
    else if (loss->upstream)
        scale_rows(cpu, loss->upstream, loss->rows, width, out);
}

wf_error *wf_tensor_reduced_loss(wf_cpu cpu, const wf_loss *loss, float *out, wf_buffer *scratch) {
    WF_TRY(wf_buffer_reserve(scratch, loss->rows, sizeof(float)));
    float *losses = scratch->data;
    wf_tensor_loss(cpu, loss, WF_LOSS_VALUE, losses);
    double sum = 0;
    for (size_t i = 0; i < loss->rows; i++)
        sum += losses[i];
    *out = (float)(sum / loss->divisor);
    return NULL;
}

typedef struct {
    const float *scores;
    const char *ids;
    size_t id_size, rows;
    float *out;
} duplicates_job;

// Inlined with each size, so that comparing takes no call.
static inline void mask_row(const duplicates_job *job, size_t row, size_t id_size) {
    const float *scores = job->scores + row * job->rows;
    float *out = job->out + row * job->rows;
    memcpy(out, scores, job->rows * sizeof *out);
    for (size_t i = 0; i < job->rows; i++)
        if (memcmp(job->ids + i * id_size, job->ids + row * id_size, id_size) == 0)
            out[i] = -FLT_MAX;
    out[row] = scores[row];
}

static void duplicates_tile(void *context, size_t begin, size_t end) {
    duplicates_job job = *(const duplicates_job *)context;
    for (size_t row = begin; row < end; row++) {
        if (job.id_size == sizeof(uint32_t))
            mask_row(&job, row, sizeof(uint32_t));
        else if (job.id_size == sizeof(uint64_t))
            mask_row(&job, row, sizeof(uint64_t));
        else
            mask_row(&job, row, 2 * sizeof(uint64_t));
    }
}

void wf_tensor_mask_duplicates(wf_cpu cpu, const float *scores, const void *ids, size_t id_size,
                               size_t rows, float *out) {
    wf_parallel_for(cpu.workers, rows, wf_grain(rows), duplicates_tile,
                    &(duplicates_job){scores, ids, id_size, rows, out});
}

size_t wf_find_outside_unit_range(const float *x, size_t n) {
    size_t i = 0;
    while (i < n && x[i] >= 0 && x[i] <= 1)
        i++;
    return i;
}
