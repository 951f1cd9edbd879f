// A fusion into fm's gradient.
#ifndef WF_OPS_INTERACTION_H
#define WF_OPS_INTERACTION_H

#include "graph/op.h"

// `node` is gradient + addend. If `gradient` is fm's, and only `node` reads it, makes `node`
// compute both in one pass, and returns true. Such a sum is of two gradients by one tensor, since
// users' nodes see gradients only through a view, and so nothing broadcasts.
bool wf_fm_fuse_addend(wf_builder *builder, wf_node *node, wf_port gradient, wf_port addend);

#endif
