// Sums, for the rules that build with them.
#ifndef WF_OPS_REDUCE_H
#define WF_OPS_REDUCE_H

#include "graph/op.h"

// Sums x along one axis, which stays with a length of 1.
wf_port wf_emit_sum_along(wf_builder *builder, wf_port x, int64_t axis);

// The gradient of broadcasting `like`: sums `gradient` back to its shape. It costs nothing in a run
// where the shapes turn out equal.
wf_port wf_emit_sum_to(wf_builder *builder, wf_port gradient, wf_port like);

#endif
