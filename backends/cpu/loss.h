// Losses and their derivatives.
#ifndef WF_BACKENDS_CPU_LOSS_H
#define WF_BACKENDS_CPU_LOSS_H

#include "backends/cpu/tensor.h"

// Writes each row's loss, [rows], or its derivatives, [rows, width].
void wf_tensor_loss(wf_cpu cpu, const wf_loss *loss, wf_loss_result result, float *out);
// Writes the sum of the rows' losses over the divisor. There is no `upstream`.
wf_error *wf_tensor_reduced_loss(wf_cpu cpu, const wf_loss *loss, float *out, wf_buffer *scratch);

// Copies scores [rows, rows], but gives the lowest float to each place off the diagonal whose row
// and column have equal ids. An id takes `id_size` bytes: 4, 8 or 16.
void wf_tensor_mask_duplicates(wf_cpu cpu, const float *scores, const void *ids, size_t id_size,
                               size_t rows, float *out);

// The index of the first value that is not in [0, 1], or else n.
size_t wf_find_outside_unit_range(const float *x, size_t n);

#endif
