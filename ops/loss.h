// The losses, for the ops that are built on them.
#ifndef WF_OPS_LOSS_H
#define WF_OPS_LOSS_H

#include "graph/op.h"

typedef enum { WF_REDUCTION_MEAN, WF_REDUCTION_SUM, WF_REDUCTION_NONE } wf_reduction;

// For attributes of `type`, which has a member `wf_reduction reduction`.
#define WF_REDUCTION_FIELD(type)                                                                   \
    WF_FIELD(type, reduction, CHOICE,                                                              \
             "`mean` divides the sum of the weighted losses by how many there are, and is 0 if "   \
             "there are none. `sum` does not divide, and `none` gives each weighted loss.",        \
             .fallback = "\"mean\"", .choices = WF_NAMES("mean", "sum", "none"))

// The node is never merged with another, so it may stand for a user's output.
wf_port wf_emit_sparse_softmax_loss(wf_builder *builder, wf_port logits, wf_port label,
                                    wf_reduction reduction);

static inline wf_pooling wf_reduction_pooling(wf_reduction reduction) {
    return reduction == WF_REDUCTION_NONE   ? WF_POOLS_NOTHING
           : reduction == WF_REDUCTION_MEAN ? WF_POOLS_MEAN
                                            : WF_POOLS_SUM;
}

#endif
