// The dot products of every pair of a sample's fields, as in wf_cpu_kernels.
#ifndef WF_BACKENDS_CPU_INTERACTION_H
#define WF_BACKENDS_CPU_INTERACTION_H

#include "backends/cpu/tensor.h"

// y is [batch].
void wf_tensor_fm(wf_cpu cpu, const wf_interaction *in, float *y);
// `addend`, unless it is NULL, is added to the gradient.
void wf_tensor_fm_gradient(wf_cpu cpu, const wf_interaction *in, const float *dy,
                           const float *addend, float *dx);

// y is [batch, pairs].
void wf_tensor_dot_interaction(wf_cpu cpu, const wf_interaction *in, float *y);
void wf_tensor_dot_interaction_gradient(wf_cpu cpu, const wf_interaction *in, const float *dy,
                                        float *dx);

#endif
