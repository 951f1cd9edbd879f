// A callback with `prefetch`: a source that calls the function, and a pure node that unpacks its
// batches.
#include "api/callback.h"
#include "base/value_copy.h"
#include "runtime/source.h"

// The outputs of one call. Each of the stream's batches keeps one, and the cursor owns them all.
typedef struct parcel {
    struct parcel *next;
    wf_value *values;
    wf_storage **storage;
} parcel;

typedef struct {
    const wf_node *node;
    wf_caller caller;
    wf_storage scratch;
    wf_arena arena;
    parcel *parcels;
} cursor;

static wf_error *open_cursor(const wf_node *node, const wf_source_options *options,
                             const wf_source_position *start, void **opened) {
    (void)options, (void)start;
    cursor *self = NULL;
    WF_TRY(WF_NEW(&self, 1));
    self->node = node->origin;
    *opened = self;
    return NULL;
}

static wf_error *give_parcel(cursor *self, wf_batch *batch) {
    size_t count = self->node->output_count;
    parcel *made = NULL;
    WF_TRY(WF_ARENA_NEW(&self->arena, &made, 1));
    WF_TRY(WF_ARENA_NEW(&self->arena, &made->values, count));
    WF_TRY(WF_ARENA_NEW(&self->arena, &made->storage, count));
    for (size_t i = 0; i < count; i++)
        WF_TRY(WF_ARENA_NEW(&self->arena, &made->storage[i], 1));
    made->next = self->parcels;
    self->parcels = made;
    batch->value = (wf_value){.type.kind = WF_RECORDS, .data = made};
    return NULL;
}

static wf_error *call_ahead(void *opened, wf_batch *batch) {
    cursor *self = opened;
    if (!batch->value.data)
        WF_TRY(give_parcel(self, batch));
    const parcel *filled = batch->value.data;
    wf_error *error = wf_caller_call(&self->caller, &(wf_run){.node = self->node,
                                                              .outputs = filled->values,
                                                              .storage = filled->storage,
                                                              .scratch = &self->scratch});
    if (self->caller.ended) {
        wf_error_free(error);
        return NULL;
    }
    WF_TRY(error);
    batch->rows = wf_value_rows(&filled->values[0]);
    batch->is_empty = batch->rows == 0;
    batch->progress = -1;
    batch->bytes = 0;
    for (size_t i = 0; i < self->node->output_count; i++)
        batch->bytes += filled->storage[i]->data.capacity + filled->storage[i]->extra.capacity;
    return NULL;
}

static void close_cursor(void *opened) {
    cursor *self = opened;
    wf_caller_destroy(&self->caller);
    for (const parcel *each = self->parcels; each; each = each->next)
        for (size_t i = 0; i < self->node->output_count; i++)
            wf_storage_free(each->storage[i]);
    wf_storage_free(&self->scratch);
    wf_arena_free(&self->arena);
    wf_free(self);
}

static wf_value no_parcel(const wf_node *node) {
    (void)node;
    return (wf_value){.type.kind = WF_RECORDS};
}

static size_t batches_ahead(const wf_node *node) {
    return (size_t)wf_callback_attrs_of(node)->prefetch;
}

static wf_error *infer_source(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = (wf_type){.kind = WF_RECORDS};
    return NULL;
}

static const wf_op source_op = {
    .name = "callback_source",
    .infer = infer_source,
    .source = &(const wf_source_def){.open = open_cursor,
                                     .next = call_ahead,
                                     .close = close_cursor,
                                     .no_rows = no_parcel,
                                     .prefetch = batches_ahead},
};

// Copies, because a run's results outlive its batch.
static wf_error *run_unpack(wf_run *run) {
    const parcel *filled = run->inputs[0]->data;
    for (size_t i = 0; i < run->node->output_count; i++)
        if (run->wanted[i])
            WF_TRY(filled ? wf_value_copy(&filled->values[i], &run->outputs[i], run->storage[i])
                          : wf_callback_give_no_rows(run, i));
    return NULL;
}

static const wf_op unpack_op = {
    .name = "callback_unpack",
    .inputs = WF_INPUTS({"batch", WF_TAKES_ANYTHING, WF_ONE}),
    .infer = wf_callback_infer_as_declared,
    .run = run_unpack,
};

wf_port wf_emit_callback_ahead(wf_builder *builder) {
    wf_port batch = wf_emit_own(builder, &source_op, NULL, NULL, 0);
    return wf_emit_own(builder, &unpack_op, NULL, WF_PORTS(batch));
}
