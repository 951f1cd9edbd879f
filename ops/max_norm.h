// Limiting the length of the rows that a lookup reads. The table itself keeps them as they are.
#ifndef WF_OPS_MAX_NORM_H
#define WF_OPS_MAX_NORM_H

#include "graph/builder.h"

// Takes the place of `located`, the addresses of rows: points to copies of at most that norm.
wf_port wf_emit_shrunken_rows(wf_builder *builder, wf_port table, wf_port located, float max_norm);

// The gradient by the table, where `upstream` is that by the sums of `shrunken` rows over `bags`,
// and `index` gives each entry's place among those rows.
wf_port wf_note_shrunken_lookup(wf_builder *builder, wf_port shrunken, wf_port bags, wf_port index,
                                wf_port upstream);

#endif
