#include "io/position.h"

#include <stdlib.h>

// The latest epoch first, then by piece, then the furthest first.
static int by_relevance(const void *first, const void *second) {
    const wf_piece_mark *a = first;
    const wf_piece_mark *b = second;
    if (a->epoch != b->epoch)
        return a->epoch > b->epoch ? -1 : 1;
    if (a->piece != b->piece)
        return a->piece < b->piece ? -1 : 1;
    return (a->records < b->records) - (a->records > b->records);
}

wf_error *wf_piece_marks_set(wf_piece_marks *marks, const wf_piece_mark *items, size_t count) {
    WF_TRY(wf_buffer_reserve(&marks->items, count, sizeof *items));
    wf_piece_mark *own = marks->items.data;
    if (count)
        memcpy(own, items, count * sizeof *items);
    qsort(own, count, sizeof *own, by_relevance);
    marks->is_divided = true;
    marks->count = 0;
    for (size_t i = 0; i < count && own[i].epoch == own[0].epoch; i++)
        if (i == 0 || own[i].piece != own[marks->count - 1].piece)
            own[marks->count++] = own[i];
    return NULL;
}
