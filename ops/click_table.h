// Click tables: each id has its shows, its clicks and one weight, and earns a vector by them.
//
// The table's own rows hold the first three. Vectors are rows of a second hash table, so an id that
// has not earned one takes no memory for it.
#ifndef WF_OPS_CLICK_TABLE_H
#define WF_OPS_CLICK_TABLE_H

#include "backends/clicks.h"
#include "graph/builder.h"
#include "ops/table_mirror.h"

extern const wf_op wf_click_table_op;

typedef struct {
    int64_t dim;
    bool trainable;
    float nonclick_worth, click_worth, vector_score, decay, min_score;
    const wf_json *init_json;
    wf_init init;
    wf_table_rules rules;
} wf_click_attrs;

// In both kinds of row, the optimizer's sum of squares follows the values.
typedef struct wf_click_rows {
    const wf_click_attrs *attrs;
    wf_rows vectors;
    wf_buffer vector_ids; // for shrinking
} wf_click_rows;

static inline float wf_click_score(const wf_click_attrs *attrs, float shows, float clicks) {
    return attrs->nonclick_worth * (shows - clicks) + attrs->click_worth * clicks;
}

static inline wf_gpu_clicks wf_gpu_clicks_of(const wf_table_mirror *mirror) {
    return (wf_gpu_clicks){mirror->table.index, mirror->vectors.index, mirror->vectors.dim};
}

// Fails if `saved` holds a click table under the node's name, whose counts are no weights.
wf_error *wf_click_check_not_saved(const wf_node *node, const wf_tensor_file *saved);

// Fails if `loss` depends on a trainable click table that no click_adagrad trains.
wf_error *wf_click_check_trained(const wf_graph *graph, const wf_node *loss);

// Sets out [count, 3 + dim] to what the ids read as. found[i] is then NULL for an absent id.
void wf_click_read(const wf_embedding_table *table, const uint64_t *ids, size_t count,
                   float **found, float *out);

// As wf_emit_locate, but it has only the output WF_LOCATE_ROWS.
const wf_node *wf_emit_click_locate(wf_builder *builder, wf_port table, const wf_node *distinct);

wf_error *wf_click_reserve_shrink(wf_embedding_table *table, size_t more);
// Decays the counts, and removes the rows of low score along with those already `doomed`.
void wf_click_shrink(wf_embedding_table *table, uint32_t *doomed, wf_workers *workers);

#endif
