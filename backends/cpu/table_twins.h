// Hash tables that share an index.
//
// Tables that are always trained with the same ids, as a factorization machine's two are, give each
// id the same row number. One of them, the leader, then enters the ids for all, and one search
// serves all. A follower has the leader's first rows, if not all of them, and takes an index of its
// own as soon as it gets a row in any other way. None of this shows in a result or a saved model.
//
// Neither table may ever remove rows, or have 128-bit ids.
#ifndef WF_BACKENDS_CPU_TABLE_TWINS_H
#define WF_BACKENDS_CPU_TABLE_TWINS_H

#include "backends/cpu/table.h"

// Whether the places that one finds are right for the other.
static inline bool wf_tables_are_twins(const wf_table *a, const wf_table *b) {
    return a->index == b->index;
}

// For a step that will give both tables the same new ids. Returns whether `table` now follows
// `leader`, and so needs only wf_table_reserve_rows. Nothing may use either meanwhile.
bool wf_table_follow(wf_table *table, const wf_table *leader);

wf_error *wf_table_stop_following(wf_table *table, wf_workers *workers);

#endif
