// Fully connected layers, for the ops that own several.
#ifndef WF_OPS_MLP_H
#define WF_OPS_MLP_H

#include "ops/activation.h"

// The wf_op.parts of wf_mlp_add_parts.
#define WF_MLP_PARTS "#/kernel", "#/bias", "#/alpha", "#/mean", "#/variance"

// Adds OWNER/layer/name, a kernel [inputs, units].
wf_error *wf_layer_add_kernel(wf_graph *graph, wf_node *owner, const char *layer, const char *name,
                              int64_t inputs, int64_t units);
// Adds OWNER/layer/bias.
wf_error *wf_layer_add_bias(wf_graph *graph, wf_node *owner, const char *layer, int64_t units);
// Adds OWNER/layer/kernel, then the bias.
wf_error *wf_layer_add_parts(wf_graph *graph, wf_node *owner, const char *layer, int64_t inputs,
                             int64_t units);

// The name of a numbered layer.
wf_phrase wf_layer_name(int64_t index);

// Adds the layers OWNER/0, OWNER/1 and so on, each followed by its activation's parts.
wf_error *wf_mlp_add_parts(wf_graph *graph, wf_node *owner, int64_t inputs, const wf_shape *units,
                           wf_activation activation, wf_activation last_activation);

// These read their parts from `*parts`, and move it past them.
wf_port wf_layer_emit(wf_builder *builder, wf_port x, wf_activation activation,
                      const wf_port **parts);
wf_port wf_layer_emit_activation(wf_builder *builder, wf_port x, wf_activation activation,
                                 const wf_port **parts);

#endif
