#include "ops/row_index.h"

#include "backends/cpu/table.h"

// Ids that nobody chose to collide need under a thousand probes in the largest table. The limit
// keeps a damaged index from making each search read all of it.
enum {
    MOST_PROBES = 1 << 16,
    PREFETCH_DISTANCE = 24,
    LINE_SLOTS = WF_CACHE_LINE / sizeof(uint64_t)
};

static const uint64_t fingerprint_mask = ~(uint64_t)UINT32_MAX;

// One id's search. `at` counts on past the last slot.
typedef struct {
    const uint64_t *id;
    uint64_t hash, at;
} search;

static bool is_wide(const wf_row_index *index) {
    return index->ids.row_bytes == sizeof(wf_id128);
}

static inline search search_for(const wf_row_index *index, const uint64_t *id) {
    uint64_t hash = wf_mix64(is_wide(index) ? wf_id128_fold((wf_id128){id[0], id[1]}) : id[0]);
    return (search){id, hash, hash};
}

static inline const uint64_t *slot_of(const wf_row_index *index, const search *s) {
    return wf_tensor_row(&index->slots, s->at & (index->slots.count - 1));
}

static size_t probe_limit(const wf_row_index *index) {
    return WF_MIN(index->slots.count, MOST_PROBES);
}

static size_t row_in(uint64_t slot) {
    return (size_t)(uint32_t)slot - 1;
}

static bool is_candidate(const wf_row_index *index, uint64_t slot, uint64_t hash) {
    return !((slot ^ hash) & fingerprint_mask) & (row_in(slot) < index->ids.count);
}

static bool is_same_id(const wf_row_index *index, const uint64_t *a, const uint64_t *b) {
    return a[0] == b[0] && (!is_wide(index) || a[1] == b[1]);
}

// The id's row. Without one, the search is left at a free slot or its limit.
static size_t finish(const wf_row_index *index, search *s) {
    for (; s->at - s->hash < probe_limit(index); s->at++) {
        uint64_t slot = *slot_of(index, s);
        if (slot == 0)
            break;
        if (is_candidate(index, slot, s->hash) &&
            is_same_id(index, wf_tensor_row(&index->ids, row_in(slot)), s->id))
            return row_in(slot);
    }
    return WF_NO_ROW;
}

// ---- Searching for many ids, in passes that each ask for the memory that the next one reads

static void hash_all(const wf_row_index *shared, const uint64_t *ids, size_t count,
                     uint64_t *hashes) {
    const wf_row_index index = *shared; // The compiler knows that no store changes a copy.
    const void *wanted[WF_INDEX_BATCH];
    size_t words = is_wide(&index) ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        search s = search_for(&index, ids + i * words);
        hashes[i] = s.hash;
        wanted[i] = slot_of(&index, &s);
    }
    wf_prefetch_all(wanted, count);
}

// Sets each search's first candidate. Where a search ends cannot be predicted, so nothing branches
// on it: each round takes one probe for all that go on.
static void probe_all(const wf_row_index *shared, const uint64_t *hashes, size_t count,
                      size_t *rows) {
    const wf_row_index index = *shared;
    uint32_t going[WF_INDEX_BATCH];
    bool goes_on[WF_INDEX_BATCH];
    for (uint32_t i = 0; i < count; i++)
        going[i] = i;
    for (size_t probe = 0; count && probe < probe_limit(&index); probe++) {
        for (size_t j = 0; j < count; j++) {
            uint32_t i = going[j];
            uint64_t slot = *slot_of(&index, &(search){.at = hashes[i] + probe});
            bool found = is_candidate(&index, slot, hashes[i]);
            rows[i] = row_in(slot) | ((size_t)found - 1); // or WF_NO_ROW
            goes_on[j] = (slot != 0) & !found;
        }
        // Apart from the loads, which would wait for each store whose address they decide.
        size_t left = 0;
        for (size_t j = 0; j < count; j++) {
            going[left] = going[j];
            left += goes_on[j];
        }
        count = left;
        // Many of those will run on into the next cache line.
        for (size_t j = 0; probe % LINE_SLOTS == 0 && j < count; j++)
            __builtin_prefetch(
                slot_of(&index, &(search){.at = hashes[going[j]] + probe + LINE_SLOTS}));
    }
}

static void confirm_all(const wf_row_index *shared, const uint64_t *ids, size_t count,
                        size_t *rows) {
    const wf_row_index index = *shared;
    const void *stored[WF_INDEX_BATCH];
    uint32_t places[WF_INDEX_BATCH];
    size_t candidates = 0, words = is_wide(&index) ? 2 : 1;
    for (uint32_t i = 0; i < count; i++) {
        places[candidates] = i;
        candidates += rows[i] != WF_NO_ROW;
    }
    for (size_t j = 0; j < candidates; j++)
        stored[j] = wf_tensor_row(&index.ids, rows[places[j]]);
    wf_prefetch_all(stored, candidates);
    for (size_t j = 0; j < candidates; j++) {
        const uint64_t *id = ids + places[j] * words;
        if (!is_same_id(&index, stored[j], id)) {
            search s = search_for(shared, id);
            rows[places[j]] = finish(shared, &s);
        }
    }
}

void wf_row_index_find(const wf_row_index *index, const uint64_t *ids, size_t count, size_t *rows) {
    uint64_t hashes[WF_INDEX_BATCH];
    size_t words = is_wide(index) ? 2 : 1;
    for (size_t first = 0; first < count; first += WF_INDEX_BATCH) {
        size_t batch = WF_MIN(count - first, WF_INDEX_BATCH);
        hash_all(index, ids + first * words, batch, hashes);
        probe_all(index, hashes, batch, rows + first);
        confirm_all(index, ids + first * words, batch, rows + first);
    }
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
    size_t twin = finish(index, &s);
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
