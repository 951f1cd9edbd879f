// Tensors, element by element.
#include <stdalign.h>

#include "backends/cpu/tensor.h"
#include "backends/cpu/walk.h"

typedef struct {
    const wf_cpu_kernels *kernels;
    wf_unary function;
    float min, max;
    const float *a, *b;
    float *y;
} map_job;

static void map(wf_cpu cpu, size_t n, wf_tile_fn *tile, map_job job) {
    job.kernels = cpu.kernels;
    wf_parallel_for(cpu.workers, n, wf_grain(1), tile, &job);
}

static void unary_tile(void *context, size_t begin, size_t end) {
    const map_job *job = context;
    job->kernels->unary(job->function, job->a + begin, job->y + begin, end - begin);
}

void wf_tensor_unary(wf_cpu cpu, wf_unary function, const float *x, float *y, size_t n) {
    map(cpu, n, unary_tile, (map_job){.function = function, .a = x, .y = y});
}

static void unary_gradient_tile(void *context, size_t begin, size_t end) {
    const map_job *job = context;
    job->kernels->unary_gradient(job->function, job->a + begin, job->b + begin, job->y + begin,
                                 end - begin);
}

void wf_tensor_unary_gradient(wf_cpu cpu, wf_unary function, const float *saved, const float *dy,
                              float *dx, size_t n) {
    map(cpu, n, unary_gradient_tile, (map_job){.function = function, .a = saved, .b = dy, .y = dx});
}

void wf_tensor_fill(wf_cpu cpu, float value, float *y, size_t n) {
    (void)cpu;
    wf_fill_floats(y, n, value);
}

void wf_tensor_count_up(wf_cpu cpu, int64_t *y, size_t n) {
    (void)cpu;
    for (size_t i = 0; i < n; i++)
        y[i] = (int64_t)i;
}

// NaN fails both comparisons, and so passes through.
static void clip_tile(void *context, size_t begin, size_t end) {
    const map_job job = *(const map_job *)context;
    for (size_t i = begin; i < end; i++) {
        float raised = job.a[i] < job.min ? job.min : job.a[i];
        job.y[i] = raised > job.max ? job.max : raised;
    }
}

void wf_tensor_clip(wf_cpu cpu, float min, float max, const float *x, float *y, size_t n) {
    map(cpu, n, clip_tile, (map_job){.min = min, .max = max, .a = x, .y = y});
}

static void clip_gradient_tile(void *context, size_t begin, size_t end) {
    const map_job job = *(const map_job *)context;
    for (size_t i = begin; i < end; i++)
        job.y[i] = job.a[i] < job.min || job.a[i] > job.max ? 0 : job.b[i];
}

void wf_tensor_clip_gradient(wf_cpu cpu, float min, float max, const float *x, const float *dy,
                             float *dx, size_t n) {
    map(cpu, n, clip_gradient_tile, (map_job){.min = min, .max = max, .a = x, .b = dy, .y = dx});
}

static void equal_tile(void *context, size_t begin, size_t end) {
    const map_job *job = context;
    for (size_t i = begin; i < end; i++)
        job->y[i] = (float)(job->a[i] == job->b[i]);
}

void wf_tensor_equal(wf_cpu cpu, const float *a, const float *b, float *y, size_t n) {
    map(cpu, n, equal_tile, (map_job){.a = a, .b = b, .y = y});
}

typedef struct {
    const wf_cpu_kernels *kernels;
    wf_binary function;
    wf_dtype dtype;
    const void *a, *b;
    void *y;
    const wf_walk *walk;
} binary_job;

static void combine_floats(void *context, const wf_stretch *stretch) {
    const binary_job *job = context;
    job->kernels->binary(job->function, (const float *)job->a + stretch->from[0], stretch->step[0],
                         (const float *)job->b + stretch->from[1], stretch->step[1],
                         (float *)job->y + stretch->at, stretch->count);
}

static void combine_rows(void *context, const wf_stretch *rows) {
    const binary_job *job = context;
    size_t columns = job->walk->dims[0];
    job->kernels->binary_rows(job->function, wf_stretch_rows(job->walk, rows, 0, job->a),
                              wf_stretch_rows(job->walk, rows, 1, job->b),
                              (float *)job->y + rows->at * columns, rows->count, columns);
}

static uint64_t load_bits(wf_dtype dtype, const void *x, size_t i) {
    return dtype == WF_INT32 ? ((const uint32_t *)x)[i] : ((const uint64_t *)x)[i];
}

// Unsigned arithmetic gives two's complement's bits, and may overflow.
static void combine_integers(void *context, const wf_stretch *stretch) {
    const binary_job *job = context;
    for (size_t i = 0; i < stretch->count; i++) {
        uint64_t a = load_bits(job->dtype, job->a, stretch->from[0] + i * stretch->step[0]);
        uint64_t b = load_bits(job->dtype, job->b, stretch->from[1] + i * stretch->step[1]);
        uint64_t y = job->function == WF_ADD ? a + b : job->function == WF_SUB ? a - b : a * b;
        if (job->dtype == WF_INT32)
            ((uint32_t *)job->y)[stretch->at + i] = (uint32_t)y;
        else
            ((uint64_t *)job->y)[stretch->at + i] = y;
    }
}

void wf_tensor_binary_walk(wf_cpu cpu, wf_binary function, wf_dtype dtype, wf_operand a,
                           wf_operand b, void *y, const wf_shape *shape) {
    wf_walk walk = wf_walk_broadcast(a.shape, b.shape, shape);
    binary_job job = {cpu.kernels, function, dtype, a.data, b.data, y, &walk};
    if (dtype != WF_FLOAT32)
        wf_walk_all(&walk, cpu.workers, combine_integers, &job);
    else if (wf_walk_has_short_rows(&walk))
        wf_walk_all_rows(&walk, cpu.workers, combine_rows, &job);
    else
        wf_walk_all(&walk, cpu.workers, combine_floats, &job);
}

typedef struct {
    const wf_cpu_kernels *kernels;
    const wf_term *terms;
    size_t count;
    float *y;
} terms_job;

// Where the term's elements from `at` are. A product goes in `room`.
static const float *term_at(const terms_job *job, size_t term, size_t at, size_t n, float *room) {
    wf_term t = job->terms[term];
    if (!t.factor)
        return t.x + at;
    job->kernels->binary(WF_MUL, t.x + at, 1, t.factor + at, 1, room, n);
    return room;
}

static void add_terms_tile(void *context, size_t begin, size_t end) {
    enum { BLOCK = 1024 }; // which stays in the L1 cache
    const terms_job *job = context;
    alignas(WF_CACHE_LINE) float product[BLOCK];
    for (size_t at = begin; at < end; at += BLOCK) {
        size_t n = WF_MIN(end - at, BLOCK);
        float *y = job->y + at;
        const float *so_far = term_at(job, 0, at, n, y);
        for (size_t i = 1; i < job->count; i++, so_far = y)
            job->kernels->binary(WF_ADD, so_far, 1, term_at(job, i, at, n, product), 1, y, n);
    }
}

void wf_tensor_add_terms(wf_cpu cpu, const wf_term *terms, size_t count, float *y, size_t n) {
    wf_parallel_for(cpu.workers, n, wf_grain(2), add_terms_tile,
                    &(terms_job){cpu.kernels, terms, count, y});
}

static float load_float(wf_dtype dtype, const void *x, size_t i) {
    switch (dtype) {
    case WF_INT32:
        return (float)((const int32_t *)x)[i];
    case WF_INT64:
        return (float)((const int64_t *)x)[i];
    case WF_ID:
        return (float)((const uint64_t *)x)[i];
    default:
        return ((const float *)x)[i];
    }
}

static bool load_integer(wf_dtype from, const void *x, size_t i, wf_dtype to, int64_t *value) {
    if (from != WF_FLOAT32) {
        *value = from == WF_INT32 ? ((const int32_t *)x)[i] : ((const int64_t *)x)[i];
        return true;
    }
    float real = ((const float *)x)[i];
    if (!(real >= -0x1p63F && real < (to == WF_ID ? 0x1p64F : 0x1p63F)))
        return false;
    *value = real < 0x1p63F ? (int64_t)real : (int64_t)(uint64_t)real;
    return true;
}

size_t wf_tensor_convert(wf_dtype from, const void *x, wf_dtype to, void *y, size_t n) {
    if (to == WF_FLOAT32) {
        for (size_t i = 0; i < n; i++)
            ((float *)y)[i] = load_float(from, x, i);
        return n;
    }
    for (size_t i = 0; i < n; i++) {
        int64_t value = 0;
        if (!load_integer(from, x, i, to, &value))
            return i;
        if (to != WF_INT32)
            ((int64_t *)y)[i] = value;
        else if (value >= INT32_MIN && value <= INT32_MAX)
            ((int32_t *)y)[i] = (int32_t)value;
        else
            return i;
    }
    return n;
}
