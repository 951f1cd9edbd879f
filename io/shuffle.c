// Shuffling through a buffer, which drains at the end of each pass.
#include <string.h>

#include "base/hash.h"
#include "io/supply.h"

typedef struct {
    wf_record record;
    wf_buffer bytes;
} held_record;

typedef struct {
    wf_supply supply;
    wf_puller puller;
    size_t size;
    uint64_t key, pass_key, drawn;
    held_record *held; // `count` in use; those up to `made` keep their memory
    size_t count, made, capacity;
} shuffle;

static void begin_shuffle(wf_supply *supply, int64_t pass) {
    shuffle *s = (shuffle *)supply;
    s->pass_key = wf_random(s->key, (uint64_t)pass);
    s->drawn = s->count = 0;
    wf_puller_begin(&s->puller, supply->inner, pass);
}

static wf_error *hold(shuffle *s, const wf_record *record, const char *bytes) {
    WF_TRY(WF_GROW(&s->held, &s->capacity, s->count + 1));
    if (s->count == s->made)
        s->held[s->made++] = (held_record){0};
    held_record *slot = &s->held[s->count];
    WF_TRY(wf_buffer_reserve(&slot->bytes, record->size, 1));
    memcpy(slot->bytes.data, bytes, record->size);
    slot->record = *record;
    s->count++;
    return NULL;
}

static wf_error *top_up(shuffle *s, wf_text *notices) {
    while (s->count < s->size) {
        const wf_record *record = NULL;
        const char *bytes = NULL;
        WF_TRY(wf_pull(&s->puller, s->supply.inner, notices, &record, &bytes));
        if (!record)
            break;
        WF_TRY(hold(s, record, bytes));
    }
    return NULL;
}

static wf_error *fill_shuffle(wf_supply *supply, wf_record_list *list, size_t count,
                              wf_text *notices) {
    shuffle *s = (shuffle *)supply;
    while (list->count < count) {
        WF_TRY(top_up(s, notices));
        if (s->count == 0)
            break;
        held_record *slot = &s->held[wf_random(s->pass_key, s->drawn++) % s->count];
        held_record chosen = *slot;
        *slot = s->held[--s->count];
        s->held[s->count] = chosen;
        WF_TRY(wf_record_list_copy(list, chosen.record, chosen.bytes.data));
    }
    return NULL;
}

static double shuffle_progress(const wf_supply *supply) {
    const shuffle *s = (const shuffle *)supply;
    double read = supply->inner->progress(supply->inner);
    return read < 0 || s->count == 0 ? read
                                     : read * (double)s->drawn / (double)(s->drawn + s->count);
}

static void release_shuffle(wf_supply *supply) {
    shuffle *s = (shuffle *)supply;
    for (size_t i = 0; i < s->made; i++)
        wf_buffer_free(&s->held[i].bytes);
    wf_free(s->held);
    wf_puller_free(&s->puller);
}

wf_error *wf_supply_shuffle(wf_supply **supply, size_t size, uint64_t key) {
    shuffle *made = NULL;
    WF_TRY(WF_NEW(&made, 1));
    *made = (shuffle){
        {begin_shuffle, fill_shuffle, shuffle_progress, release_shuffle, .inner = *supply},
        .size = size,
        .key = key};
    *supply = &made->supply;
    return NULL;
}
