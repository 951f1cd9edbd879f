// Pooling the ranks' results over their rows into the one that the whole batch would have given.
//
// Every rank then holds that value, and so the gradient by it is the sum of what each holds.
#ifndef WF_RUNTIME_RANKS_POOLING_H
#define WF_RUNTIME_RANKS_POOLING_H

#include "graph/builder.h"

// `own` is this rank's result, pooled from the rows of `rows`.
wf_port wf_emit_pooled(wf_builder *builder, wf_pooling how, wf_port own, wf_port rows);

#endif
