// Sums over a whole batch of bags.
#ifndef WF_BACKENDS_CPU_BAGS_H
#define WF_BACKENDS_CPU_BAGS_H

#include "backends/cpu/kernels.h"

void wf_sum_all_bags(const wf_cpu_kernels *cpu, const wf_bag_sum *sum, size_t bags,
                     wf_workers *workers);

// The gradient of such a sum by its weights: out[e] = row(index[e]) · upstream[the bag of e].
// `sum` has offsets.
void wf_bag_weights_gradient(const wf_bag_sum *sum, size_t bags, const float *upstream);

#endif
