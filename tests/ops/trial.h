// One of the cases, given values and a graph that also differentiates it.
#ifndef WF_TESTS_OPS_TRIAL_H
#define WF_TESTS_OPS_TRIAL_H

#include "tests/ops/cases.h"
#include "tests/ops/model.h"

typedef struct {
    int64_t batch;
    bool static_shapes;
    bool unfused; // fetches every float node and the gradient by it, so that nothing can fuse
    bool bound;   // has the results written to buffers that are just large enough, and not aligned
    test_machine machine;
} trial_options;

// An element's value depends on its distance from the tensor's end, so that batches of any size
// end in the same rows.
typedef struct {
    const op_case *test_case;
    trial_options options;
    size_t input_count;
    weft_value inputs[CASE_MOST_INPUTS];
    weft_value upstream, y;
    // By each input that has one, in its shape; the others' data is NULL.
    weft_value gradients[CASE_MOST_INPUTS];

    // The graph without gradients, kept open for trial_forward.
    test_model model;
    weft_call *call;
} trial;

void trial_run(trial *t, const op_case *test_case, trial_options options);
void trial_free(trial *t);

// Computes y afresh into `y`, with one element of one input replaced.
void trial_forward(trial *t, size_t input, size_t element, float value, float *y);

// The text of the graph with its gradients, for wf_free.
char *trial_nodes(const trial *t);

#endif
