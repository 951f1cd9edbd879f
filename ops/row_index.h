// The index of a hash table that is read in place: open addressing with linear probing.
//
// A slot is 0, or the high half of an id's hash above its row's number plus 1. The search for an id
// starts at the slot that the low bits of the hash name. Exports hold these slots as they are.
#ifndef WF_OPS_ROW_INDEX_H
#define WF_OPS_ROW_INDEX_H

#include "io/tensor_rows.h"

// `ids` has one or two words a row. The slots may hold anything, and are a power of two in number.
typedef struct {
    wf_tensor_rows ids, slots;
} wf_row_index;

#define WF_NO_ROW SIZE_MAX

size_t wf_row_index_slot_count(size_t rows);

// Gives index->slots, for index->ids, in memory that wf_row_index_free frees even after a failure.
// Rows are entered in order, so adding some changes only their own slots, until the index doubles.
wf_error *wf_row_index_build(wf_row_index *index);
void wf_row_index_free(const wf_row_index *index);

enum { WF_INDEX_BATCH = 512 }; // how many ids' cache misses are asked for at once

// A prefetch that misses the TLB holds up the instructions after it, so page walks overlap only in
// a loop that does nothing else.
static inline void wf_prefetch_all(const void *const *addresses, size_t count) {
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(addresses[i]);
}

// Sets rows[i] to the row of the `i`th id, or to WF_NO_ROW.
void wf_row_index_find(const wf_row_index *index, const uint64_t *ids, size_t count, size_t *rows);

#endif
