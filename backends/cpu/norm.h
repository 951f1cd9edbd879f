// Normalizing a matrix's columns, or a tensor's lines. Sums are taken in double precision.
#ifndef WF_BACKENDS_CPU_NORM_H
#define WF_BACKENDS_CPU_NORM_H

#include "backends/cpu/tensor.h"

// ---- Columns

typedef struct {
    size_t rows, columns;
} wf_extent;

// Each column's mean and mean squared deviation. There must be a row.
wf_error *wf_columns_moments(wf_cpu cpu, wf_extent extent, const float *x, float *mean,
                             float *variance, wf_buffer *scratch);

// y = (x - mean) scale, where each column has its own mean and scale.
void wf_columns_standardize(wf_cpu cpu, wf_extent extent, const float *x, const float *mean,
                            const float *scale, float *y);

// The gradient through that, where the mean and scale came from x's own moments.
wf_error *wf_columns_standardize_gradient(wf_cpu cpu, wf_extent extent, const float *y,
                                          const float *scale, const float *dy, float *dx,
                                          wf_buffer *scratch);

// ---- Lines

typedef enum {
    WF_UNIT_VARIANCE, // y = (x - mean) / √(variance + epsilon)
    WF_UNIT_LENGTH,   // y = x / max(length, epsilon)
} wf_line_norm;

// The lines along the middle axis of a tensor [outer, length, inner].
typedef struct {
    wf_line_norm norm;
    float epsilon;
    size_t outer, length, inner;
} wf_norm_lines;

// `scale` [outer, inner] gets what each line was multiplied by.
void wf_lines_normalize(wf_cpu cpu, const wf_norm_lines *lines, const float *x, float *y,
                        float *scale);
void wf_lines_normalize_gradient(wf_cpu cpu, const wf_norm_lines *lines, const float *y,
                                 const float *scale, const float *dy, float *dx);

#endif
