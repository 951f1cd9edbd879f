#include "backends/cuda/launch.cuh"

extern "C" {
#include "backends/cuda/row_pointers.h"
}

static __global__ void point_at_rows(float **rows, float *first, size_t count, size_t width) {
    size_t row = thread_number();
    if (row < count)
        rows[row] = first + row * width;
}

void wf_cuda_point_at_rows(wf_queue *queue, float **rows, float *first, size_t count,
                           size_t width) {
    launch(queue, point_at_rows, count, rows, first, count, width);
}

cudaError_t wf_cuda_try_loading_kernel(void) {
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, point_at_rows);
}
