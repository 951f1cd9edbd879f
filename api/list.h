// The lists of *_info structs that the API hands over: pointers that end with NULL, behind which
// lies what owns their memory.
#ifndef WF_API_LIST_H
#define WF_API_LIST_H

#include "api/internal.h"

typedef struct {
    wf_arena arena;          // for the items
    wf_extension *extension; // retained, if the items point into it
    void *items;             // what the caller gets
} wf_info_list;

// `items` then has room for `most` pointers and the NULL after them.
wf_error *wf_info_list_create(size_t most, wf_info_list **list);
// Frees the list that has these items. It takes NULL.
void wf_info_list_free(const void *items);

#endif
