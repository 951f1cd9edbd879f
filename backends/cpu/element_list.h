// A growing list of numbers or strings, which owns the strings' bytes.
#ifndef WF_BACKENDS_CPU_ELEMENT_LIST_H
#define WF_BACKENDS_CPU_ELEMENT_LIST_H

#include "base/element.h"

typedef struct {
    uint64_t word;
    size_t start; // of a string's bytes
} wf_list_item;

// Start with {.dtype = ...}.
typedef struct {
    wf_dtype dtype;
    wf_list_item *items;
    size_t count, capacity;
    char *bytes, *spare; // live strings move to `spare` when most bytes are dead
    size_t bytes_used, bytes_live, bytes_capacity, spare_capacity;
} wf_element_list;

// A string is valid until the list next changes or reserves.
static inline wf_element wf_element_list_at(const wf_element_list *list, size_t i) {
    wf_list_item item = list->items[i];
    return (wf_element){item.word, list->bytes ? list->bytes + item.start : NULL};
}

// Makes room for `count` more calls of wf_element_list_set, whose strings hold `bytes` in all.
wf_error *wf_element_list_reserve(wf_element_list *list, size_t count, size_t bytes);
// Replaces element i, or appends if i is the count.
void wf_element_list_set(wf_element_list *list, size_t i, wf_element element);
// The last element takes its place.
void wf_element_list_remove(wf_element_list *list, size_t i);
// Reserves, and appends.
wf_error *wf_element_list_add(wf_element_list *list, wf_element element);
void wf_element_list_free(wf_element_list *list);

#endif
