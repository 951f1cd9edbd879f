// The gradient by a table, which is never dense: distinct ids, and a row for each.
//
// While a graph is differentiated, such a gradient is only a note of the lookups behind it. Once
// all are known, they are deduplicated together, so that each id's terms are summed in one pass.
#ifndef WF_OPS_TABLE_GRADIENT_H
#define WF_OPS_TABLE_GRADIENT_H

#include "backends/cpu/kernels.h"
#include "ops/lookup.h"

// Notes that `upstream` [bags..., dim] is the gradient by the sums of the rows that `bags` name.
wf_port wf_note_lookup(wf_builder *builder, wf_port bags, wf_port upstream);

// Joins notes, putting their lookups in the order of the graph file.
wf_port wf_join_lookups(wf_builder *builder, wf_port *notes, size_t count);

typedef struct {
    const wf_node *distinct;
    wf_port rows; // [distinct ids, dim]
} wf_table_gradient;

// The rows of such a gradient, from an upstream gradient for each of the inputs of `distinct`.
wf_port wf_emit_row_gradients(wf_builder *builder, const wf_node *distinct, int64_t dim,
                              const wf_port *upstreams);

// The op that it ends in, its inputs, and what it computes, but for the `out`.
extern const wf_op wf_row_gradients_op;
enum { WF_ROW_GRADIENTS_HOLDERS, WF_ROW_GRADIENTS_UPSTREAM };
wf_bag_sum wf_row_gradients_sum(const wf_value *holders, const wf_value *upstream, size_t dim);

// `note` may be WF_NO_PORT, for a gradient without rows.
wf_table_gradient wf_emit_table_gradient(wf_builder *builder, wf_port note, int64_t dim,
                                         wf_id_order order);

#endif
