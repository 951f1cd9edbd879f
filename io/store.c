// Records kept in memory.
#include <string.h>

#include "base/hash.h"
#include "io/parsed_rows.h"
#include "io/supply.h"

typedef struct {
    wf_record record;
    const char *bytes;
    wf_parsed_slot parsed;
} stored_record;

typedef struct {
    wf_supply supply;
    wf_store_options options;
    wf_arena text;
    stored_record *records;
    size_t count, capacity;
    size_t *order; // of this pass; NULL until the records are loaded
    int64_t pass;
    size_t next;
    bool ordered;
} store;

static void begin_store(wf_supply *supply, int64_t pass) {
    store *s = (store *)supply;
    s->pass = pass;
    s->next = 0;
    s->ordered = false;
}

static wf_error *keep(store *s, const wf_record *record, const char *bytes) {
    char *copy = NULL;
    WF_TRY(WF_GROW(&s->records, &s->capacity, s->count + 1));
    WF_TRY(WF_ARENA_NEW(&s->text, &copy, record->size));
    memcpy(copy, bytes, record->size);
    s->records[s->count++] = (stored_record){.record = *record, .bytes = copy};
    return NULL;
}

static wf_error *load(store *s, wf_puller *puller, wf_text *notices) {
    wf_puller_begin(puller, s->supply.inner, 0);
    for (;;) {
        const wf_record *record = NULL;
        const char *bytes = NULL;
        WF_TRY(wf_pull(puller, s->supply.inner, notices, &record, &bytes));
        if (!record)
            return WF_NEW(&s->order, s->count);
        WF_TRY(keep(s, record, bytes));
    }
}

// Fisher-Yates, inside out, so that a pass's order owes nothing to the one before.
static void put_in_order(store *s) {
    uint64_t key = wf_random(s->options.key, (uint64_t)s->pass);
    for (size_t i = 0; i < s->count; i++) {
        size_t j = s->options.shuffles ? wf_random(key, i) % (i + 1) : i;
        s->order[i] = s->order[j];
        s->order[j] = i;
    }
    s->ordered = true;
}

// Shuffled records lie all over memory, and are found in two steps.
static void prefetch_ahead(const store *s) {
    enum { NEAR = 8, FAR = 16 };
    if (s->next + FAR >= s->count)
        return;
    __builtin_prefetch(&s->records[s->order[s->next + FAR]]);
    __builtin_prefetch(s->records[s->order[s->next + NEAR]].bytes);
}

static wf_error *fill_store(wf_supply *supply, wf_record_list *list, size_t count,
                            wf_text *notices) {
    store *s = (store *)supply;
    if (!s->order) {
        wf_puller puller = {0};
        wf_error *error = load(s, &puller, notices);
        wf_puller_free(&puller);
        if (!s->order)
            return error;
    }
    if (!s->ordered)
        put_in_order(s);
    for (; list->count < count && s->next < s->count; s->next++) {
        prefetch_ahead(s);
        stored_record *stored = &s->records[s->order[s->next]];
        wf_record record = stored->record;
        record.parsed = s->options.keeps_parsed ? &stored->parsed : NULL;
        WF_TRY(wf_record_list_copy(list, record, stored->bytes));
    }
    return NULL;
}

static double store_progress(const wf_supply *supply) {
    const store *s = (const store *)supply;
    return s->count ? (double)s->next / (double)s->count : 0;
}

static void release_store(wf_supply *supply) {
    store *s = (store *)supply;
    for (size_t i = 0; i < s->count; i++)
        wf_parsed_slot_free(&s->records[i].parsed);
    wf_free(s->records);
    wf_free(s->order);
    wf_arena_free(&s->text);
}

wf_error *wf_supply_store(wf_supply **supply, const wf_store_options *options) {
    store *made = NULL;
    WF_TRY(WF_NEW(&made, 1));
    *made = (store){{begin_store, fill_store, store_progress, release_store, .inner = *supply},
                    .options = *options};
    *supply = &made->supply;
    return NULL;
}
