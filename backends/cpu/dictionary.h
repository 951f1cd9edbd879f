// A set of integers or strings, numbered from 0 in the order in which they were added.
#ifndef WF_BACKENDS_CPU_DICTIONARY_H
#define WF_BACKENDS_CPU_DICTIONARY_H

#include "backends/cpu/element_list.h"
#include "base/parallel.h"

enum { WF_NO_KEY = -1 };

// Start with {.keys.dtype = ...}.
typedef struct {
    wf_element_list keys;
    struct wf_dictionary_slot *slots; // linear probing, at most half full
    size_t slot_count;
} wf_dictionary;

// Gives each entry of `keys` its number, or WF_NO_KEY, with the cache misses overlapped.
void wf_dictionary_find_all(const wf_dictionary *dictionary, const wf_value *keys,
                            wf_workers *workers, int64_t *numbers);

// Makes room for `count` more keys, whose strings hold `bytes` in all.
wf_error *wf_dictionary_reserve(wf_dictionary *dictionary, size_t count, size_t bytes);
// The key's number. If it is absent it is added, for which there must be room.
size_t wf_dictionary_put(wf_dictionary *dictionary, wf_element key);
// Reserves, and puts.
wf_error *wf_dictionary_add(wf_dictionary *dictionary, wf_element key, size_t *number);
// Gives the number that the key had, which passes to the last key; or WF_NO_KEY.
int64_t wf_dictionary_remove(wf_dictionary *dictionary, wf_element key);
void wf_dictionary_free(wf_dictionary *dictionary);

// Copies the distinct entries of `x` to `distinct` in order of first appearance, sets index[e] to
// the place of entry e among them, and returns their number. Strings' bytes are not copied.
// `slots` is working memory, of wf_distinct_slot_count for the entries.
size_t wf_elements_distinct(const wf_value *x, int32_t *slots, const wf_value *distinct,
                            int32_t *index);

#endif
