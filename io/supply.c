// What supplies share, and the two simplest: numbers and shards.
#include "io/supply.h"

void wf_supply_close(wf_supply *supply) {
    while (supply) {
        wf_supply *inner = supply->inner;
        if (supply->release)
            supply->release(supply);
        wf_free(supply);
        supply = inner;
    }
}

void wf_puller_begin(wf_puller *puller, wf_supply *from, int64_t pass) {
    *puller = (wf_puller){.text = puller->text, .items = puller->items};
    from->begin(from, pass);
}

wf_error *wf_pull(wf_puller *puller, wf_supply *from, wf_text *notices, const wf_record **record,
                  const char **bytes) {
    enum { CHUNK = 256 };
    if (puller->next == puller->count && !puller->ended) {
        wf_record_list list = {.text = &puller->text, .items = &puller->items};
        WF_TRY(from->fill(from, &list, CHUNK, notices));
        puller->next = 0;
        puller->count = list.count;
        puller->ended = list.count < CHUNK;
    }
    *record = puller->next < puller->count ? (const wf_record *)puller->items.data + puller->next++
                                           : NULL;
    *bytes = *record ? (const char *)puller->text.data + (*record)->offset : NULL;
    return NULL;
}

void wf_puller_free(wf_puller *puller) {
    wf_buffer_free(&puller->text);
    wf_buffer_free(&puller->items);
}

// ---- Numbers

typedef struct {
    wf_supply supply;
    uint64_t next, count;
} numbers;

static void begin_numbers(wf_supply *supply, int64_t pass) {
    (void)pass;
    ((numbers *)supply)->next = 0;
}

static wf_error *fill_numbers(wf_supply *supply, wf_record_list *list, size_t count,
                              wf_text *notices) {
    (void)notices;
    numbers *n = (numbers *)supply;
    for (; list->count < count && n->next < n->count; n->next++)
        WF_TRY(wf_record_list_copy(list, (wf_record){.size = sizeof n->next}, &n->next));
    return NULL;
}

static double numbers_progress(const wf_supply *supply) {
    const numbers *n = (const numbers *)supply;
    return n->count ? (double)n->next / (double)n->count : 1;
}

wf_error *wf_supply_numbers(uint64_t count, wf_supply **supply) {
    numbers *made = NULL;
    WF_TRY(WF_NEW(&made, 1));
    *made =
        (numbers){{begin_numbers, fill_numbers, numbers_progress, .fingerprint = count}, 0, count};
    *supply = &made->supply;
    return NULL;
}

// ---- Shards

typedef struct {
    wf_supply supply;
    wf_puller puller;
    uint64_t index, count;
    uint64_t to_skip;
} shard;

static void begin_shard(wf_supply *supply, int64_t pass) {
    shard *s = (shard *)supply;
    s->to_skip = s->index;
    wf_puller_begin(&s->puller, supply->inner, pass);
}

static wf_error *fill_shard(wf_supply *supply, wf_record_list *list, size_t count,
                            wf_text *notices) {
    shard *s = (shard *)supply;
    while (list->count < count) {
        const wf_record *record = NULL;
        const char *bytes = NULL;
        WF_TRY(wf_pull(&s->puller, supply->inner, notices, &record, &bytes));
        if (!record)
            break;
        if (s->to_skip == 0)
            WF_TRY(wf_record_list_copy(list, *record, bytes));
        s->to_skip = (s->to_skip ? s->to_skip : s->count) - 1;
    }
    return NULL;
}

static double shard_progress(const wf_supply *supply) {
    return supply->inner->progress(supply->inner);
}

static void release_shard(wf_supply *supply) {
    wf_puller_free(&((shard *)supply)->puller);
}

wf_error *wf_supply_shard(wf_supply **supply, uint64_t index, uint64_t count) {
    shard *made = NULL;
    WF_TRY(WF_NEW(&made, 1));
    *made = (shard){{begin_shard, fill_shard, shard_progress, release_shard, .inner = *supply},
                    .index = index,
                    .count = count};
    *supply = &made->supply;
    return NULL;
}
