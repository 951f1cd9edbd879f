// Optimizers' steps, with the clipping before them.
#include <float.h>

#include "backends/cuda/sparse.cuh"

namespace {

// ---- One weight

#define WF_INLINE __device__ inline
using wf_vec = float;

WF_INLINE float wf_vec_zero() {
    return 0;
}

WF_INLINE float wf_vec_splat(float x) {
    return x;
}

WF_INLINE float wf_vec_select(bool condition, float yes, float no) {
    return condition ? yes : no;
}

#define wf_vec_fma fmaf
#define wf_vec_sqrt sqrtf
#define wf_vec_abs fabsf
#define wf_vec_with_sign copysignf

#include "backends/update_rules.h"

struct step {
    wf_update update;
    size_t planes, stride; // of the rule's state
};

step step_of(const wf_update *update, size_t stride) {
    return {*update, wf_update_state_planes(update->rule), stride};
}

__device__ void update_weight(const step &s, float *w, float *state, float g) {
    float planes[WF_MOST_STATE_PLANES] = {s.planes > 0 ? state[0] : 0,
                                          s.planes > 1 ? state[s.stride] : 0};
    *w = updated_weight(s.update.rule, &s.update, *w, planes, g);
    if (s.planes > 0)
        state[0] = planes[0];
    if (s.planes > 1)
        state[s.stride] = planes[1];
}

// ---- Variables and rows

__global__ void update_elements(step s, float *w, float *state, const float *g, size_t n) {
    size_t i = thread_number();
    if (i < n)
        update_weight(s, w + i, state + i, g[i]);
}

void update(wf_queue *queue, const wf_update *update, float *w, float *state, size_t stride,
            const float *g, size_t n) {
    launch(queue, update_elements, n, step_of(update, stride), w, state, g, n);
}

struct row_list {
    float *const *rows;
    size_t state_offset;
    const float *g;
    size_t count, dim;
};

__global__ void update_cells(step s, row_list list) {
    cell at = thread_cell(list.dim);
    if (at.row >= list.count)
        return;
    float *w = list.rows[at.row] + at.column;
    update_weight(s, w, w + list.state_offset, list.g[thread_number()]);
}

// A warp has a row.
__global__ void update_whole_rows(wf_update u, row_list list) {
    size_t r = thread_number() / WARP;
    unsigned lane = threadIdx.x % WARP;
    if (r >= list.count)
        return;
    float *w = list.rows[r];
    const float *g = list.g + r * list.dim;
    float squares = 0;
    for (size_t d = lane; d < list.dim; d += WARP) {
        float penalized = fmaf(u.l2, w[d], g[d]);
        squares = fmaf(penalized, penalized, squares);
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        squares += __shfl_xor_sync(ALL_LANES, squares, distance);
    float sum = lane == 0 ? w[list.state_offset] += squares / static_cast<float>(list.dim) : 0;
    float divisor = sqrtf(__shfl_sync(ALL_LANES, sum, 0)) + u.epsilon;
    for (size_t d = lane; d < list.dim; d += WARP)
        w[d] = fmaf(-u.rate, quotient(fmaf(u.l2, w[d], g[d]), divisor), w[d]);
}

void update_rows(wf_queue *queue, const wf_update *update, float *const *rows, size_t state_offset,
                 const float *g, size_t count, size_t dim) {
    const row_list list = {rows, state_offset, g, count, dim};
    if (update->rule == WF_ROWWISE_ADAGRAD && dim > 1)
        launch(queue, update_whole_rows, count * WARP, *update, list);
    else
        launch(queue, update_cells, count * dim, step_of(update, dim), list);
}

// ---- Clipping. Squares are doubles, since those that most need it overflow a float.

__device__ double warp_total(double x) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        x += __shfl_xor_sync(ALL_LANES, x, distance);
    return x;
}

__global__ void add_squares(const float *x, size_t n, double *sums) {
    double sum = 0;
    for (size_t i = thread_number(); i < n; i += static_cast<size_t>(gridDim.x) * BLOCK)
        sum += static_cast<double>(x[i]) * x[i];
    sum = warp_total(sum);
    if (threadIdx.x % WARP == 0)
        sums[thread_number() / WARP] = sum;
}

size_t count_square_sums(size_t n) {
    constexpr size_t FLOATS_A_THREAD = 16, MOST_BLOCKS = 256;
    return WF_MIN(wf_divide_up(n, BLOCK * FLOATS_A_THREAD), MOST_BLOCKS) * (BLOCK / WARP);
}

void sum_squares(wf_queue *queue, const float *x, size_t n, double *sums) {
    launch(queue, add_squares, count_square_sums(n) * WARP, x, n, sums);
}

__global__ void divide_norm(const double *sums, size_t count, float limit, float *excess) {
    if (threadIdx.x >= WARP)
        return;
    double squares = 0;
    for (size_t i = threadIdx.x; i < count; i += WARP)
        squares += sums[i];
    double times = sqrt(warp_total(squares)) / limit;
    if (threadIdx.x == 0)
        *excess = times > 1 && times <= DBL_MAX ? static_cast<float>(WF_MIN(times, FLT_MAX)) : 1;
}

void find_excess(wf_queue *queue, const double *sums, size_t count, float limit, float *excess) {
    launch(queue, divide_norm, WARP, sums, count, limit, excess);
}

__global__ void clip_elements(const float *x, const float *excess, float limit, float *y,
                              size_t n) {
    size_t i = thread_number();
    if (i >= n)
        return;
    float value = excess ? x[i] / *excess : x[i];
    y[i] = limit == 0 ? value : fmaxf(fminf(value, limit), -limit) + value * 0;
}

void clip(wf_queue *queue, const float *x, const float *excess, float limit, float *y, size_t n) {
    launch(queue, clip_elements, n, x, excess, limit, y, n);
}

} // namespace

const wf_training_kernels wf_cuda_training_kernels = {update,      update_rows, count_square_sums,
                                                      sum_squares, find_excess, clip};
