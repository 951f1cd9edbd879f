// Moving tensors' elements about.
#include <string.h>

#include "backends/cpu/tensor.h"
#include "backends/cpu/walk.h"

typedef struct {
    size_t size;
    const char *x;
    char *y;
} copy_job;

// Inlined where `size` is a constant, so that each copy is one move.
static inline void copy_spaced(char *y, const char *x, size_t step, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        memcpy(y + i * size, x + i * step * size, size);
}

static void copy_stretch(void *context, const wf_stretch *stretch) {
    const copy_job *job = context;
    const char *x = job->x + stretch->from[0] * job->size;
    char *y = job->y + stretch->at * job->size;
    if (stretch->step[0] == 1)
        memcpy(y, x, stretch->count * job->size);
    else if (job->size == sizeof(float))
        copy_spaced(y, x, stretch->step[0], stretch->count, sizeof(float));
    else
        copy_spaced(y, x, stretch->step[0], stretch->count, job->size);
}

typedef struct {
    const wf_cpu_kernels *kernels;
    const wf_walk *walk;
    const void *x;
    float *y;
} rows_job;

static void copy_short_rows(void *context, const wf_stretch *rows) {
    const rows_job *job = context;
    size_t columns = job->walk->dims[0];
    job->kernels->copy_rows(wf_stretch_rows(job->walk, rows, 0, job->x),
                            job->y + rows->at * columns, columns, rows->count, columns);
}

static void copy_along(wf_cpu cpu, const wf_walk *walk, size_t size, const void *x, void *y) {
    if (size == sizeof(float) && wf_walk_has_short_rows(walk))
        wf_walk_all_rows(walk, cpu.workers, copy_short_rows, &(rows_job){cpu.kernels, walk, x, y});
    else
        wf_walk_all(walk, cpu.workers, copy_stretch, &(copy_job){size, x, y});
}

void wf_tensor_broadcast(wf_cpu cpu, size_t size, wf_operand x, void *y, const wf_shape *shape) {
    wf_walk walk = wf_walk_broadcast(x.shape, &WF_SCALAR, shape);
    copy_along(cpu, &walk, size, x.data, y);
}

void wf_tensor_transpose(wf_cpu cpu, size_t size, wf_operand x, const int64_t *order, void *y) {
    wf_walk walk = wf_walk_transposed(x.shape, order);
    copy_along(cpu, &walk, size, x.data, y);
}

typedef struct {
    const wf_cpu_kernels *kernels;
    const wf_strip *strips;
    size_t strip_count, row_bytes;
    char *y;
} join_job;

static void copy_strip(const join_job *job, wf_strip strip, size_t begin, size_t end, char *y) {
    static const float zero = 0;
    const size_t word = sizeof zero;
    size_t offsets = (uintptr_t)strip.first | (uintptr_t)y | strip.stride | job->row_bytes;
    if ((offsets | strip.bytes) % word == 0 && strip.bytes <= WF_SHORT_ROW * word) {
        wf_strided x = {&zero, 0, 0};
        if (strip.first)
            x = (wf_strided){(const float *)(strip.first + begin * strip.stride),
                             strip.stride / word, 1};
        job->kernels->copy_rows(x, (float *)y, job->row_bytes / word, end - begin,
                                strip.bytes / word);
        return;
    }
    for (size_t row = begin; row < end; row++, y += job->row_bytes) {
        if (strip.first)
            memcpy(y, strip.first + row * strip.stride, strip.bytes);
        else
            memset(y, 0, strip.bytes);
    }
}

static void join_tile(void *context, size_t begin, size_t end) {
    const join_job *job = context;
    char *y = job->y + begin * job->row_bytes;
    for (size_t i = 0; i < job->strip_count; y += job->strips[i++].bytes)
        copy_strip(job, job->strips[i], begin, end, y);
}

void wf_tensor_join(wf_cpu cpu, const wf_strip *strips, size_t strip_count, size_t rows, void *y) {
    join_job job = {cpu.kernels, strips, strip_count, 0, y};
    for (size_t i = 0; i < strip_count; i++)
        job.row_bytes += strips[i].bytes;
    if (job.row_bytes)
        wf_parallel_for(cpu.workers, rows, wf_grain(job.row_bytes / sizeof(float)), join_tile,
                        &job);
}

typedef struct {
    copy_job rows;
    const int64_t *indices;
} take_job;

static void take_tile(void *context, size_t begin, size_t end) {
    const take_job *job = context;
    size_t size = job->rows.size;
    for (size_t i = begin; i < end; i++)
        memcpy(job->rows.y + i * size, job->rows.x + (size_t)job->indices[i] * size, size);
}

void wf_tensor_take(wf_cpu cpu, size_t size, wf_operand x, const int64_t *indices, size_t count,
                    void *y) {
    size_t row_bytes = size * wf_shape_span(x.shape, 1, x.shape->rank);
    if (row_bytes)
        wf_parallel_for(cpu.workers, count, wf_grain(row_bytes / sizeof(float)), take_tile,
                        &(take_job){{row_bytes, x.data, y}, indices});
}

typedef struct {
    const wf_cpu_kernels *kernels;
    const float *dy;
    const int64_t *indices;
    size_t width, count;
    float *dx;
} scatter_job;

// A tile owns rows of dx, and picks its own out of all the indices.
static void scatter_tile(void *context, size_t begin, size_t end) {
    const scatter_job *job = context;
    size_t width = job->width;
    memset(job->dx + begin * width, 0, (end - begin) * width * sizeof(float));
    for (size_t i = 0; i < job->count; i++) {
        size_t row = (size_t)job->indices[i];
        if (row >= begin && row < end) {
            float *sum = job->dx + row * width;
            job->kernels->binary(WF_ADD, sum, 1, job->dy + i * width, 1, sum, width);
        }
    }
}

void wf_tensor_take_gradient(wf_cpu cpu, const float *dy, size_t width, const int64_t *indices,
                             size_t count, float *dx, size_t rows) {
    enum { MOST_TILES = 8 };
    if (width == 0 || rows == 0)
        return;
    size_t tiles = WF_MIN(MOST_TILES, 1 + (count + rows) / wf_grain(width));
    wf_parallel_for(cpu.workers, rows, wf_divide_up(rows, tiles), scatter_tile,
                    &(scatter_job){cpu.kernels, dy, indices, width, count, dx});
}
