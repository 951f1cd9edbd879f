// Choosing the variables and tables that an optimizer trains.
#ifndef WF_OPS_OPTIMIZER_TARGETS_H
#define WF_OPS_OPTIMIZER_TARGETS_H

#include "graph/op.h"

typedef struct {
    const wf_node *parameter;
    size_t state_plane; // the first of the optimizer's (see ops/parameter.h), or 0 if it keeps none
} wf_target;

typedef struct {
    wf_strings variables, frozen; // patterns; without `variables`, everything is meant
    bool clicks;                  // whether they are click tables, or else the other parameters
    wf_target *items;
    size_t count;
} wf_targets;

// Lists the trainable parameters that the patterns select and that `loss` depends on. There must be
// one at least.
wf_error *wf_targets_choose(wf_targets *targets, wf_graph *graph, const wf_node *loss);

// Whether `node` is trainable, and the patterns select it. They must have been through
// wf_targets_choose, if there are any.
bool wf_targets_select(const wf_targets *targets, const wf_node *node);

// Sets `*reached`, for wf_free, to whether a gradient from `loss` can reach each of the nodes.
wf_error *wf_gradient_reach(const wf_graph *graph, const wf_node *loss, bool **reached);

#endif
