// Clipping an optimizer's gradients.
#ifndef WF_OPS_OPTIMIZER_CLIP_H
#define WF_OPS_OPTIMIZER_CLIP_H

#include "graph/builder.h"

// The limits on each element, on each gradient's norm, and on that of all together. 0 is no limit.
typedef struct {
    float value, norm, global_norm;
} wf_clipping;

// Replaces dense `gradients` by clipped ones. What is not finite stays so, for updates to refuse.
void wf_emit_clipping(wf_builder *builder, const wf_clipping *limits, wf_port *gradients,
                      size_t count);

#endif
