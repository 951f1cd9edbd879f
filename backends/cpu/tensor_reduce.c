// Sums, maxima and softmax along tensors' axes.
#include <math.h>
#include <string.h>

#include "backends/cpu/tensor.h"
#include "backends/strides.h"

enum { BLOCK_COLUMNS = 64 };

typedef struct {
    const wf_cpu_kernels *kernels;
    wf_binary function;
    wf_fold fold;
    const float *x;
    float *y;
} fold_job;

static float largest(const float *x, size_t n) {
    float best = x[0];
    bool any_nan = false;
    for (size_t i = 0; i < n; i++) {
        best = x[i] > best ? x[i] : best;
        any_nan |= isnan(x[i]) != 0;
    }
    return any_nan ? NAN : best;
}

static void fold_rows(void *context, size_t begin, size_t end) {
    const fold_job *job = context;
    size_t length = job->fold.length;
    if (job->function == WF_ADD) {
        job->kernels->sum_each_row(job->x + begin * length, end - begin, length, job->y + begin);
        return;
    }
    for (size_t row = begin; row < end; row++)
        job->y[row] = largest(job->x + row * length, length);
}

// An item is one block of columns of one matrix.
static void fold_columns(void *context, size_t begin, size_t end) {
    const fold_job *job = context;
    size_t blocks = wf_divide_up(job->fold.inner, BLOCK_COLUMNS);
    for (size_t item = begin; item < end; item++) {
        size_t first = item % blocks * BLOCK_COLUMNS;
        size_t columns = WF_MIN(BLOCK_COLUMNS, job->fold.inner - first);
        const float *x = job->x + item / blocks * job->fold.length * job->fold.inner + first;
        float *y = job->y + item / blocks * job->fold.inner + first;
        if (job->function == WF_ADD) {
            job->kernels->sum_each_column(x, job->fold.length, columns, job->fold.inner, y);
            continue;
        }
        memcpy(y, x, columns * sizeof(float));
        for (size_t row = 1; row < job->fold.length; row++)
            job->kernels->binary(WF_MAXIMUM, y, 1, x + row * job->fold.inner, 1, y, columns);
    }
}

static void fold(fold_job *job, wf_workers *workers) {
    if (job->fold.inner == 1) {
        wf_parallel_for(workers, job->fold.outer, wf_grain(job->fold.length), fold_rows, job);
        return;
    }
    wf_parallel_for(workers, job->fold.outer * wf_divide_up(job->fold.inner, BLOCK_COLUMNS),
                    wf_grain(job->fold.length * WF_MIN(job->fold.inner, BLOCK_COLUMNS)),
                    fold_columns, job);
}

wf_error *wf_tensor_reduce(wf_cpu cpu, wf_binary function, wf_operand x, wf_axes axes, float *y,
                           wf_buffer *scratch) {
    wf_fold folds[WF_MAX_RANK];
    size_t last = wf_plan_folds(x.shape, axes, folds) - 1;
    if (wf_shape_count(x.shape) == 0) {
        for (size_t i = 0; i < wf_fold_results(folds[last]); i++)
            y[i] = function == WF_ADD ? 0 : -INFINITY;
        return NULL;
    }
    size_t partial_count = 0;
    for (size_t i = 0; i < last; i++)
        partial_count += wf_fold_results(folds[i]);
    if (last > 0)
        WF_TRY(wf_buffer_reserve(scratch, partial_count, sizeof(float)));
    size_t used = 0;
    fold_job job = {.kernels = cpu.kernels, .function = function};
    for (size_t i = 0; i <= last; i++) {
        job.fold = folds[i];
        job.x = i == 0 ? x.data : job.y;
        job.y = i == last ? y : (float *)scratch->data + used;
        fold(&job, cpu.workers);
        used += wf_fold_results(folds[i]);
    }
    return NULL;
}

static void replace(float *x, size_t n, float from, float to) {
    for (size_t i = 0; i < n; i++)
        x[i] = x[i] == from ? to : x[i];
}

// If `rows_may_be_empty`, a row that is all -infinity gives zeros in place of NaN.
static wf_error *softmax(wf_cpu cpu, wf_operand x, int axis, bool rows_may_be_empty, float *y,
                         wf_buffer *scratch) {
    if (wf_shape_count(x.shape) == 0)
        return NULL;
    wf_shape folded = *x.shape;
    folded.dims[axis] = 1;
    WF_TRY(wf_buffer_reserve(scratch, wf_shape_count(&folded), sizeof(float)));
    wf_operand each = {scratch->data, &folded};
    fold_job job = {.kernels = cpu.kernels,
                    .function = WF_MAXIMUM,
                    .fold = wf_fold_along(x.shape, axis),
                    .x = x.data,
                    .y = scratch->data};

    // With the largest value taken out, no exponential overflows.
    fold(&job, cpu.workers);
    if (rows_may_be_empty)
        replace(scratch->data, wf_fold_results(job.fold), -INFINITY, 0);
    wf_tensor_binary(cpu, WF_SUB, WF_FLOAT32, x, each, y, x.shape);
    wf_tensor_unary(cpu, WF_EXP, y, y, wf_shape_count(x.shape));
    job.function = WF_ADD;
    job.x = y;
    fold(&job, cpu.workers);
    if (rows_may_be_empty)
        replace(scratch->data, wf_fold_results(job.fold), 0, 1);
    wf_tensor_binary(cpu, WF_DIV, WF_FLOAT32, (wf_operand){y, x.shape}, each, y, x.shape);
    return NULL;
}

wf_error *wf_tensor_softmax(wf_cpu cpu, wf_operand x, int axis, float *y, wf_buffer *scratch) {
    return softmax(cpu, x, axis, false, y, scratch);
}

typedef struct {
    const float *x;
    float *y; // starts as the mask
} mask_job;

static void mask_tile(void *context, size_t begin, size_t end) {
    const mask_job *job = context;
    for (size_t i = begin; i < end; i++) {
        float x = job->x[i];
        job->y[i] = job->y[i] != 0 ? x : -INFINITY;
    }
}

wf_error *wf_tensor_masked_softmax(wf_cpu cpu, wf_operand x, wf_operand mask, int axis, float *y,
                                   wf_buffer *scratch) {
    wf_tensor_broadcast(cpu, sizeof(float), mask, y, x.shape);
    wf_parallel_for(cpu.workers, wf_shape_count(x.shape), wf_grain(1), mask_tile,
                    &(mask_job){x.data, y});
    return softmax(cpu, (wf_operand){y, x.shape}, axis, true, y, scratch);
}
