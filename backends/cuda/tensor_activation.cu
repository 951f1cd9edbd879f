// Dropout, the gate behind prelu and dice, and cvm.
#include "backends/cuda/elements.cuh"

extern "C" {
#include "backends/cpu/random.h"
#include "base/hash.h"
}

namespace {

struct Dropout {
    uint64_t key;
    float rate, scale;
    uint32_t column;

    // No quad crosses from one run to the next.
    __device__ void start(size_t at) {
        key = wf_random(key, at / WF_DROPOUT_RUN);
        column = static_cast<uint32_t>(at % WF_DROPOUT_RUN);
    }
    __device__ float operator()(float x, float) {
        uint32_t bits = 0;
        WF_RANDOM_DRAW(bits, static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32), column);
        column++;
        return x * (static_cast<float>(bits) * WF_RANDOM_STEP < rate ? 0 : scale);
    }
};

__global__ void apply_gate(wf_gate gate, wf_gate_input by, const float *factor, float *out) {
    size_t at = thread_number();
    if (at >= gate.rows * gate.columns)
        return;
    float x = gate.x[at];
    float alpha = gate.alpha[at % gate.columns];
    float p = gate.p ? gate.p[at] : x > 0 ? 1 : 0;
    if (by == WF_GATE_X)
        out[at] = factor[at] * (p + (1 - p) * alpha);
    else
        out[at] = factor[at] * x * (1 - (by == WF_GATE_ALPHA ? p : alpha));
}

__global__ void convert_counts(wf_cvm cvm, const float *x, float *y) {
    enum { SHOWS, CLICKS };
    size_t at = thread_number();
    size_t row = at / cvm.out_columns;
    size_t column = at % cvm.out_columns;
    if (row >= cvm.rows)
        return;
    x += row * cvm.in_columns;
    size_t from_end = cvm.out_columns - column;
    if (from_end <= cvm.rest)
        y[at] = x[cvm.in_columns - from_end];
    else if (cvm.backward)
        y[at] = 0;
    else
        y[at] = column == SHOWS ? log1pf(x[SHOWS]) : log1pf(x[CLICKS]) - log1pf(x[SHOWS]);
}

} // namespace

void wf_cuda_tensor_dropout(wf_queue *queue, uint64_t key, float rate, const float *x, float *y,
                            size_t n) {
    map(queue, Dropout{key, rate, 1 / (1 - rate), 0}, x, nullptr, y, n);
}

void wf_cuda_tensor_gate(wf_queue *queue, const wf_gate *gate, wf_gate_input by,
                         const float *factor, float *out) {
    launch(queue, apply_gate, gate->rows * gate->columns, *gate, by, factor, out);
}

void wf_cuda_tensor_cvm(wf_queue *queue, const wf_cvm *cvm, const float *x, float *y) {
    launch(queue, convert_counts, cvm->rows * cvm->out_columns, *cvm, x, y);
}
