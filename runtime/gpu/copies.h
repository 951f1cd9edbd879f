// Putting copies between nodes that have been placed apart.
#ifndef WF_RUNTIME_GPU_COPIES_H
#define WF_RUNTIME_GPU_COPIES_H

#include "graph/program.h"

// Afterwards each node finds its inputs where it reads them, and each fetch is on the host. A value
// crosses to a place once, however many read it there. The nodes are numbered afresh.
void wf_insert_copies(wf_builder *builder);

#endif
