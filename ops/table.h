// Tables of rows, for the ops that read and train them.
#ifndef WF_OPS_TABLE_H
#define WF_OPS_TABLE_H

#include "base/owners.h"
#include "ops/parameter.h"
#include "ops/table_policy.h"

extern const wf_op wf_embedding_table_op;

// What a WF_TABLE value's `data` points to.
typedef struct {
    wf_rows rows;                  // a row's planes are those of the parameter, then the policy's
    const wf_parameter *parameter; // NULL in a click table
    wf_table_policy policy;
    bool unseen_are_zeros;
    float *spare_rows;            // one for each partition, to take the gradients of refused ids
    struct wf_click_rows *clicks; // NULL unless it is a click table (ops/click_table.h)
} wf_embedding_table;

static inline int64_t wf_table_dim(wf_port table) {
    return wf_port_type(table)->shape.dims[1];
}

// WF_ID or WF_ID128.
wf_dtype wf_table_key(wf_port table);

// How a table's rows are dealt to that many ranks. `table` may be a user's node or a planned one.
wf_ownership wf_table_ownership(const wf_node *table, size_t ranks);

// This rank's share of the user's node.
wf_row_share wf_table_share(const wf_node *table, const wf_environment *env);

// Whether a step may turn some of an embedding_table's new ids away.
bool wf_table_refuses_ids(wf_port table);

// Whether the end of a period means anything to it.
bool wf_table_has_periods(wf_port table);

// Whether it is a hash table that could share its index (backends/cpu/table_twins.h).
bool wf_table_may_be_twin(wf_port table);

// After a row's weights were set from outside training: see wf_slot_adopt.
void wf_table_adopt(const wf_embedding_table *table, float *row);

// Fails unless `ids` can be looked up in `table`.
wf_error *wf_table_check_key(wf_port table, wf_dtype ids);

// Fails for a click table, whose counts need each bag's row of the batch and must not be scaled.
// `what` is a way of looking up that loses those.
wf_error *wf_table_check_no_counts(wf_port table, const char *what);

// The `health` hook of both kinds of table.
wf_table_health wf_table_health_of(const void *state);

// The `row_floats` hook of an op that points to rows of the table at its input 0.
size_t wf_located_floats(const wf_node *node);

// Makes the run's output 0 the table, whose lookups give `dim` floats.
void wf_table_output(wf_run *run, size_t dim);

// A commit that adds at most `more` rows reserves this way, and calls one of the two after it.
wf_error *wf_table_reserve_upkeep(wf_embedding_table *table, size_t more);
void wf_table_end_step(wf_embedding_table *table, wf_workers *workers);
void wf_table_end_period(wf_embedding_table *table, wf_workers *workers);

#endif
