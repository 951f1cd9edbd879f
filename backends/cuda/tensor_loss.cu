// Losses and their derivatives. One launch checks the labels, computes and weighs.
#include <float.h>

#include "backends/cuda/lines.cuh"

namespace {

// A class with no share of the label adds nothing, even if its term is infinite.
__device__ float share_of(float share, float term) {
    return share == 0 ? 0 : share * term;
}

// What a row's results are multiplied by, in the CPU's order.
struct Factors {
    float weight, upstream;

    __device__ Factors(const wf_loss &loss, size_t row)
        : weight(loss.weights ? loss.weights[row] : 1), upstream(1) {
        if (loss.upstream)
            upstream = loss.is_reduced ? static_cast<float>(*loss.upstream / loss.divisor)
                                       : loss.upstream[row];
    }
    __device__ float times(float result) const {
        return result * weight * upstream;
    }
};

// ---- One prediction a row

__device__ float sigmoid_cross_entropy(wf_loss_result result, float x, float label) {
    if (result == WF_LOSS_VALUE)
        return x * ((x > 0 ? 1.0F : 0.0F) - label) + log1pf(expf(-fabsf(x)));
    if (result == WF_LOSS_BY_LABEL)
        return -x;
    // sigmoid(x) - label, from the nearer of 0 and 1, so that a confident answer keeps its digits.
    float nearer = 0.5F + copysignf(0.5F, x);
    return (nearer - label) - copysignf(sigmoid(-fabsf(x)), x);
}

__device__ float log_loss(wf_loss_result result, float p, float label, float epsilon) {
    float yes = p + epsilon;
    float no = 1 - p + epsilon;
    if (result == WF_LOSS_VALUE)
        return share_of(label, -logf(yes)) + share_of(1 - label, -logf(no));
    if (result == WF_LOSS_BY_LABEL)
        return logf(no) - logf(yes);
    return share_of(1 - label, 1 / no) - share_of(label, 1 / yes);
}

__device__ float squared_error(wf_loss_result result, float error) {
    return error * (result == WF_LOSS_VALUE ? error : result == WF_LOSS_BY_LABEL ? -2 : 2);
}

__device__ float single_loss(const wf_loss &loss, wf_loss_result result, size_t row) {
    Factors factors(loss, row);
    float x = loss.predictions[row];
    float label = loss.labels[row];
    if (loss.kind == WF_SQUARED_ERROR)
        return factors.times(squared_error(result, x - label));
    if (!(label >= 0 && label <= 1))
        *loss.fault = 1;
    return factors.times(loss.kind == WF_LOG_LOSS ? log_loss(result, x, label, loss.epsilon)
                                                  : sigmoid_cross_entropy(result, x, label));
}

__global__ void single_losses(wf_loss loss, wf_loss_result result, float *out) {
    size_t row = thread_number();
    if (row < loss.rows)
        out[row] = single_loss(loss, result, row);
}

// ---- A row of classes

bool has_classes(const wf_loss &loss) {
    return loss.kind == WF_SOFTMAX_CROSS_ENTROPY || loss.kind == WF_SPARSE_SOFTMAX_CROSS_ENTROPY;
}

// The sum is that of exp(x - largest).
struct Softmax {
    float largest, sum;
};

__device__ Softmax softmax_of(const Lines &lines, const Line &line, const float *x) {
    Largest largest = Largest::none();
    UNROLL_BY_8
    for (size_t i = line.member; i < line.length; i += lines.members)
        largest = largest.with({x[line.first + i]});
    largest = merge_team(lines, largest);
    Sum<float> sum = {0};
    UNROLL_BY_8
    for (size_t i = line.member; i < line.length; i += lines.members)
        sum.value += expf(x[line.first + i] - largest.value);
    return {largest.value, merge_team(lines, sum).value};
}

__global__ void softmax_losses(Lines lines, wf_loss loss, wf_loss_result result, float *out) {
    Line line = line_of(lines, blockIdx.x);
    Softmax softmax = softmax_of(lines, line, loss.predictions);
    float log_sum = logf(softmax.sum);
    Sum<double> total = {0}; // of the loss's terms, or else of the labels
    for (size_t i = line.member; i < line.length; i += lines.members) {
        float label = loss.labels[line.first + i];
        float surprise = log_sum - (loss.predictions[line.first + i] - softmax.largest);
        total.value += result == WF_LOSS_VALUE ? share_of(label, surprise) : label;
    }
    auto sum = static_cast<float>(merge_team(lines, total).value);
    if (line.outer >= loss.rows)
        return;
    Factors factors(loss, line.outer);
    if (result == WF_LOSS_VALUE) {
        if (line.leads)
            out[line.outer] = factors.times(sum);
        return;
    }
    for (size_t at = line.first + line.member; at < line.first + line.length; at += lines.members) {
        float surprise = log_sum - (loss.predictions[at] - softmax.largest);
        out[at] = factors.times(
            result == WF_LOSS_BY_LABEL ? surprise : expf(-surprise) * sum - loss.labels[at]);
    }
}

__global__ void sparse_softmax_losses(Lines lines, wf_loss loss, wf_loss_result result,
                                      float *out) {
    Line line = line_of(lines, blockIdx.x);
    Softmax softmax = softmax_of(lines, line, loss.predictions);
    if (line.outer >= loss.rows)
        return;
    Factors factors(loss, line.outer);
    const float *x = loss.predictions + line.first;
    auto label = static_cast<size_t>(loss.classes[line.outer]);
    if (label >= loss.width)
        *loss.fault = 1;
    if (result == WF_LOSS_VALUE) {
        float right = label < loss.width ? x[label] : NAN;
        if (line.leads)
            out[line.outer] = factors.times(logf(softmax.sum) - (right - softmax.largest));
        return;
    }
    for (size_t i = line.member; i < line.length; i += lines.members)
        out[line.first + i] =
            factors.times(expf(x[i] - softmax.largest) / softmax.sum - (i == label ? 1.0F : 0.0F));
}

// ---- Reducing

struct ReducedLoss {
    using Total = Sum<double>;
    static constexpr size_t TOGETHER = 1;
    wf_loss loss;
    const float *losses; // NULL if they are computed on the way
    float *out;

    __device__ void start(const Line &) {
    }
    __device__ Total term(const Line &, size_t row) const {
        return {losses ? losses[row] : single_loss(loss, WF_LOSS_VALUE, row)};
    }
    __device__ void finish(const Line &, Total total) const {
        *out = static_cast<float>(total.value / loss.divisor);
    }
};

// ---- Duplicates

__global__ void mask_duplicates(const float *scores, const uint32_t *ids, unsigned id_words,
                                size_t rows, float *out) {
    size_t at = thread_number();
    size_t row = at / rows;
    size_t column = at % rows;
    if (row >= rows)
        return;
    bool is_duplicate = row != column;
    for (unsigned i = 0; i < id_words; i++)
        is_duplicate &= ids[row * id_words + i] == ids[column * id_words + i];
    out[at] = is_duplicate ? -FLT_MAX : scores[at];
}

__global__ void check_bags_of_one(const int32_t *offsets, size_t bags, int32_t *fault) {
    size_t bag = thread_number();
    if (bag < bags && offsets[bag + 1] - offsets[bag] != 1)
        *fault = 1;
}

} // namespace

void wf_cuda_tensor_loss(wf_queue *queue, const wf_loss *loss, wf_loss_result result, float *out) {
    if (!has_classes(*loss)) {
        launch(queue, single_losses, loss->rows, *loss, result, out);
        return;
    }
    Lines lines = plan_lines({loss->rows, loss->width, 1});
    launch_blocks(queue,
                  loss->kind == WF_SOFTMAX_CROSS_ENTROPY ? softmax_losses : sparse_softmax_losses,
                  lines.blocks, lines, *loss, result, out);
}

void wf_cuda_tensor_reduced_loss(wf_queue *queue, const wf_loss *loss, float *out) {
    float *losses = nullptr;
    if (has_classes(*loss)) {
        losses = scratch_beside_folds<float>(queue, loss->rows);
        wf_cuda_tensor_loss(queue, loss, WF_LOSS_VALUE, losses);
    }
    fold(queue, {1, loss->rows, 1}, ReducedLoss{*loss, losses, out});
}

void wf_cuda_tensor_mask_duplicates(wf_queue *queue, const float *scores, const void *ids,
                                    size_t id_size, size_t rows, float *out) {
    launch(queue, mask_duplicates, rows * rows, scores, static_cast<const uint32_t *>(ids),
           static_cast<unsigned>(id_size / sizeof(uint32_t)), rows, out);
}

void wf_cuda_tensor_check_bags_of_one(wf_queue *queue, const int32_t *offsets, size_t bags,
                                      int32_t *fault) {
    launch(queue, check_bags_of_one, bags, offsets, bags, fault);
}
