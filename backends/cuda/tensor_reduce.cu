// Sums, maxima and softmax along tensors' axes.
#include "backends/cuda/lines.cuh"

namespace {

template <typename Kind> struct Reduction {
    using Total = Kind;
    static constexpr size_t TOGETHER = 8;
    const float *x;
    float *y;

    __device__ void start(const Line &) {
    }
    __device__ Total term(const Line &line, size_t place) const {
        return {x[line.at(place)]};
    }
    __device__ void finish(const Line &line, Total total) const {
        y[line.index] = total.value;
    }
};

__device__ float logit_at(const float *x, const float *mask, size_t at) {
    return mask && mask[at] == 0 ? -INFINITY : x[at];
}

// `mask` is NULL or has x's shape, and may be y. With one, a line that is all -infinity gives
// zeros.
__global__ void softmax_lines(Lines lines, const float *x, const float *mask, float *y) {
    Line line = line_of(lines, blockIdx.x);
    Largest largest = Largest::none();
    for (size_t i = line.member; i < line.length; i += lines.members)
        largest = largest.with({logit_at(x, mask, line.at(i))});
    float shift = merge_team(lines, largest).value;
    if (mask && shift == -INFINITY)
        shift = 0;
    Sum<float> sum = {0};
    for (size_t i = line.member; i < line.length; i += lines.members)
        sum.value += expf(logit_at(x, mask, line.at(i)) - shift);
    float divisor = merge_team(lines, sum).value;
    if (mask && divisor == 0)
        divisor = 1;
    for (size_t i = line.member; i < line.length; i += lines.members)
        y[line.at(i)] = expf(logit_at(x, mask, line.at(i)) - shift) / divisor;
}

void softmax(wf_queue *queue, wf_operand x, const void *mask, int axis, float *y) {
    if (wf_shape_count(x.shape) == 0)
        return;
    Lines lines = plan_lines(wf_fold_along(x.shape, axis));
    launch_blocks(queue, softmax_lines, lines.blocks, lines, static_cast<const float *>(x.data),
                  static_cast<const float *>(mask), y);
}

} // namespace

void wf_cuda_tensor_reduce(wf_queue *queue, wf_binary function, wf_operand x, wf_axes axes,
                           float *y) {
    wf_fold folds[WF_MAX_RANK];
    size_t last = wf_plan_folds(x.shape, axes, folds) - 1;
    size_t partial_count = 0;
    for (size_t i = 0; i < last; i++)
        partial_count += wf_fold_results(folds[i]);
    float *partial = last > 0 ? scratch_beside_folds<float>(queue, partial_count) : nullptr;
    const auto *from = static_cast<const float *>(x.data);
    for (size_t i = 0; i <= last && wf_queue_is_sound(queue); i++) {
        float *to = i == last ? y : partial;
        if (function == WF_ADD)
            fold(queue, folds[i], Reduction<Sum<float>>{from, to});
        else
            fold(queue, folds[i], Reduction<Largest>{from, to});
        from = to;
        partial = to + wf_fold_results(folds[i]);
    }
}

void wf_cuda_tensor_softmax(wf_queue *queue, wf_operand x, int axis, float *y) {
    softmax(queue, x, nullptr, axis, y);
}

void wf_cuda_tensor_masked_softmax(wf_queue *queue, wf_operand x, wf_operand mask, int axis,
                                   float *y) {
    bool is_whole = wf_shape_count(mask.shape) == wf_shape_count(x.shape);
    if (!is_whole)
        wf_cuda_tensor_broadcast(queue, sizeof(float), mask, y, x.shape);
    softmax(queue, x, is_whole ? mask.data : y, axis, y);
}
