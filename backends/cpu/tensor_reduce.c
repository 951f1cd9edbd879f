// Sums, maxima and softmax along tensors' axes.
#include <math.h>
#include <string.h>

#include "backends/cpu/tensor.h"

enum { BLOCK_COLUMNS = 64 };

// Folds x [outer, length, inner] to y [outer, inner].
typedef struct {
    const wf_cpu_kernels *kernels;
    wf_binary function;
    size_t outer, length, inner;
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
    size_t length = job->length;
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
    size_t blocks = wf_divide_up(job->inner, BLOCK_COLUMNS);
    for (size_t item = begin; item < end; item++) {
        size_t first = item % blocks * BLOCK_COLUMNS;
        size_t columns = WF_MIN(BLOCK_COLUMNS, job->inner - first);
        const float *x = job->x + item / blocks * job->length * job->inner + first;
        float *y = job->y + item / blocks * job->inner + first;
        if (job->function == WF_ADD) {
            job->kernels->sum_each_column(x, job->length, columns, job->inner, y);
            continue;
        }
        memcpy(y, x, columns * sizeof(float));
        for (size_t row = 1; row < job->length; row++)
            job->kernels->binary(WF_MAXIMUM, y, 1, x + row * job->inner, 1, y, columns);
    }
}

static void fold(fold_job *job, wf_workers *workers) {
    if (job->inner == 1) {
        wf_parallel_for(workers, job->outer, wf_grain(job->length), fold_rows, job);
        return;
    }
    wf_parallel_for(workers, job->outer * wf_divide_up(job->inner, BLOCK_COLUMNS),
                    wf_grain(job->length * WF_MIN(job->inner, BLOCK_COLUMNS)), fold_columns, job);
}

// Plans one fold for each group of adjacent axes, innermost first, and returns how many.
static size_t plan_folds(const wf_shape *shape, wf_axes axes, fold_job *folds) {
    size_t count = 0;
    size_t inner = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        size_t dim = (size_t)shape->dims[axis];
        if (!wf_axes_have(axes, axis)) {
            inner *= dim;
            continue;
        }
        if (count == 0 || !wf_axes_have(axes, axis + 1))
            folds[count++] = (fold_job){.length = 1, .inner = inner};
        folds[count - 1].length *= dim;
        folds[count - 1].outer = wf_shape_span(shape, 0, axis);
    }
    if (count == 0)
        folds[count++] = (fold_job){.outer = 1, .length = 1, .inner = inner};
    return count;
}

static size_t fold_results(const fold_job *job) {
    return job->outer * job->inner;
}

wf_error *wf_tensor_reduce(wf_cpu cpu, wf_binary function, wf_operand x, wf_axes axes, float *y,
                           wf_buffer *scratch) {
    fold_job folds[WF_MAX_RANK];
    size_t last = plan_folds(x.shape, axes, folds) - 1;
    if (wf_shape_count(x.shape) == 0) {
        for (size_t i = 0; i < fold_results(&folds[last]); i++)
            y[i] = function == WF_ADD ? 0 : -INFINITY;
        return NULL;
    }
    size_t partial_count = 0;
    for (size_t i = 0; i < last; i++)
        partial_count += fold_results(&folds[i]);
    if (last > 0)
        WF_TRY(wf_buffer_reserve(scratch, partial_count, sizeof(float)));
    size_t used = 0;
    for (size_t i = 0; i <= last; i++) {
        folds[i].kernels = cpu.kernels;
        folds[i].function = function;
        folds[i].x = i == 0 ? x.data : folds[i - 1].y;
        folds[i].y = i == last ? y : (float *)scratch->data + used;
        fold(&folds[i], cpu.workers);
        used += fold_results(&folds[i]);
    }
    return NULL;
}

wf_error *wf_tensor_sum_to(wf_cpu cpu, wf_operand x, float *y, const wf_shape *shape,
                           wf_buffer *scratch) {
    int missing = x.shape->rank - shape->rank;
    wf_axes axes = 0;
    for (int axis = 0; axis < x.shape->rank; axis++)
        if (axis < missing || shape->dims[axis - missing] != x.shape->dims[axis])
            axes |= 1U << axis;
    return wf_tensor_reduce(cpu, WF_ADD, x, axes, y, scratch);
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
                    .outer = wf_shape_span(x.shape, 0, axis),
                    .length = (size_t)x.shape->dims[axis],
                    .inner = wf_shape_span(x.shape, axis + 1, x.shape->rank),
                    .x = x.data,
                    .y = scratch->data};

    // With the largest value taken out, no exponential overflows.
    fold(&job, cpu.workers);
    if (rows_may_be_empty)
        replace(scratch->data, fold_results(&job), -INFINITY, 0);
    wf_tensor_binary(cpu, WF_SUB, WF_FLOAT32, x, each, y, x.shape);
    wf_tensor_unary(cpu, WF_EXP, y, y, wf_shape_count(x.shape));
    job.function = WF_ADD;
    job.x = y;
    fold(&job, cpu.workers);
    if (rows_may_be_empty)
        replace(scratch->data, fold_results(&job), 0, 1);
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
