// Dropout, the gate behind prelu and dice, and cvm.
#ifndef WF_BACKENDS_CPU_ACTIVATION_H
#define WF_BACKENDS_CPU_ACTIVATION_H

#include <stdint.h>

#include "backends/cpu/tensor.h"

// y = 0 with probability `rate`, and otherwise x / (1 - rate). Which it is depends only on the key
// and the element's index.
void wf_tensor_dropout(wf_cpu cpu, uint64_t key, float rate, const float *x, float *y, size_t n);

// out = factor times the gate's derivative by one input, element by element. The gate's own value
// is x times its derivative by x.
void wf_tensor_gate(wf_cpu cpu, const wf_gate *gate, wf_gate_input by, const float *factor,
                    float *out);

// Copies the rest of each row. If y has room before that, it gets the logarithms of shows and of
// clicks a show or, backward, zeros.
void wf_tensor_cvm(wf_cpu cpu, const wf_cvm *cvm, const float *x, float *y);

#endif
