// Sending floats to places of their own.
#include "backends/cuda/sparse.cuh"

namespace {

__global__ void send_floats(const float *x, const int32_t *places, size_t count, float *y) {
    size_t i = thread_number();
    if (i < count && places[i] >= 0)
        y[places[i]] = x[i];
}

} // namespace

void wf_cuda_scatter(wf_queue *queue, const float *x, const int32_t *places, size_t count,
                     float *y) {
    launch(queue, send_floats, count, x, places, count, y);
}
