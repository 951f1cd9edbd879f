#include "ops/row_index.h"

#include "backends/cpu/table.h"

// Ids that nobody chose to collide need under a thousand probes in the largest table. The limit
// keeps a damaged index from making each search read all of it.
enum { MOST_PROBES = 1 << 16, PREFETCH_DISTANCE = 24 };

static const uint64_t fingerprint_mask = ~(uint64_t)UINT32_MAX;

// One id's search. `at` counts on past the last slot.
typedef struct {
    const uint64_t *id;
    uint64_t hash, at;
} search;

static bool is_wide(const wf_row_index *index) {
    return index->ids.row_bytes == sizeof(wf_id128);
}

static search search_for(const wf_row_index *index, const uint64_t *id) {
    uint64_t hash = wf_mix64(is_wide(index) ? wf_id128_fold((wf_id128){id[0], id[1]}) : id[0]);
    return (search){id, hash, hash};
}

static const uint64_t *slot_of(const wf_row_index *index, const search *s) {
    return wf_tensor_row(&index->slots, s->at & (index->slots.count - 1));
}

// The next row with the id's fingerprint. Without one, the search is at a free slot or its limit.
static inline size_t next_candidate(const wf_row_index *index, search *s) {
    for (size_t limit = WF_MIN(index->slots.count, MOST_PROBES); s->at - s->hash < limit;) {
        uint64_t slot = *slot_of(index, s);
        size_t row = (size_t)(uint32_t)slot - 1;
        if (slot == 0)
            break;
        s->at++;
        if (!((slot ^ s->hash) & fingerprint_mask) && row < index->ids.count)
            return row;
    }
    return WF_NO_ROW;
}

// The id's row, from the candidate `row` on.
static inline size_t confirm(const wf_row_index *index, search *s, size_t row) {
    for (; row != WF_NO_ROW; row = next_candidate(index, s)) {
        const uint64_t *id = wf_tensor_row(&index->ids, row);
        if (id[0] == s->id[0] && (!is_wide(index) || id[1] == s->id[1]))
            break;
    }
    return row;
}

// Each pass asks for the memory that the next one reads, so that the cache misses overlap.
void wf_row_index_find(const wf_row_index *index, const uint64_t *ids, size_t count,
                       const wf_tensor_rows *values, size_t *rows) {
    search searches[WF_INDEX_BATCH];
    size_t words = is_wide(index) ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        searches[i] = search_for(index, ids + i * words);
        __builtin_prefetch(slot_of(index, &searches[i]));
    }
    for (size_t i = 0; i < count; i++) {
        rows[i] = next_candidate(index, &searches[i]);
        if (rows[i] == WF_NO_ROW)
            continue;
        __builtin_prefetch(wf_tensor_row(&index->ids, rows[i]));
        __builtin_prefetch(wf_tensor_row(values, rows[i]));
    }
    for (size_t i = 0; i < count; i++)
        rows[i] = confirm(index, &searches[i], rows[i]);
}

// ---- Building

// At most three quarters are in use.
size_t wf_row_index_slot_count(size_t rows) {
    size_t count = 4;
    while (count / 4 * 3 < rows)
        count *= 2;
    return count;
}

static wf_error *enter(const wf_row_index *index, uint64_t *slots, size_t row) {
    search s = search_for(index, wf_tensor_row(&index->ids, row));
    size_t twin = confirm(index, &s, next_candidate(index, &s));
    if (twin != WF_NO_ROW)
        return wf_fail(WF_BAD_MODEL, "rows %zu and %zu have the same id", twin, row);
    if (s.at - s.hash == MOST_PROBES)
        return wf_fail(WF_BAD_MODEL, "more than %d of the ids hash to one place", MOST_PROBES);
    slots[s.at & (index->slots.count - 1)] = (s.hash & fingerprint_mask) | (row + 1);
    return NULL;
}

wf_error *wf_row_index_build(wf_row_index *index) {
    size_t rows = index->ids.count;
    size_t count = wf_row_index_slot_count(rows);
    uint64_t *slots = NULL;
    if (rows > UINT32_MAX)
        return wf_fail(WF_BAD_MODEL, "a hash table holds at most 2^32 - 1 rows");
    WF_TRY(wf_pages_alloc(&slots, count, sizeof *slots));
    index->slots =
        (wf_tensor_rows){.count = count, .row_bytes = sizeof *slots, .base = (const char *)slots};
    for (size_t row = 0; row < rows; row++) {
        size_t later = WF_MIN(row + PREFETCH_DISTANCE, rows - 1);
        search ahead = search_for(index, wf_tensor_row(&index->ids, later));
        __builtin_prefetch(slot_of(index, &ahead));
        WF_TRY(enter(index, slots, row));
    }
    return NULL;
}

void wf_row_index_free(const wf_row_index *index) {
    wf_pages_free((void *)index->slots.base, index->slots.count * sizeof(uint64_t));
}
