// Plain rows travel as they are. Anything else is packed into words, and joined after the exchange.
#include "runtime/ranks/all_rows.h"

#include <string.h>

#include "base/element.h"
#include "graph/feed.h"
#include "runtime/ranks/exchange.h"
#include "runtime/run.h"

enum { WORD = sizeof(uint64_t) };
enum { OFFSETS, WEIGHTS, POSITIONS, DATA, TEXT, ARRAYS };

// The arrays follow it, each padded to a word. Strings' pointers mean nothing to another rank, so
// their bytes come after them.
typedef struct {
    wf_shape shape;
    size_t entries;
    size_t bytes[ARRAYS];
} header;

static size_t words_before(const header *h, size_t array) {
    size_t words = sizeof *h / WORD;
    for (size_t i = 0; i < array; i++)
        words += wf_divide_up(h->bytes[i], WORD);
    return words;
}

static const void *array_of(const header *h, size_t array) {
    return h->bytes[array] ? (const uint64_t *)h + words_before(h, array) : NULL;
}

// ---- Packing

static wf_error *infer_pack(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_ID, WF_SHAPE(WF_RUNTIME_DIM));
    return NULL;
}

static header measure(const wf_value *x) {
    size_t entries = wf_value_entries(x);
    return (header){
        x->type.shape, entries,
        .bytes = {[OFFSETS] = x->offsets ? (wf_value_count(x) + 1) * sizeof *x->offsets : 0,
                  [WEIGHTS] = x->weights ? entries * sizeof *x->weights : 0,
                  [POSITIONS] = x->positions ? entries * sizeof *x->positions : 0,
                  [DATA] = entries * wf_dtype_size(x->type.dtype),
                  [TEXT] = wf_value_string_bytes(x)}};
}

static wf_error *run_pack(wf_run *run) {
    const wf_value *x = run->inputs[0];
    const header h = measure(x);
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE((int64_t)words_before(&h, ARRAYS))));
    uint64_t *words = memset(run->outputs[0].data, 0, words_before(&h, ARRAYS) * WORD);
    memcpy(words, &h, sizeof h);
    const void *arrays[] = {x->offsets, x->weights, x->positions, x->data};
    for (size_t i = 0; i < TEXT; i++)
        if (arrays[i])
            memcpy(words + words_before(&h, i), arrays[i], h.bytes[i]);
    char *text = (char *)(words + words_before(&h, TEXT));
    const wf_string *strings = x->data;
    for (size_t e = 0; h.bytes[TEXT] && e < h.entries; text += strings[e++].size)
        if (strings[e].size)
            memcpy(text, strings[e].bytes, strings[e].size);
    return NULL;
}

static const wf_op pack_op = {
    .name = "pack_rows",
    .inputs = WF_INPUTS({"x", WF_TAKES_ANYTHING, WF_ONE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_pack,
    .work = wf_work_move,
    .run = run_pack,
};

// ---- Joining

static const header *header_from(const wf_run *run, size_t rank) {
    const int32_t *starts = run->inputs[WF_EXCHANGE_STARTS]->data;
    return (const header *)((const uint64_t *)run->inputs[WF_EXCHANGE_ROWS]->data + starts[rank]);
}

// A rank without rows may not know the other axes' lengths.
static wf_error *add_header(header *all, const header *part) {
    wf_shape shape = part->shape;
    shape.dims[0] = all->shape.dims[0];
    if (shape.dims[0] > 0 && part->shape.dims[0] > 0 && !wf_shape_equal(&shape, &all->shape))
        return wf_fail(WF_BAD_DATA,
                       "the ranks' rows cannot be joined, since one rank's are %s and another's %s",
                       wf_shape_text(&all->shape).text, wf_shape_text(&part->shape).text);
    if (shape.dims[0] == 0)
        all->shape = shape;
    all->shape.dims[0] += part->shape.dims[0];
    all->entries += part->entries;
    for (size_t i = 0; i < ARRAYS; i++)
        all->bytes[i] += part->bytes[i];
    return NULL;
}

static wf_error *make_room(wf_run *run, const header *all) {
    wf_value *out = &run->outputs[0];
    wf_storage *storage = run->storage[0];
    WF_TRY(wf_buffer_reserve(&storage->extra, all->bytes[TEXT], 1));
    if (out->type.kind == WF_DENSE)
        return wf_run_alloc(run, 0, &all->shape);
    WF_TRY(wf_value_alloc_sparse(out, storage, &all->shape, all->entries, all->bytes[WEIGHTS] > 0));
    WF_TRY(wf_buffer_reserve(&storage->positions, all->entries, sizeof *out->positions));
    out->positions = all->bytes[POSITIONS] ? storage->positions.data : NULL;
    out->offsets[0] = 0;
    return NULL;
}

static void append_bags(const wf_value *out, const header *part, size_t first_bag) {
    const int32_t *offsets = array_of(part, OFFSETS);
    const float *weights = array_of(part, WEIGHTS);
    const int32_t *positions = array_of(part, POSITIONS);
    int32_t first = out->offsets[first_bag];
    for (size_t bag = 0; bag < wf_shape_count(&part->shape); bag++) {
        out->offsets[first_bag + bag + 1] = first + offsets[bag + 1];
        for (int32_t e = offsets[bag]; e < offsets[bag + 1]; e++) {
            if (out->weights)
                out->weights[first + e] = weights ? weights[e] : 1;
            if (out->positions)
                out->positions[first + e] = positions ? positions[e] : e - offsets[bag];
        }
    }
}

static void append_array(char **next, const header *part, size_t array) {
    if (part->bytes[array])
        memcpy(*next, array_of(part, array), part->bytes[array]);
    *next += part->bytes[array];
}

static wf_error *run_join(wf_run *run) {
    size_t ranks = wf_group_size(run->env->group);
    header all = {0};
    for (size_t r = 0; r < ranks; r++)
        WF_TRY(add_header(&all, header_from(run, r)));
    WF_TRY(make_room(run, &all));
    const wf_value *out = &run->outputs[0];
    char *data = out->data;
    char *text = run->storage[0]->extra.data;
    for (size_t r = 0, bags = 0; r < ranks; bags += wf_shape_count(&header_from(run, r++)->shape)) {
        append_array(&data, header_from(run, r), DATA);
        append_array(&text, header_from(run, r), TEXT);
        if (out->type.kind == WF_SPARSE)
            append_bags(out, header_from(run, r), bags);
    }
    text = run->storage[0]->extra.data;
    wf_string *strings = out->data;
    for (size_t e = 0; out->type.dtype == WF_STRING && e < all.entries; text += strings[e++].size)
        strings[e].bytes = text;
    return NULL;
}

static const wf_op join_op = {
    .name = "join_rows",
    .inputs = WF_INPUTS({"words", WF_TAKES_ID, WF_ONE}, {"starts", WF_TAKES_INTEGER, WF_ONE}),
    .attrs_size = sizeof(wf_type),
    .infer = wf_infer_given_type,
    .work = wf_work_move,
    .run = run_join,
};

static bool is_plain(const wf_type *type) {
    wf_shape row = type->shape;
    row.dims[0] = 1;
    return type->kind == WF_DENSE && type->dtype != WF_STRING && wf_shape_is_static(&row);
}

wf_port wf_emit_all_rows(wf_builder *builder, wf_port x) {
    const wf_type *type = wf_port_type(x);
    if (!wf_type_has_rows(type))
        return x;
    if (is_plain(type))
        return wf_node_port(wf_emit_exchange_with_all(builder, x), WF_EXCHANGE_ROWS);
    const wf_node *words =
        wf_emit_exchange_with_all(builder, wf_emit(builder, &pack_op, NULL, &x, 1));
    return wf_emit(
        builder, &join_op, type,
        WF_PORTS(wf_node_port(words, WF_EXCHANGE_ROWS), wf_node_port(words, WF_EXCHANGE_STARTS)));
}
