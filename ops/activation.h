// Activations and dropout, for the ops that put them after layers of their own.
#ifndef WF_OPS_ACTIVATION_H
#define WF_OPS_ACTIVATION_H

#include "backends/cpu/kernels.h"
#include "graph/op.h"

typedef enum {
    WF_ACTIVATION_NONE = WF_IDENTITY,
    WF_ACTIVATION_RELU = WF_RELU,
    WF_ACTIVATION_SIGMOID = WF_SIGMOID,
    WF_ACTIVATION_TANH = WF_TANH,
    WF_ACTIVATION_PRELU,
    WF_ACTIVATION_DICE,
} wf_activation;

// The choices of a field that holds one.
#define WF_ACTIVATION_NAMES "none", "relu", "sigmoid", "tanh", "prelu", "dice"

// For wf_op.add_parts: adds the variables of an activation whose input's last axis is `width` long.
// They are OWNER/PREFIXalpha for prelu, and that, OWNER/PREFIXmean and OWNER/PREFIXvariance for
// dice. The others have none.
wf_error *wf_activation_add_parts(wf_graph *graph, wf_node *owner, const char *prefix,
                                  wf_activation activation, int64_t width);

// How many inputs that appends to the owner's.
size_t wf_activation_part_count(wf_activation activation);

// `parts` points to the first of those inputs, as lowered. WF_ACTIVATION_NONE adds no node.
wf_port wf_emit_activation(wf_builder *builder, wf_activation activation, wf_port x,
                           const wf_port *parts);

// `attribute` is what the message calls the rate.
wf_error *wf_dropout_check_rate(const char *attribute, float rate);

// `layer` tells apart the masks of one user's node. A rate of 0 adds no node.
wf_port wf_emit_dropout(wf_builder *builder, wf_port x, float rate, size_t layer);

#endif
