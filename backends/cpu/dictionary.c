#include "backends/cpu/dictionary.h"

#include "backends/cpu/distinct.h"
#include "base/hash.h"

typedef struct wf_dictionary_slot {
    uint64_t hash;
    size_t place; // one more than the key's number; 0 in an empty slot
} slot;

// No two integers have one hash, so searching for one never reads the keys.
static inline uint64_t hash_of(wf_element key) {
    return key.bytes ? wf_hash_bytes(key.bytes, key.word, 0) : wf_mix64(key.word);
}

// The key's slot, or the empty one where it belongs.
static inline slot *search(const wf_dictionary *d, wf_element key, uint64_t hash) {
    size_t last = d->slot_count - 1;
    for (size_t i = hash & last;; i = (i + 1) & last) {
        slot *s = &d->slots[i];
        if (s->place == 0 ||
            (s->hash == hash &&
             (!key.bytes || wf_element_equal(key, wf_element_list_at(&d->keys, s->place - 1)))))
            return s;
    }
}

typedef struct {
    const wf_dictionary *dictionary;
    const wf_value *keys;
    int64_t *numbers;
} finding;

enum { BLOCK = 32 };

// A string lies behind its slot and its item, so each of those is a wave of prefetches.
static void prefetch_strings(const wf_dictionary *d, const uint64_t *hashes, size_t count) {
    const wf_list_item *items[BLOCK];
    size_t hits = 0;
    for (size_t i = 0; i < count; i++) {
        const slot *home = &d->slots[hashes[i] & (d->slot_count - 1)];
        if (home->place && home->hash == hashes[i]) {
            items[hits] = &d->keys.items[home->place - 1];
            __builtin_prefetch(items[hits++]);
        }
    }
    for (size_t i = 0; i < hits; i++)
        __builtin_prefetch(d->keys.bytes + items[i]->start);
}

static void find_tile(void *context, size_t begin, size_t end) {
    const finding *f = context;
    const wf_dictionary *d = f->dictionary;
    uint64_t hashes[BLOCK];
    for (size_t first = begin; first < end; first += BLOCK) {
        size_t count = WF_MIN(BLOCK, end - first);
        for (size_t i = 0; i < count; i++) {
            hashes[i] = hash_of(wf_element_at(f->keys, first + i));
            __builtin_prefetch(&d->slots[hashes[i] & (d->slot_count - 1)]);
        }
        if (d->keys.dtype == WF_STRING)
            prefetch_strings(d, hashes, count);
        for (size_t i = 0; i < count; i++) {
            const slot *found = search(d, wf_element_at(f->keys, first + i), hashes[i]);
            f->numbers[first + i] = (int64_t)found->place - 1;
        }
    }
}

void wf_dictionary_find_all(const wf_dictionary *dictionary, const wf_value *keys,
                            wf_workers *workers, int64_t *numbers) {
    enum { WORK_PER_KEY = 8 };
    size_t count = wf_value_entries(keys);
    if (dictionary->slots)
        wf_parallel_for(workers, count, wf_grain(WORK_PER_KEY), find_tile,
                        &(finding){dictionary, keys, numbers});
    else
        for (size_t i = 0; i < count; i++)
            numbers[i] = WF_NO_KEY;
}

static wf_error *resize(wf_dictionary *d, size_t slot_count) {
    slot *slots = NULL;
    WF_TRY(wf_pages_alloc(&slots, slot_count, sizeof *slots));
    for (size_t from = 0; from < d->slot_count; from++) {
        if (d->slots[from].place == 0)
            continue;
        size_t to = d->slots[from].hash & (slot_count - 1);
        while (slots[to].place)
            to = (to + 1) & (slot_count - 1);
        slots[to] = d->slots[from];
    }
    wf_pages_free(d->slots, d->slot_count * sizeof *slots);
    d->slots = slots;
    d->slot_count = slot_count;
    return NULL;
}

wf_error *wf_dictionary_reserve(wf_dictionary *dictionary, size_t count, size_t bytes) {
    WF_TRY(wf_element_list_reserve(&dictionary->keys, count, bytes));
    size_t total = dictionary->keys.count + count;
    return 2 * total < dictionary->slot_count
               ? NULL
               : resize(dictionary, wf_distinct_slot_count(total + 1));
}

size_t wf_dictionary_put(wf_dictionary *dictionary, wf_element key) {
    uint64_t hash = hash_of(key);
    slot *s = search(dictionary, key, hash);
    if (s->place == 0) {
        wf_element_list_set(&dictionary->keys, dictionary->keys.count, key);
        *s = (slot){hash, dictionary->keys.count};
    }
    return s->place - 1;
}

wf_error *wf_dictionary_add(wf_dictionary *dictionary, wf_element key, size_t *number) {
    WF_TRY(wf_dictionary_reserve(dictionary, 1, key.bytes ? key.word : 0));
    *number = wf_dictionary_put(dictionary, key);
    return NULL;
}

// Moves back the later slots whose searches pass through the gap, so that none needs a tombstone.
static void close_gap(const wf_dictionary *d, size_t gap) {
    size_t last = d->slot_count - 1;
    for (size_t i = (gap + 1) & last; d->slots[i].place; i = (i + 1) & last) {
        if (((i - d->slots[i].hash) & last) >= ((i - gap) & last)) {
            d->slots[gap] = d->slots[i];
            gap = i;
        }
    }
    d->slots[gap] = (slot){0};
}

int64_t wf_dictionary_remove(wf_dictionary *dictionary, wf_element key) {
    const slot *found = dictionary->slots ? search(dictionary, key, hash_of(key)) : NULL;
    if (!found || found->place == 0)
        return WF_NO_KEY;
    size_t place = found->place;
    wf_element last = wf_element_list_at(&dictionary->keys, dictionary->keys.count - 1);
    search(dictionary, last, hash_of(last))->place = place;
    close_gap(dictionary, (size_t)(found - dictionary->slots));
    wf_element_list_remove(&dictionary->keys, place - 1);
    return (int64_t)place - 1;
}

void wf_dictionary_free(wf_dictionary *dictionary) {
    wf_element_list_free(&dictionary->keys);
    wf_pages_free(dictionary->slots, dictionary->slot_count * sizeof(slot));
    *dictionary = (wf_dictionary){.keys = dictionary->keys};
}

size_t wf_elements_distinct(const wf_value *x, int32_t *slots, const wf_value *distinct,
                            int32_t *index) {
    size_t count = wf_value_entries(x);
    size_t last = wf_distinct_slot_count(count) - 1;
    size_t found = 0;
    memset(slots, 0, (last + 1) * sizeof *slots);
    for (size_t e = 0; e < count; e++) {
        wf_element key = wf_element_at(x, e);
        size_t i = hash_of(key) & last;
        while (slots[i] && !wf_element_equal(key, wf_element_at(distinct, (size_t)slots[i] - 1)))
            i = (i + 1) & last;
        if (slots[i] == 0) {
            wf_element_put(distinct, found++, key);
            slots[i] = (int32_t)found;
        }
        index[e] = slots[i] - 1;
    }
    return found;
}
