// Standardizing each feature over a batch, with moving averages: what batch_norm and dice share.
#ifndef WF_OPS_STANDARDIZE_H
#define WF_OPS_STANDARDIZE_H

#include "graph/op.h"

typedef struct {
    float momentum, epsilon;
} wf_standardize_attrs;

#define WF_STANDARDIZE_FIELDS(default_momentum, default_epsilon)                                   \
    WF_FIELD(wf_standardize_attrs, momentum, FLOAT,                                                \
             "The share of each moving average that a step keeps, from 0 to 1.",                   \
             .fallback = WF_NUMBER_TEXT(default_momentum)),                                        \
        WF_FIELD(wf_standardize_attrs, epsilon, FLOAT, "Added to the variance.",                   \
                 .fallback = WF_NUMBER_TEXT(default_epsilon))
#define WF_NUMBER_TEXT(number) #number

// A wf_op.infer for a user's op that has those attributes and its first input's type.
wf_error *wf_infer_standardize(wf_node *node, wf_arena *arena);

wf_error *wf_check_epsilon(float epsilon);

// For wf_op.add_parts: adds the variables OWNER/PREFIXmean and OWNER/PREFIXvariance.
wf_error *wf_standardize_add_parts(wf_graph *graph, wf_node *owner, const char *prefix,
                                   int64_t width);

// (x - mean) / √(variance + epsilon) for each place on the last axis. `averages` points to those
// two parts, as lowered.
wf_port wf_emit_standardize(wf_builder *builder, const wf_standardize_attrs *attrs, wf_port x,
                            const wf_port *averages);

#endif
