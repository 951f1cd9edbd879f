// What the ops on dense tensors share.
//
// Their shape rules take shapes with or without run-time dims. Each rule runs at load, to refuse
// what can never fit, and again in every run, on the real shapes.
#ifndef WF_OPS_DENSE_RULES_H
#define WF_OPS_DENSE_RULES_H

#include "graph/builder.h"
#include "runtime/compute.h"

// ---- Shapes

static inline void wf_node_set_output(wf_node *node, wf_dtype dtype, const wf_shape *shape) {
    node->outputs[0].type = wf_dense_type(dtype, *shape);
}

wf_error *wf_check_same_dtypes(const wf_node *node);
// `name` is what the message calls the input.
wf_error *wf_check_least_rank(const char *name, const wf_shape *shape, int rank);
// The length of the last axis, which sizes a layer's variables and so must be known at load.
wf_error *wf_layer_width(const char *name, const wf_shape *shape, int64_t *width);

// Turns an axis that may count from the end into one that counts from 0.
wf_error *wf_axis_resolve(int64_t *axis, const wf_shape *shape);

// Whether two dims may be equal. If so, `*dim` takes what `other` knows.
bool wf_dim_merge(int64_t *dim, int64_t other);

// Widens `shape` to what it and `other` broadcast to.
wf_error *wf_shape_broadcast(wf_shape *shape, const wf_shape *other);

// Whether `shape` may broadcast to `target` without widening it.
bool wf_shape_broadcasts_to(const wf_shape *shape, const wf_shape *target);

// Refuses two shapes of different ranks that both have a run-time axis: broadcasting would line up
// one's rows with some other axis of the other.
wf_error *wf_check_rows_line_up(const wf_shape *a, const wf_shape *b);

// For an output with the shape that all the inputs broadcast to: its type at load, and its memory
// in a run.
wf_error *wf_infer_broadcast(wf_node *node, wf_dtype dtype);
wf_error *wf_run_alloc_broadcast(wf_run *run);

// ---- Gradients

// A gradient's op that needs the shape of the forward op's input reads that input only where the
// static shape is not enough, since reading it keeps its memory and prevents fusions. The input
// comes last, and is left out unless `needs_shape`.
wf_port wf_emit_shaped(wf_builder *builder, const wf_op *op, const void *attrs, bool needs_shape,
                       const wf_port *inputs, size_t input_count);

// A wf_op.gradient for ops that pass their input on unchanged.
wf_port wf_gradient_unchanged(wf_builder *builder, const wf_node *node, size_t input,
                              wf_port upstream);

// ---- Runs

static inline wf_operand wf_run_operand(const wf_run *run, size_t input) {
    return (wf_operand){run->inputs[input]->data, wf_run_shape(run, input)};
}

// A wf_op.cost for views.
size_t wf_cost_nothing(const wf_run *run);

// An input's elements as `dtype`, which can hold them all: in place, or converted in `scratch`.
wf_error *wf_run_input_as(const wf_run *run, size_t input, wf_dtype dtype, wf_buffer *scratch,
                          const void **data);

// The reverse of broadcasting: sums x over the axes along which `shape` broadcasts to x's.
wf_error *wf_run_sum_to(const wf_run *run, wf_operand x, float *y, const wf_shape *shape,
                        wf_buffer *scratch);

// ---- Labels

// Checks that the label has the shape of the input called `name`, and completes `shape` from it.
wf_error *wf_match_label_shape(const char *name, wf_shape *shape, const wf_shape *label);
wf_error *wf_check_binary_labels(const float *labels, const wf_shape *shape);

#endif
