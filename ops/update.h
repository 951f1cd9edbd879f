// The internal ops that optimizers become: each checks one gradient, and applies it at the commit.
#ifndef WF_OPS_UPDATE_H
#define WF_OPS_UPDATE_H

#include "backends/cpu/kernels.h"
#include "graph/builder.h"

typedef struct {
    wf_update update;
    size_t state_plane; // see ops/parameter.h; 0 if the rule keeps no state
} wf_update_attrs;

// `parameter` is a variable or a table, and `gradient` is as wf_emit_gradients gave it.
wf_port wf_emit_update(wf_builder *builder, const wf_update_attrs *attrs, wf_port parameter,
                       wf_port gradient);

// Fails the run if `loss` is not finite.
wf_port wf_emit_loss_check(wf_builder *builder, wf_port loss);

// An update that stands for all of `parts`.
wf_port wf_emit_update_group(wf_builder *builder, const wf_port *parts, size_t count);

#endif
