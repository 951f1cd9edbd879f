// The share of a table's rows that one rank holds, and finding those among a saved table's.
#ifndef WF_OPS_ROW_SHARE_H
#define WF_OPS_ROW_SHARE_H

#include "base/owners.h"
#include "io/tensor_rows.h"

typedef struct {
    wf_ownership owners;
    size_t rank;
    size_t first, step, count; // of an array, whose row n is then that of the id first + n * step
} wf_row_share;

wf_row_share wf_row_share_of(wf_ownership owners, size_t rank);

static inline bool wf_row_share_is_all(const wf_row_share *share) {
    return share->owners.ranks <= 1;
}

// Where an array's id comes among the share's rows: at `count` or beyond, if it is not one of them.
static inline size_t wf_row_share_number(const wf_row_share *share, uint64_t id) {
    uint64_t offset = id - share->first;
    if (share->step == 1)
        return offset;
    return id >= share->first && offset % share->step == 0 ? offset / share->step : SIZE_MAX;
}

// Where an id lies if `rows` ids are dealt in turn to `runs` runs, which lie end to end.
static inline size_t wf_interleaved_place(size_t id, size_t rows, size_t runs) {
    return wf_first_owned(&(wf_ownership){.ranks = runs, .rows = rows}, id % runs) + id / runs;
}

// The numbers of some saved rows. A zeroed struct stands for all of them, in order.
typedef struct {
    uint64_t *numbers; // for wf_free
    size_t count;
} wf_row_picks;

static inline void wf_row_picks_apply(const wf_row_picks *picks, wf_tensor_rows *rows) {
    rows->picks = picks->numbers;
    rows->count = picks->numbers ? picks->count : rows->count;
}

// Picks the share's rows from a hash table that was saved with these ids.
wf_error *wf_row_share_pick_ids(const wf_row_share *share, const wf_tensor_rows *ids,
                                wf_row_picks *picks);
// The same, by id, for an array that was saved as that many interleaved runs.
wf_error *wf_row_share_pick_array(const wf_row_share *share, size_t runs, wf_row_picks *picks);

#endif
