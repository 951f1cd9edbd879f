// Dropout, and the gate behind prelu and dice.
#ifndef WF_BACKENDS_CPU_ACTIVATION_H
#define WF_BACKENDS_CPU_ACTIVATION_H

#include <stdint.h>

#include "backends/cpu/tensor.h"

// y = 0 with probability `rate`, and otherwise x / (1 - rate). Which it is depends only on the key
// and the element's index.
void wf_tensor_dropout(wf_cpu cpu, uint64_t key, float rate, const float *x, float *y, size_t n);

// A gate gives x (p + (1 - p) alpha): the share p of x passes, and the rest is scaled by alpha.
typedef struct {
    size_t rows, columns;
    const float *x;
    const float *alpha; // [columns]
    const float *p;     // as x, or NULL for 1 where x > 0 and 0 elsewhere
} wf_gate;

typedef enum { WF_GATE_X, WF_GATE_ALPHA, WF_GATE_P } wf_gate_input;

// out = factor times the gate's derivative by one input, element by element. The gate's own value
// is x times its derivative by x.
void wf_tensor_gate(wf_cpu cpu, const wf_gate *gate, wf_gate_input by, const float *factor,
                    float *out);

#endif
