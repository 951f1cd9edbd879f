// Losses and their derivatives, before weights and reductions.
#ifndef WF_BACKENDS_CPU_LOSS_H
#define WF_BACKENDS_CPU_LOSS_H

#include "backends/cpu/tensor.h"

typedef enum {
    WF_SIGMOID_CROSS_ENTROPY,
    WF_SOFTMAX_CROSS_ENTROPY,
    WF_SPARSE_SOFTMAX_CROSS_ENTROPY,
    WF_LOG_LOSS,
    WF_SQUARED_ERROR,
} wf_loss_kind;

typedef struct {
    wf_loss_kind kind;
    float epsilon;                     // for WF_LOG_LOSS
    size_t rows, width;                // the width is 1, except for the softmax losses
    const float *predictions, *labels; // [rows, width]
    const int64_t *classes; // [rows], each below the width: the sparse loss has these for labels
} wf_loss;

typedef enum { WF_LOSS_VALUE, WF_LOSS_BY_PREDICTION, WF_LOSS_BY_LABEL } wf_loss_result;

// Writes each row's loss, [rows], or its derivatives, [rows, width].
void wf_loss_compute(wf_cpu cpu, const wf_loss *loss, wf_loss_result result, float *out);

// Copies scores [rows, rows], but gives the lowest float to each place off the diagonal whose row
// and column have equal ids. An id takes `id_size` bytes: 4, 8 or 16.
void wf_mask_duplicates(wf_cpu cpu, const float *scores, const void *ids, size_t id_size,
                        size_t rows, float *out);

// The index of the first value that is not in [0, 1], or else n.
size_t wf_find_outside_unit_range(const float *x, size_t n);

#endif
