#include "api/list.h"

wf_error *wf_info_list_create(size_t most, wf_info_list **list) {
    WF_TRY(wf_alloc(list, 1, sizeof **list + (most + 1) * sizeof(void *)));
    (*list)->items = *list + 1;
    return NULL;
}

void wf_info_list_free(const void *items) {
    if (!items)
        return;
    wf_info_list *list = (wf_info_list *)items - 1;
    wf_arena_free(&list->arena);
    wf_extension_release(list->extension);
    wf_free(list);
}
