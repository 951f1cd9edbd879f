#include "api/weights.h"

#include <string.h>

#include "api/internal.h"
#include "base/float_mode.h"
#include "base/hash.h"
#include "ops/table_access.h"
#include "ops/variable.h"
#include "runtime/ranks/replicas.h"

static void *state_of(const wf_weights *weights) {
    return weights->session->states[weights->node->index];
}

static wf_error *measure_table(void *argument) {
    wf_weights *weights = argument;
    wf_table_facts facts = wf_table_describe(state_of(weights));
    weights->dim = facts.dim;
    weights->id_limit = facts.fixed_rows ? facts.fixed_rows : SIZE_MAX;
    weights->key = facts.key == WF_ID128 ? WF_ID128 : WF_ID;
    return NULL;
}

wf_error *wf_weights_find(wf_session *session, const char *name, unsigned kinds,
                          wf_weights *weights) {
    static const char *const wanted[] = {[WF_A_VARIABLE] = "a variable",
                                         [WF_A_TABLE] = "a table of rows",
                                         [WF_A_VARIABLE | WF_A_TABLE] =
                                             "a variable or a table of rows"};
    wf_port port;
    WF_TRY(wf_error_recode(wf_graph_find_port(session->graph, name, &port), WF_INVALID_ARGUMENT));
    const wf_type *type = wf_port_type(port);
    *weights = (wf_weights){session, port.node, type->kind == WF_TABLE, .key = WF_ID};
    if (weights->is_table && port.node->op->state && (kinds & WF_A_TABLE))
        return wf_session_look(session, measure_table, weights);
    if (port.node->op != &wf_variable_op || !(kinds & WF_A_VARIABLE))
        return wf_fail(WF_INVALID_ARGUMENT, "%s is not %s: its op is %s", wf_quote(name).text,
                       wanted[kinds], port.node->op->name);
    weights->dim = wf_shape_span(&type->shape, 1, type->shape.rank);
    weights->id_limit = type->shape.rank ? (size_t)type->shape.dims[0] : 1;
    return NULL;
}

static wf_error *count_ids(size_t count, wf_value *ids, wf_storage *storage) {
    *ids = (wf_value){.type.dtype = WF_ID};
    WF_TRY(wf_value_alloc_dense(ids, storage, &WF_SHAPE((int64_t)count)));
    for (size_t i = 0; i < count; i++)
        ((uint64_t *)ids->data)[i] = i;
    return NULL;
}

wf_error *wf_weights_list_ids(const wf_weights *weights, wf_value *ids, wf_storage *storage) {
    return weights->id_limit == SIZE_MAX ? wf_table_all_ids(state_of(weights), ids, storage)
                                         : count_ids(weights->id_limit, ids, storage);
}

static size_t row_start(const wf_weights *weights, const wf_value *ids, size_t i) {
    return (size_t)wf_integer_at(ids, i) * weights->dim;
}

wf_error *wf_weights_read(const wf_weights *weights, const wf_value *ids, float *rows,
                          bool *found) {
    if (weights->is_table)
        return wf_table_read(state_of(weights), ids, rows, found);
    for (size_t i = 0; weights->dim && i < wf_value_count(ids); i++)
        memcpy(rows + i * weights->dim,
               wf_variable_values(state_of(weights)) + row_start(weights, ids, i),
               weights->dim * sizeof *rows);
    return NULL;
}

typedef struct {
    const wf_weights *weights;
    const wf_row_list *rows;
} change;

static wf_error *put_rows(void *argument) {
    const wf_weights *weights = ((const change *)argument)->weights;
    const wf_row_list *rows = ((const change *)argument)->rows;
    if (weights->is_table)
        return wf_table_write(state_of(weights), weights->session->env.group, &rows->ids,
                              rows->values);
    for (size_t i = 0; rows->dim && i < wf_value_count(&rows->ids); i++)
        wf_variable_write(state_of(weights), weights->node, row_start(weights, &rows->ids, i),
                          rows->values + i * rows->dim, rows->dim);
    return NULL;
}

static wf_error *check_same_on_all_ranks(const wf_weights *weights, const wf_row_list *rows) {
    wf_group *group = weights->session->env.group;
    size_t count = wf_value_count(&rows->ids);
    uint64_t hash = wf_hash_text(weights->node->name, 0);
    if (group && count) {
        hash = wf_hash_bytes(rows->ids.data, count * wf_dtype_size(rows->ids.type.dtype), hash);
        hash = wf_hash_bytes(rows->values, count * rows->dim * sizeof(float), hash);
    }
    return wf_replicas_check(group, "weights to set", hash);
}

wf_error *wf_weights_write(const wf_weights *weights, const wf_row_list *rows, const char *path) {
    WF_TRY(check_same_on_all_ranks(weights, rows));
    if (wf_value_count(&rows->ids) == 0)
        return NULL;
    WF_TRY(wf_row_list_check(rows, weights->id_limit, path));
    return wf_session_change(weights->session, put_rows, &(change){weights, rows});
}

wf_error *wf_weights_write_tensor(const wf_weights *weights, const wf_value *ids,
                                  const wf_value *tensor, const char *path) {
    size_t count = ids ? wf_value_count(ids) : weights->id_limit;
    wf_type needed =
        weights->is_table
            ? wf_dense_type(WF_FLOAT32, WF_SHAPE((int64_t)count, (int64_t)weights->dim))
            : weights->node->outputs[0].type;
    if (tensor->type.kind != WF_DENSE || tensor->type.dtype != WF_FLOAT32 ||
        !wf_shape_equal(&tensor->type.shape, &needed.shape))
        return wf_fail(WF_BAD_DATA, "%s%s%s needs %s%s, not %s", path ? path : "", path ? ": " : "",
                       wf_quote(weights->node->name).text, wf_type_text(&needed).text,
                       ids ? " for these ids" : "", wf_type_text(&tensor->type).text);
    wf_row_list rows = {.values = tensor->data, .dim = weights->dim};
    if (ids)
        rows.ids = *ids;
    wf_error *error = ids ? NULL : count_ids(count, &rows.ids, &rows.storage);
    if (!error)
        error = wf_weights_write(weights, &rows, path);
    wf_storage_free(&rows.storage);
    return error;
}

// ---- The public calls

typedef struct {
    wf_weights weights;
    wf_value ids, result;
    wf_storage storage;
    bool *found;
} reading;

static wf_error *copy_variable(void *argument) {
    reading *r = argument;
    WF_TRY(wf_value_alloc_dense(&r->result, &r->storage, &r->weights.node->outputs[0].type.shape));
    if (wf_value_count(&r->result))
        memcpy(r->result.data, wf_variable_values(state_of(&r->weights)),
               wf_value_count(&r->result) * sizeof(float));
    return NULL;
}

static wf_error *copy_ids(void *argument) {
    reading *r = argument;
    return wf_table_all_ids(state_of(&r->weights), &r->result, &r->storage);
}

static wf_error *copy_rows(void *argument) {
    reading *r = argument;
    size_t count = wf_value_count(&r->ids);
    wf_shape shape = WF_SHAPE((int64_t)count, (int64_t)r->weights.dim);
    WF_TRY(wf_value_alloc_dense(&r->result, &r->storage, &shape));
    WF_TRY(wf_buffer_reserve(&r->storage.extra, r->found ? 0 : count, sizeof(bool)));
    return wf_weights_read(&r->weights, &r->ids, r->result.data,
                           r->found ? r->found : r->storage.extra.data);
}

static wf_error *hand_over_copy(reading *r, wf_error *(*copy)(void *argument), weft_value **value) {
    wf_error *error = wf_session_look(r->weights.session, copy, r);
    return wf_hand_over_value(error, &r->result, &r->storage, value);
}

static wf_error *take_ids(const wf_weights *weights, const weft_value *given, wf_value *ids) {
    WF_TRY(wf_from_public_value(given, ids));
    wf_dtype dtype = ids->type.dtype;
    bool wide = weights->key == WF_ID128;
    bool fits = wide ? dtype == WF_ID128 : dtype == WF_ID || dtype == WF_INT32 || dtype == WF_INT64;
    if (fits && ids->type.kind == WF_DENSE && ids->type.shape.rank == 1)
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT, "the ids of %s are a dense vector of %s, not %s",
                   wf_quote(weights->node->name).text, wide ? "id128" : "ids or integers",
                   wf_type_text(&ids->type).text);
}

weft_error *weft_session_get_variable(weft_session *session, const char *name, weft_value **value) {
    WF_REQUIRE(session);
    WF_REQUIRE(name);
    WF_REQUIRE(value);
    *value = NULL;
    reading r = {0};
    WF_TRY(wf_weights_find(session, name, WF_A_VARIABLE, &r.weights));
    return hand_over_copy(&r, copy_variable, value);
}

static wf_error *set_variable(wf_session *session, const char *name, const weft_value *value) {
    wf_weights weights;
    wf_value tensor;
    WF_TRY(wf_weights_find(session, name, WF_A_VARIABLE, &weights));
    WF_TRY(wf_from_public_value(value, &tensor));
    return wf_error_recode(wf_weights_write_tensor(&weights, NULL, &tensor, NULL),
                           WF_INVALID_ARGUMENT);
}

weft_error *weft_session_set_variable(weft_session *session, const char *name,
                                      const weft_value *value) {
    WF_REQUIRE(session);
    WF_REQUIRE(name);
    WF_REQUIRE(value);
    wf_group_begin(session->env.group);
    return wf_group_end(session->env.group, set_variable(session, name, value));
}

weft_error *weft_session_get_ids(weft_session *session, const char *table, weft_value **ids) {
    WF_REQUIRE(session);
    WF_REQUIRE(table);
    WF_REQUIRE(ids);
    *ids = NULL;
    reading r = {0};
    WF_TRY(wf_weights_find(session, table, WF_A_TABLE, &r.weights));
    return hand_over_copy(&r, copy_ids, ids);
}

weft_error *weft_session_get_rows(weft_session *session, const char *table, const weft_value *ids,
                                  weft_value **rows, bool *found) {
    WF_REQUIRE(session);
    WF_REQUIRE(table);
    WF_REQUIRE(ids);
    WF_REQUIRE(rows);
    WF_USE_EXACT_FLOATS();
    *rows = NULL;
    reading r = {0};
    r.found = found;
    WF_TRY(wf_weights_find(session, table, WF_A_TABLE, &r.weights));
    WF_TRY(take_ids(&r.weights, ids, &r.ids));
    return hand_over_copy(&r, copy_rows, rows);
}

static wf_error *set_rows(wf_session *session, const char *table, const weft_value *ids,
                          const weft_value *rows) {
    wf_weights weights;
    wf_value keys;
    wf_value tensor;
    WF_TRY(wf_weights_find(session, table, WF_A_TABLE, &weights));
    WF_TRY(take_ids(&weights, ids, &keys));
    WF_TRY(wf_from_public_value(rows, &tensor));
    return wf_error_recode(wf_weights_write_tensor(&weights, &keys, &tensor, NULL),
                           WF_INVALID_ARGUMENT);
}

weft_error *weft_session_set_rows(weft_session *session, const char *table, const weft_value *ids,
                                  const weft_value *rows) {
    WF_REQUIRE(session);
    WF_REQUIRE(table);
    WF_REQUIRE(ids);
    WF_REQUIRE(rows);
    wf_group_begin(session->env.group);
    return wf_group_end(session->env.group, set_rows(session, table, ids, rows));
}
