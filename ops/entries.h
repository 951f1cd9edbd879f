// What the ops that take dense and sparse values alike, entry by entry, share.
#ifndef WF_OPS_ENTRIES_H
#define WF_OPS_ENTRIES_H

#include "base/element.h"
#include "base/json.h"
#include "graph/builder.h"
#include "runtime/run.h"

// Integers, ids or strings. It admits id128 too, which the checks below refuse.
enum { WF_TAKES_KEYS = WF_TAKES_IDS | WF_TAKES_OTHER | WF_TAKES_SPARSE };

wf_error *wf_check_not_id128(const wf_node *node, size_t input);
// Fails unless a table whose keys are `dtype` can hold an input's entries.
wf_error *wf_check_keys(const wf_node *node, size_t input, wf_dtype dtype);

// Gives output 0 the kind and shape of an input.
void wf_infer_entries(wf_node *node, size_t input, wf_dtype dtype);
// The same in a run, with the input's bags, weights and positions. The op fills in the entries.
wf_error *wf_run_alloc_entries(wf_run *run, size_t input);
// A wf_op.gradient for such ops: it passes through the weights.
wf_port wf_gradient_of_entries(wf_builder *builder, const wf_node *node, size_t input,
                               wf_port upstream);

// The first entry of a row or, for the row after the last, the number of entries.
static inline size_t wf_row_start(const wf_value *value, size_t row) {
    size_t place = row * wf_shape_span(&value->type.shape, 1, value->type.shape.rank);
    return value->type.kind == WF_SPARSE ? (size_t)value->offsets[place] : place;
}

// Marks the error as being about the row that holds `entry`.
WF_FAILS wf_error *wf_blame_entry(wf_error *error, const wf_value *value, size_t entry);

// Reads the attribute `name` into the arena as a dense value: one element if `rank` is 0, a list if
// it is 1, and either if it is WF_RUNTIME_DIM. If `json` is NULL, so is the value's data.
wf_error *wf_read_elements(const char *name, const wf_json *json, wf_dtype dtype, int rank,
                           wf_arena *arena, wf_value *value);

// A wf_op.state_is_fixed for state that no run changes.
bool wf_state_always_fixed(const wf_node *node);

#endif
