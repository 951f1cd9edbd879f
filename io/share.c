#include "io/share.h"

#include "base/hash.h"
#include "io/slice.h"

enum { MOST_MIXED = 8 };

// A piece that is being read, and is one record ahead so that its end is known at once.
typedef struct {
    uint64_t records, checksum; // of what has been taken in this epoch
    bool finished;
    wf_supply *supply; // NULL while closed
    wf_supply *cache;  // outlasts that
    wf_puller puller;
    const wf_record *next; // NULL at the end
    const char *bytes;
} piece;

struct wf_share {
    wf_pieces spans;
    wf_dataset_options options; // with this rank's batch size
    wf_deal deal;
    piece *pieces;
    size_t most_mixed, shuffle_size;

    int64_t epoch;
    bool in_pass, resumes;
    size_t *hand; // this rank's pieces in this epoch
    size_t hand_size, admitted;
    size_t mixed[MOST_MIXED]; // the first of those that have rows left
    size_t mixed_count;
    uint64_t taken; // rows, in this epoch
    bool pass_gave_batch;
    size_t barren_passes; // in a row
};

// ---- One piece

static void close_piece(piece *p) {
    if (p->supply && p->supply->inner == p->cache)
        p->supply->inner = NULL;
    if (p->supply != p->cache)
        wf_supply_close(p->supply);
    wf_puller_free(&p->puller);
    p->supply = NULL;
}

static wf_error *make_supply(const wf_share *share, size_t index) {
    piece *p = &share->pieces[index];
    p->supply = p->cache;
    if (!p->supply)
        WF_TRY(wf_supply_files(share->spans.set, &share->spans.items[index], &p->supply));
    if (share->options.cache && !p->cache) {
        WF_TRY(wf_supply_store(&p->supply, &(wf_store_options){.keeps_parsed = true}));
        p->cache = p->supply;
    }
    uint64_t key = wf_random(~share->options.shuffle_key, index);
    return share->shuffle_size ? wf_supply_shuffle(&p->supply, share->shuffle_size, key) : NULL;
}

static wf_error *advance(piece *p, wf_text *notices) {
    p->checksum = wf_mix64(p->checksum ^ wf_hash_bytes(p->bytes, p->next->size, 0));
    p->records++;
    return wf_pull(&p->puller, p->supply, notices, &p->next, &p->bytes);
}

// Reads what has been taken again, which proves it the same.
static wf_error *open_piece(const wf_share *share, size_t index, wf_text *notices) {
    piece *p = &share->pieces[index];
    uint64_t records = p->records;
    uint64_t checksum = p->checksum;
    WF_TRY(make_supply(share, index));
    wf_puller_begin(&p->puller, p->supply, share->epoch);
    WF_TRY(wf_pull(&p->puller, p->supply, notices, &p->next, &p->bytes));
    if (p->cache) { // It has every record now, and its reader's memory can go.
        wf_supply_close(p->cache->inner);
        p->cache->inner = NULL;
    }
    for (p->records = p->checksum = 0; p->next && p->records < records;)
        WF_TRY(advance(p, notices));
    if (p->records != records || p->checksum != checksum)
        return wf_cannot_resume("the rows read so far, or their order, differ");
    p->finished = !p->next;
    if (p->finished)
        close_piece(p);
    return NULL;
}

// ---- Passes

static wf_error *admit_pieces(wf_share *share, wf_text *notices) {
    while (share->mixed_count < share->most_mixed && share->admitted < share->hand_size) {
        size_t index = share->hand[share->admitted++];
        const piece *p = &share->pieces[index];
        if (!p->finished && !p->supply)
            WF_TRY(open_piece(share, index, notices));
        if (!p->finished)
            share->mixed[share->mixed_count++] = index;
    }
    return NULL;
}

// Changed data must be refused before the first step. Pieces whose turn comes later are closed
// again, since many ranks may have left one half read.
static wf_error *replay(wf_share *share, wf_text *notices) {
    for (size_t i = 0; i < share->hand_size; i++)
        share->taken += share->pieces[share->hand[i]].records;
    WF_TRY(admit_pieces(share, notices));
    for (size_t i = share->admitted; i < share->hand_size; i++) {
        piece *p = &share->pieces[share->hand[i]];
        if (p->records)
            WF_TRY(open_piece(share, share->hand[i], notices));
        if (!share->spans.set->pipe)
            close_piece(p);
    }
    return NULL;
}

static wf_error *begin_pass(wf_share *share, wf_text *notices) {
    share->deal.key = wf_random(share->options.shuffle_key, (uint64_t)share->epoch);
    WF_TRY(wf_pieces_deal(&share->spans, &share->deal, share->hand, &share->hand_size));
    share->in_pass = true;
    share->admitted = share->taken = 0;
    share->pass_gave_batch = share->resumes;
    share->resumes = false;
    return share->pass_gave_batch ? replay(share, notices) : NULL;
}

// A rank whose pieces give no batch must end even if passes do not. Where it is dealt others in
// each pass, it tries until one that would give a batch cannot have eluded it by chance.
static void end_pass(wf_share *share) {
    enum { TRIES_PER_RANK = 64 };
    size_t patience = share->deal.random_owners ? TRIES_PER_RANK * share->deal.ranks : 1;
    share->barren_passes = share->pass_gave_batch ? 0 : share->barren_passes + 1;
    bool gives_up = share->hand_size == 0 || share->barren_passes >= patience;
    share->epoch = gives_up ? WF_FOREVER : share->epoch + 1;
    share->in_pass = false;
    for (size_t i = 0; i < share->spans.count; i++) {
        piece *p = &share->pieces[i];
        p->records = p->checksum = 0;
        p->finished = false;
    }
}

// The piece of each row follows from the marks alone, so that resuming repeats the choices.
static wf_error *take_row(wf_share *share, wf_record_list *batch, wf_text *notices) {
    size_t slot = 0;
    if (share->mixed_count > 1)
        slot = wf_random(wf_random(share->deal.key, ~share->deal.rank), share->taken) %
               share->mixed_count;
    piece *p = &share->pieces[share->mixed[slot]];
    WF_TRY(wf_record_list_copy(batch, *p->next, p->bytes));
    WF_TRY(advance(p, notices));
    share->taken++;
    if (p->next)
        return NULL;
    p->finished = true;
    close_piece(p);
    share->mixed_count--;
    memmove(&share->mixed[slot], &share->mixed[slot + 1],
            (share->mixed_count - slot) * sizeof *share->mixed);
    return NULL;
}

static wf_error *take_rows(wf_share *share, wf_record_list *batch, wf_text *notices) {
    while (batch->count < share->options.batch_size) {
        WF_TRY(admit_pieces(share, notices));
        if (share->mixed_count == 0)
            break;
        WF_TRY(take_row(share, batch, notices));
    }
    return NULL;
}

static void drop_remainder(const wf_share *share, wf_record_list *batch, wf_text *notices) {
    if (batch->count > 0 && !share->pass_gave_batch && share->epoch == 0)
        wf_text_format(notices,
                       "\"drop_remainder\" drops every row of rank %zu: its share of a batch is "
                       "%zu, and it has only %zu\n",
                       share->deal.rank, share->options.batch_size, batch->count);
    batch->count = batch->text_size = 0;
}

wf_error *wf_share_next(wf_share *share, wf_record_list *batch, int64_t *epoch, wf_text *notices) {
    if (share->resumes)
        WF_TRY(begin_pass(share, notices));
    while (share->epoch < share->options.epochs) {
        if (!share->in_pass)
            WF_TRY(begin_pass(share, notices));
        WF_TRY(take_rows(share, batch, notices));
        if (batch->count < share->options.batch_size && share->options.drop_remainder)
            drop_remainder(share, batch, notices);
        if (batch->count > 0)
            break;
        end_pass(share);
    }
    share->pass_gave_batch = true;
    *epoch = share->epoch;
    return NULL;
}

// ---- Opening and closing

// The pieces that a rank mixes share the shuffle's buffer. Pipes are read one at a time, since one
// writer may fill them in turn.
static void plan_shuffle(wf_share *share) {
    bool shuffles = share->options.shuffle > 1;
    share->most_mixed = shuffles && !share->spans.set->pipe ? MOST_MIXED : 1;
    share->deal.random_order = shuffles && !share->spans.set->pipe;
    share->deal.random_owners = share->deal.random_order && !share->options.cache;
    size_t parts = WF_MAX(WF_MIN(share->most_mixed, share->spans.count), 1);
    if (shuffles)
        share->shuffle_size = WF_MAX(wf_divide_up((uint64_t)share->options.shuffle, parts), 2);
}

wf_error *wf_share_open(const wf_pieces *pieces, const wf_dataset_options *options, size_t rank,
                        size_t ranks, wf_share **share) {
    size_t rows = wf_share_before(options->batch_size, rank + 1, ranks) -
                  wf_share_before(options->batch_size, rank, ranks);
    WF_TRY(WF_NEW(share, 1));
    wf_share *made = *share;
    *made = (wf_share){*pieces, *options, .deal = {.rank = rank, .ranks = ranks}};
    made->options.batch_size = WF_MAX(rows, 1);
    plan_shuffle(made);
    wf_error *error = WF_NEW(&made->pieces, pieces->count);
    error = error ? error : WF_NEW(&made->hand, pieces->count);
    if (error) {
        wf_share_close(made);
        *share = NULL;
    }
    return error;
}

void wf_share_close(wf_share *share) {
    if (!share)
        return;
    for (size_t i = 0; share->pieces && i < share->spans.count; i++) {
        close_piece(&share->pieces[i]);
        wf_supply_close(share->pieces[i].cache);
    }
    wf_free(share->pieces);
    wf_free(share->hand);
    wf_free(share);
}

// ---- Positions

wf_error *wf_share_seek(wf_share *share, const wf_source_position *position) {
    const wf_piece_mark *marks = position->marks.items.data;
    bool fits = position->whole.fingerprint == share->spans.fingerprint;
    for (size_t i = 0; i < position->marks.count; i++)
        fits &= marks[i].piece < share->spans.count && marks[i].epoch < WF_FOREVER;
    if (!fits)
        return wf_cannot_resume("the number or sizes of the files differ, or how they are divided");
    for (size_t i = 0; i < position->marks.count; i++) {
        share->pieces[marks[i].piece].records = marks[i].records;
        share->pieces[marks[i].piece].checksum = marks[i].checksum;
        share->epoch = (int64_t)marks[i].epoch;
        share->resumes = true;
    }
    return NULL;
}

wf_error *wf_share_tell(const wf_share *share, wf_piece_marks *marks) {
    WF_TRY(wf_buffer_reserve(&marks->items, share->hand_size, sizeof(wf_piece_mark)));
    marks->is_divided = true;
    marks->count = 0;
    for (size_t i = 0; i < share->hand_size; i++) {
        const piece *p = &share->pieces[share->hand[i]];
        if (p->records)
            ((wf_piece_mark *)marks->items.data)[marks->count++] =
                (wf_piece_mark){share->hand[i], (uint64_t)share->epoch, p->records, p->checksum};
    }
    return NULL;
}

double wf_share_progress(const wf_share *share) {
    if (share->spans.set->pipe || share->options.epochs == WF_FOREVER)
        return -1;
    double done = 0;
    double all = 0;
    for (size_t i = 0; i < share->hand_size; i++) {
        const piece *p = &share->pieces[share->hand[i]];
        double bytes = (double)share->spans.items[share->hand[i]].bytes;
        done += bytes * (p->supply ? p->supply->progress(p->supply) : p->finished);
        all += bytes;
    }
    double pass = all > 0 ? done / all : 0;
    return WF_MIN(((double)share->epoch + pass) / (double)share->options.epochs, 1);
}
