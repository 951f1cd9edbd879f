// Repeating a shared row for each row of a batch.
#ifndef WF_RUNTIME_REPEAT_H
#define WF_RUNTIME_REPEAT_H

#include "graph/builder.h"

// A value with as many rows as `batch`. Each part, dense or sparse, has that many or only one.
// Several parts are [rows, F] and of one kind and dtype, and are set side by side.
wf_port wf_emit_repeat(wf_builder *builder, wf_port batch, const wf_port *parts, size_t count);

#endif
