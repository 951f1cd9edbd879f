// Softmax, for the rules that build with it.
#ifndef WF_OPS_SOFTMAX_H
#define WF_OPS_SOFTMAX_H

#include "graph/op.h"

// `mask` may be WF_NO_PORT.
wf_port wf_emit_softmax(wf_builder *builder, wf_port x, wf_port mask, int64_t axis);

#endif
