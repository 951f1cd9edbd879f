// What the sources of the sparse kernels give one another.
#ifndef WF_BACKENDS_CUDA_SPARSE_H
#define WF_BACKENDS_CUDA_SPARSE_H

#include "backends/sparse.h"

extern const wf_entry_kernels wf_cuda_entry_kernels;
extern const wf_sum_kernels wf_cuda_sum_kernels;
extern const wf_row_kernels wf_cuda_row_kernels;
extern const wf_training_kernels wf_cuda_training_kernels;
extern const wf_click_kernels wf_cuda_click_kernels;
extern const wf_sparse_kernels wf_cuda_sparse_kernels;

void wf_cuda_scatter(wf_queue *queue, const float *x, const int32_t *places, size_t count,
                     float *y);

// Each of these algorithms has a function that gives the bytes of room which it needs.
size_t wf_cuda_sort_room(wf_queue *queue, size_t count);
// Stable.
void wf_cuda_sort(wf_queue *queue, const wf_entry_list *list, uint64_t *ids, int32_t *numbers,
                  void *room, size_t room_bytes);
size_t wf_cuda_scan_room(size_t count);
// x[i] becomes the sum of x[0] to x[i].
void wf_cuda_scan(wf_queue *queue, int32_t *x, size_t count, void *room);

#endif
