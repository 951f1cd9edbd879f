// The memory of a hash table's index, and its growth. Only the table's own files use this.
#ifndef WF_BACKENDS_CPU_TABLE_INDEX_H
#define WF_BACKENDS_CPU_TABLE_INDEX_H

#include "backends/cpu/table.h"

// Sets table->index to an empty one, which is to be released even after a failure.
wf_error *wf_index_create(wf_table *table);
// Frees it, unless another table uses it too.
void wf_index_release(wf_table *table);

// Makes room for more[p] new ids in each partition p.
wf_error *wf_index_reserve(wf_table *table, const int32_t more[WF_PARTITIONS], wf_workers *workers);

#endif
