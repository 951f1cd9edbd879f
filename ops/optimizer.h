// What every optimizer does, whatever its rule: count its steps, and turn a loss into updates.
#ifndef WF_OPS_OPTIMIZER_H
#define WF_OPS_OPTIMIZER_H

#include "ops/optimizer_clip.h"
#include "ops/optimizer_schedule.h"
#include "ops/optimizer_targets.h"
#include "runtime/state.h"

typedef struct {
    wf_update update; // before the schedule and Adam's corrections
    bool nesterov;
    float initial_accumulator, weight_decay;
    const wf_json *schedule_json;
    wf_schedule schedule;
    wf_clipping clipping;
    wf_targets targets;
    const char *steps_name, *moment_steps_name; // in a saved model
} wf_optimizer_attrs;

// The hooks of an op with those attributes.
wf_error *wf_optimizer_infer(wf_node *node, wf_arena *arena);
void wf_optimizer_lower(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                        wf_port *outputs);
extern const wf_state_def wf_optimizer_state;

// For wf_op.link: sets the rule, chooses the targets, and gives each the rule's planes of state.
wf_error *wf_optimizer_link(wf_graph *graph, wf_node *node, wf_update_rule rule);

#endif
