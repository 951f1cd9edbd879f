// Pointers to rows that lie one after another on the device.
#ifndef WF_BACKENDS_CUDA_ROW_POINTERS_H
#define WF_BACKENDS_CUDA_ROW_POINTERS_H

#include "backends/cuda/queue.h"

void wf_cuda_point_at_rows(wf_queue *queue, float **rows, float *first, size_t count, size_t width);

// All kernels are compiled alike, so this one tells whether the current device can run them.
cudaError_t wf_cuda_try_loading_kernel(void);

#endif
