// Sums of several tensors and of their products, in one pass.
#ifndef WF_OPS_ADD_TERMS_H
#define WF_OPS_ADD_TERMS_H

#include "graph/op.h"

// Turns an add into such a sum if that saves a pass, absorbing the products that only it reads.
void wf_add_fuse_terms(wf_builder *builder, wf_node *node);

#endif
