#include "io/pieces.h"

#include <stdlib.h>

#include "base/hash.h"
#include "io/byte_range.h"
#include "io/slice.h"

// Of ranges, and of bundles. Every batch carries a mark for each of its rank's pieces.
enum { USUAL_MOST_PIECES = 1024 };

// ---- Cutting

static void add_piece(wf_pieces *pieces, wf_file_span span) {
    pieces->items[pieces->count++] = span;
    pieces->fingerprint = wf_random(pieces->fingerprint, span.first);
}

static wf_error *add_ranges(wf_pieces *pieces, size_t file, size_t count) {
    size_t size = (size_t)pieces->set->files[file].size;
    wf_byte_range *ranges = NULL;
    WF_TRY(WF_ARENA_NEW(&pieces->set->arena, &ranges, count));
    for (size_t i = 0; i < count; i++) {
        int64_t end = (int64_t)wf_share_before(size, i + 1, count);
        ranges[i].begin = (int64_t)wf_share_before(size, i, count);
        ranges[i].end = i + 1 < count ? end : INT64_MAX;
        ranges[i].lines_before = i ? -1 : 0;
        add_piece(pieces, (wf_file_span){file, 1, &ranges[i], end - ranges[i].begin});
    }
    return NULL;
}

static void add_whole_file(wf_pieces *pieces, size_t file) {
    size_t most_bundled = wf_divide_up(pieces->set->count, USUAL_MOST_PIECES);
    int64_t size = pieces->set->files[file].size;
    wf_file_span *last = &pieces->items[WF_MAX(pieces->count, 1) - 1];
    if (pieces->count > 0 && !last->range && last->count < most_bundled) {
        last->count++;
        last->bytes += size;
    } else {
        add_piece(pieces, (wf_file_span){file, 1, NULL, size});
    }
}

static size_t range_count(const wf_data_file *file, uint64_t range_bytes) {
    return range_bytes ? WF_MAX(wf_divide_up((uint64_t)file->size, range_bytes), 1) : 1;
}

wf_error *wf_pieces_cut(wf_file_set *set, int64_t range_bytes, wf_pieces *pieces) {
    uint64_t least_bytes = wf_divide_up((uint64_t)set->bytes, USUAL_MOST_PIECES);
    uint64_t bytes = range_bytes ? WF_MAX((uint64_t)range_bytes, least_bytes) : 0;
    size_t most = 0;
    for (size_t i = 0; i < set->count; i++)
        most += range_count(&set->files[i], bytes);
    *pieces = (wf_pieces){.set = set, .fingerprint = set->fingerprint};
    WF_TRY(WF_ARENA_NEW(&set->arena, &pieces->items, most));
    for (size_t i = 0; i < set->count; i++) {
        size_t count = range_count(&set->files[i], bytes);
        bool cuts = false;
        if (count > 1)
            WF_TRY(wf_file_set_can_cut(set, i, &cuts));
        if (cuts)
            WF_TRY(add_ranges(pieces, i, count));
        else
            add_whole_file(pieces, i);
    }
    return NULL;
}

// ---- Dealing

typedef struct {
    size_t piece;
    uint64_t priority;
} card;

static int by_priority(const void *first, const void *second) {
    const card *a = first;
    const card *b = second;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return (a->piece > b->piece) - (a->piece < b->piece);
}

static bool has_standard_input(const wf_pieces *pieces, size_t piece) {
    const wf_file_span *span = &pieces->items[piece];
    for (size_t i = 0; pieces->set->pipe && i < span->count; i++)
        if (strcmp(pieces->set->files[span->first + i].path, "-") == 0)
            return true;
    return false;
}

// Large pieces go first, so that small ones can even out the loads.
static uint64_t priority_of(const wf_pieces *pieces, const wf_deal *deal, size_t piece) {
    enum { RANDOM_BITS = 16 };
    uint64_t weight = (uint64_t)pieces->items[piece].bytes + 1;
    if (has_standard_input(pieces, piece))
        return UINT64_MAX;
    return deal->random_owners ? weight * (wf_random(deal->key, piece) >> (64 - RANDOM_BITS))
                               : weight;
}

// Gives each card to the rank that has the fewest bytes. Keeps this rank's, and returns how many.
static size_t take_turns(const wf_pieces *pieces, const wf_deal *deal, card *cards,
                         uint64_t *loads) {
    size_t players = WF_MIN(deal->ranks, pieces->count);
    size_t first = deal->random_owners ? wf_mix64(deal->key) % players : 0;
    size_t kept = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        size_t owner = first;
        for (size_t rank = 0; rank < players; rank++)
            owner = loads[rank] < loads[owner] ? rank : owner;
        owner = has_standard_input(pieces, cards[i].piece) ? 0 : owner;
        loads[owner] += (uint64_t)pieces->items[cards[i].piece].bytes + 1;
        if (owner == deal->rank)
            cards[kept++] = cards[i];
    }
    return kept;
}

static size_t deal_cards(const wf_pieces *pieces, const wf_deal *deal, card *cards, uint64_t *loads,
                         size_t *hand) {
    for (size_t i = 0; i < pieces->count; i++)
        cards[i] = (card){i, priority_of(pieces, deal, i)};
    qsort(cards, pieces->count, sizeof *cards, by_priority);
    size_t count = take_turns(pieces, deal, cards, loads);
    for (size_t i = 0; i < count; i++)
        cards[i].priority = deal->random_order ? wf_random(~deal->key, cards[i].piece) : 0;
    qsort(cards, count, sizeof *cards, by_priority);
    for (size_t i = 0; i < count; i++)
        hand[i] = cards[i].piece;
    return count;
}

wf_error *wf_pieces_deal(const wf_pieces *pieces, const wf_deal *deal, size_t *hand,
                         size_t *count) {
    card *cards = NULL;
    uint64_t *loads = NULL;
    wf_error *error = WF_NEW(&cards, pieces->count);
    error = error ? error : WF_NEW(&loads, deal->ranks);
    *count = error || pieces->count == 0 ? 0 : deal_cards(pieces, deal, cards, loads, hand);
    wf_free(cards);
    wf_free(loads);
    return error;
}
