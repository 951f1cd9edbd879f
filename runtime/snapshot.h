// Keeping a value as it was before the run's updates.
#ifndef WF_RUNTIME_SNAPSHOT_H
#define WF_RUNTIME_SNAPSHOT_H

#include "graph/builder.h"

// A copy of `port` if it may be a view of a variable, which commits change in place; else `port`.
wf_port wf_snapshot(wf_builder *builder, wf_port port);

// Whether that would copy it.
bool wf_views_state(wf_port port);

#endif
