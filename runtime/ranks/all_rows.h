// Giving every rank the rows of all ranks.
#ifndef WF_RUNTIME_RANKS_ALL_ROWS_H
#define WF_RUNTIME_RANKS_ALL_ROWS_H

#include "graph/builder.h"

// A value that has the batch's rows, dense or sparse, joined in the order of the ranks. Any other
// value is given as it is.
wf_port wf_emit_all_rows(wf_builder *builder, wf_port x);

#endif
