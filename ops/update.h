// The internal ops that optimizers become: each checks one gradient, and applies it at the commit.
#ifndef WF_OPS_UPDATE_H
#define WF_OPS_UPDATE_H

#include "backends/cpu/kernels.h"
#include "ops/table_gradient.h"

// `settings` is a tensor whose bytes are this step's wf_update. `state_plane` is the first of the
// rule's (see ops/parameter.h), or 0 if it keeps none.
wf_port wf_emit_variable_update(wf_builder *builder, wf_port variable, wf_port gradient,
                                wf_port settings, size_t state_plane);

// The same for a table, whose `gradient` is ordered by partition.
wf_port wf_emit_table_update(wf_builder *builder, wf_port table, wf_table_gradient gradient,
                             wf_port settings, size_t state_plane);

// The rows of such a gradient, with zeros for the ids that the step does not admit.
wf_port wf_emit_admitted_gradient(wf_builder *builder, wf_port table, wf_table_gradient gradient);

// Hooks for ops whose inputs start with a parameter and its gradient. The check is their `run`.
wf_error *wf_infer_update(wf_node *node, wf_arena *arena);
wf_error *wf_update_check(wf_run *run);
size_t wf_update_cost(const wf_run *run);
wf_work wf_update_work(const wf_node_sizes *sizes);

// For such ops with hooks of their own: the check's error, and the work on that many weights.
WF_FAILS wf_error *wf_update_refuse(const wf_run *run);
wf_work wf_update_work_on(const wf_node *node, size_t weights);

// Fails the run if `loss` is not finite.
wf_port wf_emit_loss_check(wf_builder *builder, wf_port loss);

// An update that stands for all of `parts`.
wf_port wf_emit_update_group(wf_builder *builder, const wf_port *parts, size_t count);

#endif
