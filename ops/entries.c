#include "ops/entries.h"

#include "base/value_json.h"

WF_FAILS static wf_error *refuse_input(const wf_node *node, size_t input, const char *wanted) {
    return wf_fail(WF_BAD_GRAPH, "input %zu must hold %s, but \"%s\" is %s", input + 1, wanted,
                   node->inputs[input].node->origin->name,
                   wf_type_text(wf_input_type(node, input)).text);
}

wf_error *wf_check_not_id128(const wf_node *node, size_t input) {
    bool fits = wf_input_type(node, input)->dtype != WF_ID128;
    return fits ? NULL : refuse_input(node, input, "integers, 64-bit ids or strings");
}

wf_error *wf_check_keys(const wf_node *node, size_t input, wf_dtype dtype) {
    wf_dtype given = wf_input_type(node, input)->dtype;
    if (dtype == WF_STRING || dtype == WF_INT32)
        return given == dtype ? NULL
                              : refuse_input(node, input, dtype == WF_STRING ? "strings" : "int32");
    bool fits = given == WF_INT32 || given == WF_INT64 || given == WF_ID;
    return fits ? NULL : refuse_input(node, input, "integers or ids");
}

void wf_infer_entries(wf_node *node, size_t input, wf_dtype dtype) {
    node->outputs[0].type = *wf_input_type(node, input);
    node->outputs[0].type.dtype = dtype;
}

wf_error *wf_run_alloc_entries(wf_run *run, size_t input) {
    const wf_value *in = run->inputs[input];
    wf_value *out = &run->outputs[0];
    wf_storage *storage = run->storage[0];
    if (in->type.kind == WF_DENSE)
        return wf_run_alloc(run, 0, &in->type.shape);
    size_t entries = wf_value_entries(in);
    WF_TRY(wf_value_alloc_sparse(out, storage, &in->type.shape, entries, in->weights != NULL));
    memcpy(out->offsets, in->offsets, (wf_value_count(in) + 1) * sizeof *in->offsets);
    if (in->weights)
        memcpy(out->weights, in->weights, entries * sizeof *in->weights);
    if (in->positions) {
        WF_TRY(wf_buffer_reserve(&storage->positions, entries, sizeof *in->positions));
        out->positions =
            memcpy(storage->positions.data, in->positions, entries * sizeof *in->positions);
    }
    return NULL;
}

wf_port wf_gradient_of_entries(wf_builder *builder, const wf_node *node, size_t input,
                               wf_port upstream) {
    (void)builder;
    return wf_input_type(node, input)->kind == WF_SPARSE ? upstream : WF_NO_PORT;
}

wf_error *wf_blame_entry(wf_error *error, const wf_value *value, size_t entry) {
    size_t row = 0;
    while (wf_row_start(value, row + 1) <= entry)
        row++;
    return wf_error_set_row(error, (wf_batch_row){row, wf_value_rows(value)});
}

static wf_error *move_to_arena(wf_value *value, wf_arena *arena) {
    wf_value read = *value;
    size_t count = wf_value_count(value);
    char *bytes = NULL;
    WF_TRY(wf_arena_alloc(arena, &value->data, count + 1, wf_dtype_size(value->type.dtype)));
    WF_TRY(WF_ARENA_NEW(arena, &bytes, wf_value_string_bytes(&read) + 1));
    for (size_t i = 0; i < count; i++) {
        wf_element element = wf_element_at(&read, i);
        if (element.bytes) {
            element.bytes = memcpy(bytes, element.bytes, element.word);
            bytes += element.word;
        }
        wf_element_put(value, i, element);
    }
    return NULL;
}

static wf_error *check_rank(const wf_json *json, int given, int wanted) {
    if (wanted == WF_RUNTIME_DIM ? given <= 1 : given == wanted)
        return NULL;
    if (given > 1 && wanted != 0)
        return wf_fail(WF_BAD_GRAPH, "expected a flat list, got lists inside it");
    return wf_json_expected(wanted == 0 ? "one value" : "a list", json);
}

wf_error *wf_read_elements(const char *name, const wf_json *json, wf_dtype dtype, int rank,
                           wf_arena *arena, wf_value *value) {
    *value = (wf_value){.type = wf_dense_type(dtype, WF_SHAPE(0))};
    if (!json)
        return NULL;
    wf_storage storage = {0};
    wf_error *error = wf_dense_from_json(json, dtype, value, &storage);
    if (!error)
        error = check_rank(json, value->type.shape.rank, rank);
    if (!error)
        error = move_to_arena(value, arena);
    wf_storage_free(&storage);
    return wf_error_wrap(error, "\"%s\"", name);
}

bool wf_state_always_fixed(const wf_node *node) {
    (void)node;
    return true;
}
