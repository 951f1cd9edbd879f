// The ops that copy elements of any dtype to new places.
#ifndef WF_OPS_REARRANGE_H
#define WF_OPS_REARRANGE_H

#include "graph/op.h"

extern const wf_op wf_slice_op, wf_concat_op;

// The bytes of one step along `axis` of `shape`, in the dtype of input 0.
size_t wf_run_step_bytes(const wf_run *run, const wf_shape *shape, int64_t axis);

// Gives the strings of output 0, if it has any, bytes of their own: the memory of the input that
// they came from may be reused while they live.
wf_error *wf_run_own_strings(wf_run *run);

#endif
