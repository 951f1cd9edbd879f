#include "backends/cpu/row_steps.h"

#include <stdalign.h>

#include "backends/cpu/bounds.h"
#include "base/memory.h"

enum { CHUNK_FLOATS = 8 * WF_WIDEST_SUMMED_ROW };

// Sums the gradients from row `begin` on, as many as fit, and returns how many.
static size_t sum_chunk(const wf_cpu_kernels *cpu, const wf_summed_gradient *gradient, size_t begin,
                        size_t end, float chunk[CHUNK_FLOATS]) {
    wf_bag_sum sum = gradient->sum;
    size_t count = WF_MIN(end - begin, CHUNK_FLOATS / sum.dim);
    sum.offsets += begin;
    sum.out = chunk;
    cpu->sum_bags(&sum, 0, count);
    return count;
}

// No sum of 2^31 products of two such numbers can overflow.
static const float moderate = 0x1p40F;

bool wf_summed_gradient_is_finite(const wf_cpu_kernels *cpu, const wf_summed_gradient *gradient,
                                  wf_workers *workers) {
    const wf_bag_sum *sum = &gradient->sum;
    size_t weights = sum->weights ? (size_t)sum->offsets[gradient->rows] : 0;
    if (wf_all_within(cpu, sum->matrix, gradient->matrix_floats, moderate, workers) &&
        wf_all_within(cpu, sum->weights, weights, moderate, workers))
        return true;
    alignas(WF_CACHE_LINE) float chunk[CHUNK_FLOATS];
    for (size_t row = 0, count = 0; row < gradient->rows; row += count) {
        count = sum_chunk(cpu, gradient, row, gradient->rows, chunk);
        if (!wf_all_finite(cpu, chunk, count * sum->dim))
            return false;
    }
    return true;
}

void wf_summed_gradient_apply(const wf_cpu_kernels *cpu, const wf_summed_gradient *gradient,
                              const wf_update *update, float *const *rows, size_t state_offset,
                              size_t begin, size_t end) {
    alignas(WF_CACHE_LINE) float chunk[CHUNK_FLOATS];
    for (size_t row = begin, count = 0; row < end; row += count) {
        count = sum_chunk(cpu, gradient, row, end, chunk);
        cpu->update_rows(update, rows + row, state_offset, chunk, count, gradient->sum.dim);
    }
}
