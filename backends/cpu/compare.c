#include "backends/cpu/compare.h"

#include <string.h>

#include "backends/cpu/walk.h"

static size_t place(const wf_stretch *stretch, size_t input, size_t i) {
    return stretch->from[input] + i * stretch->step[input];
}

// ---- Comparing

typedef struct {
    unsigned relations;
    wf_dtype dtype;
    size_t size;
    const char *a, *b;
    float *y;
} compare_job;

#define ORDER(type, a, b)                                                                          \
    (*(const type *)(a) < *(const type *)(b)    ? WF_LESS                                          \
     : *(const type *)(a) > *(const type *)(b)  ? WF_GREATER                                       \
     : *(const type *)(a) == *(const type *)(b) ? WF_SAME                                          \
                                                : WF_UNORDERED)

static bool same_strings(const wf_string *a, const wf_string *b) {
    return a->size == b->size && (a->size == 0 || memcmp(a->bytes, b->bytes, a->size) == 0);
}

static unsigned relation(const compare_job *job, const void *a, const void *b) {
    switch (job->dtype) {
    case WF_FLOAT32:
        return ORDER(float, a, b);
    case WF_INT32:
        return ORDER(int32_t, a, b);
    case WF_INT64:
    case WF_ID:
        return ORDER(int64_t, a, b);
    case WF_STRING:
        return same_strings(a, b) ? WF_SAME : WF_UNORDERED;
    default:
        return memcmp(a, b, job->size) == 0 ? WF_SAME : WF_UNORDERED;
    }
}

static void compare_stretch(void *context, const wf_stretch *stretch) {
    const compare_job job = *(const compare_job *)context;
    for (size_t i = 0; i < stretch->count; i++) {
        unsigned found = relation(&job, job.a + place(stretch, 0, i) * job.size,
                                  job.b + place(stretch, 1, i) * job.size);
        job.y[stretch->at + i] = (float)((found & job.relations) != 0);
    }
}

void wf_tensor_compare(wf_cpu cpu, unsigned relations, wf_dtype dtype, wf_operand a, wf_operand b,
                       float *y, const wf_shape *shape) {
    compare_job job = {relations, dtype, wf_dtype_size(dtype), a.data, b.data, y};
    wf_walk walk = wf_walk_broadcast(a.shape, b.shape, shape);
    wf_walk_all(&walk, cpu.workers, compare_stretch, &job);
}

// ---- Choosing

typedef struct {
    const float *condition;
    bool when;
    size_t size;
    const char *x;
    char *y;
} copy_job;

static inline void copy_chosen(copy_job job, wf_stretch stretch, size_t size) {
    for (size_t i = 0; i < stretch.count; i++)
        if ((job.condition[place(&stretch, 0, i)] != 0) == job.when)
            memcpy(job.y + (stretch.at + i) * size, job.x + place(&stretch, 1, i) * size, size);
}

static void copy_stretch(void *context, const wf_stretch *stretch) {
    const copy_job *job = context;
    if (job->size == sizeof(float)) // A constant size turns each copy into one move.
        copy_chosen(*job, *stretch, sizeof(float));
    else
        copy_chosen(*job, *stretch, job->size);
}

void wf_tensor_copy_where(wf_cpu cpu, wf_operand condition, bool when, size_t size, wf_operand x,
                          void *y, const wf_shape *shape) {
    copy_job job = {condition.data, when, size, x.data, y};
    wf_walk walk = wf_walk_broadcast(condition.shape, x.shape, shape);
    wf_walk_all(&walk, cpu.workers, copy_stretch, &job);
}

// ---- Masks

static bool is_kept(const wf_visibility *v, size_t place) {
    if (v->mask_dtype == WF_FLOAT32)
        return ((const float *)v->mask)[place] != 0;
    return v->mask_dtype == WF_INT32 ? ((const int32_t *)v->mask)[place] != 0
                                     : ((const int64_t *)v->mask)[place] != 0;
}

void wf_tensor_mark_visible(wf_cpu cpu, const wf_visibility *visibility, float *y) {
    (void)cpu;
    const wf_visibility v = *visibility;
    for (size_t row = 0; row < v.batch; row++) {
        for (size_t query = 0; query < v.queries; query++) {
            size_t end = v.causal ? query + 1 : v.keys;
            for (size_t key = 0; key < v.keys; key++)
                *y++ = key < end && (!v.mask || is_kept(&v, row * v.keys + key)) ? 1 : 0;
        }
    }
}
