// The ops that copy elements of any dtype to new places.
#ifndef WF_OPS_REARRANGE_H
#define WF_OPS_REARRANGE_H

#include "graph/op.h"

extern const wf_op wf_slice_op, wf_concat_op;

wf_port wf_emit_slice(wf_builder *builder, wf_port x, int64_t axis, int64_t start, int64_t stop);
wf_port wf_emit_concat(wf_builder *builder, int64_t axis, const wf_port *inputs, size_t count);
wf_port wf_emit_transpose(wf_builder *builder, wf_port x, const wf_shape *perm);

// Whether `node` is a slice of a last axis that is known at load. If so, gives its range.
bool wf_slice_columns(const wf_node *node, int64_t *start, int64_t *stop);

// Keeps the first `kept` axes of x, and views the others, which must be known at load, as `tail`.
// The node is never merged with another, so it may stand for a user's output.
wf_port wf_emit_reshape_tail(wf_builder *builder, wf_port x, int kept, const wf_shape *tail);

// The bytes of one step along `axis` of `shape`, in the dtype of input 0.
size_t wf_run_step_bytes(const wf_run *run, const wf_shape *shape, int64_t axis);

// Gives the strings of output 0, if it has any, bytes of their own: the memory of the input that
// they came from may be reused while they live.
wf_error *wf_run_own_strings(wf_run *run);

#endif
