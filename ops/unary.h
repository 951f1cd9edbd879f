// Elementwise functions of one float tensor, for the rules that build with them.
#ifndef WF_OPS_UNARY_H
#define WF_OPS_UNARY_H

#include "backends/cpu/kernels.h"
#include "graph/op.h"

// WF_IDENTITY adds no node, in both.
wf_port wf_emit_unary(wf_builder *builder, wf_unary function, wf_port x);
// `saved` is the function's input or its output, as wf_unary_saves_input says.
wf_port wf_emit_unary_gradient(wf_builder *builder, wf_unary function, wf_port saved,
                               wf_port upstream);

#endif
