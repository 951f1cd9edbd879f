#include "backends/cpu/element_list.h"

static wf_error *drop_dead_bytes(wf_element_list *list) {
    WF_TRY(WF_GROW(&list->spare, &list->spare_capacity, list->bytes_capacity));
    char *packed = list->spare;
    size_t capacity = list->spare_capacity;
    list->bytes_used = 0;
    for (wf_list_item *item = list->items; item < list->items + list->count; item++) {
        memcpy(packed + list->bytes_used, list->bytes + item->start, item->word);
        item->start = list->bytes_used;
        list->bytes_used += item->word;
    }
    list->spare = list->bytes;
    list->spare_capacity = list->bytes_capacity;
    list->bytes = packed;
    list->bytes_capacity = capacity;
    return NULL;
}

wf_error *wf_element_list_reserve(wf_element_list *list, size_t count, size_t bytes) {
    WF_TRY(WF_GROW(&list->items, &list->capacity, list->count + count));
    if (list->dtype != WF_STRING || bytes < list->bytes_capacity - list->bytes_used)
        return NULL;
    if (list->bytes_live < list->bytes_used / 2)
        WF_TRY(drop_dead_bytes(list));
    // One more, so that even empty strings have an address.
    return WF_GROW(&list->bytes, &list->bytes_capacity, list->bytes_used + bytes + 1);
}

static void forget(wf_element_list *list, size_t i) {
    if (list->bytes)
        list->bytes_live -= list->items[i].word;
}

void wf_element_list_set(wf_element_list *list, size_t i, wf_element element) {
    if (i == list->count)
        list->count++;
    else
        forget(list, i);
    list->items[i] = (wf_list_item){element.word, list->bytes_used};
    if (!element.bytes)
        return;
    memcpy(list->bytes + list->bytes_used, element.bytes, element.word);
    list->bytes_used += element.word;
    list->bytes_live += element.word;
}

void wf_element_list_remove(wf_element_list *list, size_t i) {
    forget(list, i);
    list->items[i] = list->items[--list->count];
}

wf_error *wf_element_list_add(wf_element_list *list, wf_element element) {
    WF_TRY(wf_element_list_reserve(list, 1, element.bytes ? element.word : 0));
    wf_element_list_set(list, list->count, element);
    return NULL;
}

void wf_element_list_free(wf_element_list *list) {
    wf_free(list->items);
    wf_free(list->bytes);
    wf_free(list->spare);
    *list = (wf_element_list){.dtype = list->dtype};
}
