#include "ops/row_share.h"

#include "backends/cpu/table.h"

wf_row_share wf_row_share_of(wf_ownership owners, size_t rank) {
    size_t first = wf_first_owned(&owners, rank);
    size_t count = wf_first_owned(&owners, rank + 1) - first;
    return owners.rule == WF_OWNED_BY_MOD ? (wf_row_share){owners, rank, rank, owners.ranks, count}
                                          : (wf_row_share){owners, rank, first, 1, count};
}

static bool is_own(const wf_row_share *share, const wf_tensor_rows *ids, size_t row) {
    const uint64_t *id = wf_tensor_row(ids, row);
    bool is_wide = ids->row_bytes == sizeof(wf_id128);
    return wf_owner_of(&share->owners, is_wide ? wf_id128_fold((wf_id128){id[0], id[1]}) : id[0]) ==
           share->rank;
}

wf_error *wf_row_share_pick_ids(const wf_row_share *share, const wf_tensor_rows *ids,
                                wf_row_picks *picks) {
    if (wf_row_share_is_all(share))
        return NULL;
    size_t begin = 0, end = ids->count, capacity = 0;
    if (ids->part_count == share->owners.ranks) { // The other parts need not be read.
        begin = ids->parts[share->rank].first;
        end = share->rank + 1 < ids->part_count ? ids->parts[share->rank + 1].first : end;
    }
    WF_TRY(WF_GROW(&picks->numbers, &capacity, 1));
    for (size_t row = begin; row < end; row++) {
        if (!is_own(share, ids, row))
            continue;
        WF_TRY(WF_GROW(&picks->numbers, &capacity, picks->count + 1));
        picks->numbers[picks->count++] = row;
    }
    return NULL;
}

wf_error *wf_row_share_pick_array(const wf_row_share *share, size_t runs, wf_row_picks *picks) {
    if (wf_row_share_is_all(share) && runs == 1)
        return NULL;
    WF_TRY(WF_NEW(&picks->numbers, share->count + 1));
    picks->count = share->count;
    for (size_t n = 0; n < share->count; n++)
        picks->numbers[n] =
            wf_interleaved_place(share->first + n * share->step, share->owners.rows, runs);
    return NULL;
}
