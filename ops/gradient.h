// Differentiation with the built-in ops, for `gradient` and the optimizers.
#ifndef WF_OPS_GRADIENT_H
#define WF_OPS_GRADIENT_H

#include "graph/gradient.h"

// Checks that an upstream gradient could have the shape of y.
wf_error *wf_check_upstream(const wf_shape *y, const wf_shape *upstream);

// wf_differentiate, where `upstream` may be WF_NO_PORT for ones. The gradient by a table is a note
// (see ops/table_gradient.h).
void wf_emit_gradients(wf_builder *builder, wf_port y, wf_port upstream, const wf_port *by,
                       size_t count, wf_port *gradients);

#endif
