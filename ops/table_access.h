// Reading and writing a table's rows from outside a run.
//
// `table` is the session's state of a node whose output is a WF_TABLE. `ids` is a dense vector of
// id, integers or id128. In a group they concern this rank's rows, and other ranks' ids have none.
#ifndef WF_OPS_TABLE_ACCESS_H
#define WF_OPS_TABLE_ACCESS_H

#include "base/value.h"
#include "runtime/ranks/group.h"

typedef struct {
    size_t rows, dim;
    size_t bytes;      // in memory, with the optimizers' state and the index
    size_t fixed_rows; // of an array, over all ranks; 0 for a hash table
    wf_dtype key;
    wf_dtype precision; // of its rows where they lie, or of a click table's vectors
} wf_table_facts;

wf_table_facts wf_table_describe(const void *table);

// In the order in which the rows are saved.
wf_error *wf_table_all_ids(const void *table, wf_value *ids, wf_storage *storage);

// Fills rows [ids, dim], with zeros where found[i] is false.
wf_error *wf_table_read(const void *table, const wf_value *ids, float *rows, bool *found);

// Sets the rows of distinct ids, creating absent ones with fresh optimizer state: all of them, or
// none, as when they would take the table past its cap. Other ranks' ids are passed over.
// Call it through wf_session_change, and in a group within a task.
wf_error *wf_table_write(void *table, wf_group *group, const wf_value *ids, const float *rows);

#endif
