#include "io/tensor_delta.h"

typedef struct wf_tensor_change {
    struct wf_tensor_change *next;
    const wf_tensor_writer *state;
    const char *name;
    wf_tensor_rows before;
    bool whole;
    int64_t *numbers; // of the rows that differ
    size_t count, capacity;
    size_t most; // with more of those, the whole tensor is smaller than they and their numbers
} change;

// One pass over a tensor's rows.
typedef struct {
    change *change;
    size_t row, taken;
    wf_tensor_sink *sink;
} pass;

static wf_error *add_number(change *c, size_t number) {
    if (c->count == c->capacity)
        WF_TRY(WF_GROW(&c->numbers, &c->capacity, c->count + 1));
    c->numbers[c->count++] = (int64_t)number;
    return NULL;
}

static wf_error *compare_rows(void *context, const char *bytes, size_t size) {
    pass *p = context;
    change *c = p->change;
    size_t row_bytes = c->before.row_bytes;
    for (size_t at = 0; at < size && c->count <= c->most; at += row_bytes, p->row++)
        if (p->row >= c->before.count ||
            memcmp(bytes + at, wf_tensor_row(&c->before, p->row), row_bytes) != 0)
            WF_TRY(add_number(c, p->row));
    return NULL;
}

static wf_error *copy_changed_rows(void *context, const char *bytes, size_t size) {
    pass *p = context;
    const change *c = p->change;
    if (c->whole)
        return wf_tensor_sink_write(p->sink, bytes, size);
    size_t row_bytes = c->before.row_bytes;
    size_t first = p->row;
    p->row += size / row_bytes;
    // The last number, which is the length, ends the loop.
    for (; (size_t)c->numbers[p->taken] < p->row; p->taken++)
        WF_TRY(wf_tensor_sink_write(
            p->sink, bytes + ((size_t)c->numbers[p->taken] - first) * row_bytes, row_bytes));
    return NULL;
}

// The rows are produced a second time, so that a delta needs no memory for them.
static wf_error *produce_rows(wf_tensor_sink *sink, const void *source, size_t count) {
    pass p = {(change *)source, .sink = sink};
    return count ? wf_tensor_writer_stream(p.change->state, p.change->name, copy_changed_rows, &p)
                 : NULL;
}

static wf_error *compare(const wf_tensor_file *earlier, change *c, const wf_tensor_rows *now) {
    const wf_type *before = wf_tensor_file_type(earlier, c->name);
    c->whole = !before || !wf_tensor_rows_alike(before, &now->type) || now->row_bytes == 0;
    if (c->whole)
        return NULL;
    WF_TRY(wf_tensor_file_rows(earlier, c->name, before, &c->before));
    c->most = now->count * now->row_bytes / (now->row_bytes + sizeof *c->numbers);
    WF_TRY(wf_tensor_writer_stream(c->state, c->name, compare_rows, &(pass){.change = c}));
    c->whole = c->count > c->most;
    return NULL;
}

static wf_error *declare_change(void *context, const char *name, const wf_type *type) {
    wf_tensor_delta *delta = context;
    wf_tensor_rows now = wf_tensor_rows_of(type);
    change *c = NULL;
    WF_TRY(WF_ARENA_NEW(&delta->arena, &c, 1));
    *c = (change){.next = delta->changes, .state = delta->state, .name = name};
    delta->changes = c;
    WF_TRY(compare(delta->earlier, c, &now));
    if (c->whole)
        return wf_tensor_writer_add(delta->writer, name, type, produce_rows, c, now.count);
    wf_type changed = *type;
    changed.shape.dims[0] = (int64_t)c->count;
    WF_TRY(wf_tensor_writer_add(delta->writer, name, &changed, produce_rows, c, c->count));
    WF_TRY(add_number(c, now.count));
    const char *list_name = NULL;
    wf_type list = wf_dense_type(WF_INT64, WF_SHAPE((int64_t)c->count));
    WF_TRY(wf_arena_format(&delta->arena, &list_name, "%s" WF_DELTA_LIST_SUFFIX, name));
    return wf_tensor_writer_add(delta->writer, list_name, &list, NULL, c->numbers, 0);
}

wf_error *wf_tensor_delta_find(wf_tensor_delta *delta, const wf_tensor_writer *state,
                               const wf_tensor_file *earlier) {
    *delta = (wf_tensor_delta){.state = state, .earlier = earlier};
    WF_TRY(wf_tensor_writer_create(&delta->writer));
    return wf_tensor_writer_visit(state, declare_change, delta);
}

void wf_tensor_delta_free(wf_tensor_delta *delta) {
    for (const change *c = delta->changes; c; c = c->next)
        wf_free(c->numbers);
    wf_tensor_writer_free(delta->writer);
    wf_arena_free(&delta->arena);
}
