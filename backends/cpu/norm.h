// Normalizing a matrix's columns, or a tensor's lines. Sums are taken in double precision.
#ifndef WF_BACKENDS_CPU_NORM_H
#define WF_BACKENDS_CPU_NORM_H

#include "backends/cpu/tensor.h"

// ---- Columns

// Each column's mean and mean squared deviation. There must be a row.
wf_error *wf_tensor_moments(wf_cpu cpu, wf_extent extent, const float *x, float *mean,
                            float *variance, wf_buffer *scratch);

// y = (x - mean) scale, where each column's scale is set to 1 / √(variance + epsilon).
void wf_tensor_standardize(wf_cpu cpu, wf_extent extent, const float *x, const float *mean,
                           const float *variance, float epsilon, float *y, float *scale);

// The gradient through that, where the mean and scale came from x's own moments.
wf_error *wf_tensor_standardize_gradient(wf_cpu cpu, wf_extent extent, const float *y,
                                         const float *scale, const float *dy, float *dx,
                                         wf_buffer *scratch);

// average = kept average + (1 - kept) x
void wf_tensor_move_average(wf_cpu cpu, double kept, const float *x, float *average, size_t n);

// y = (x - mean) / deviation, by each column's moments. Without `shift` the mean counts as 0.
void wf_tensor_rescale(wf_cpu cpu, wf_extent extent, const wf_moments *moments, bool shift,
                       const float *x, float *y);

// ---- Lines

// `scale` [outer, inner] gets what each line was multiplied by.
void wf_tensor_normalize_lines(wf_cpu cpu, const wf_norm_lines *lines, const float *x, float *y,
                               float *scale);
void wf_tensor_normalize_lines_gradient(wf_cpu cpu, const wf_norm_lines *lines, const float *y,
                                        const float *scale, const float *dy, float *dx);

#endif
