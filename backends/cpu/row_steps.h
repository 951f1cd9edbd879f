// An optimizer's step on rows whose gradients are sums of bags. Those are summed a few at a time
// and used while they are in the cache, so they never go to memory.
#ifndef WF_BACKENDS_CPU_ROW_STEPS_H
#define WF_BACKENDS_CPU_ROW_STEPS_H

#include "backends/cpu/kernels.h"

enum { WF_WIDEST_SUMMED_ROW = 1024 };

// Row r's gradient is bag r of `sum`, which has offsets and a matrix, and no `out`.
typedef struct {
    wf_bag_sum sum;
    size_t rows;
    size_t matrix_floats;
} wf_summed_gradient;

bool wf_summed_gradient_is_finite(const wf_cpu_kernels *cpu, const wf_summed_gradient *gradient,
                                  wf_workers *workers);

// As cpu->update_rows, for rows[begin] to rows[end - 1].
void wf_summed_gradient_apply(const wf_cpu_kernels *cpu, const wf_summed_gradient *gradient,
                              const wf_update *update, float *const *rows, size_t state_offset,
                              size_t begin, size_t end);

#endif
