#include "ops/table_access.h"

#include <string.h>

#include "ops/click_table.h"

wf_table_facts wf_table_describe(const void *table) {
    const wf_embedding_table *self = table;
    const wf_rows *rows = &self->rows;
    size_t bytes = wf_table_bytes(&rows->table) + wf_saved_rows_bytes(&rows->saved) +
                   WF_PARTITIONS * self->policy.sightings.partition_bytes;
    wf_table_facts facts = {rows->table.size, rows->dim, bytes,
                            rows->fixed_rows, rows->key, wf_rows_precision(rows)};
    if (self->clicks) {
        facts.dim += self->clicks->vectors.dim;
        facts.precision = wf_rows_precision(&self->clicks->vectors);
        facts.bytes += wf_table_bytes(&self->clicks->vectors.table) +
                       wf_saved_rows_bytes(&self->clicks->vectors.saved);
    }
    return facts;
}

wf_error *wf_table_all_ids(const void *table, wf_value *ids, wf_storage *storage) {
    const wf_rows *rows = &((const wf_embedding_table *)table)->rows;
    *ids = (wf_value){.type.dtype = rows->key};
    WF_TRY(wf_value_alloc_dense(ids, storage, &WF_SHAPE((int64_t)rows->table.size)));
    wf_rows_list_ids(rows, ids->data);
    return NULL;
}

// The ids as the table's keys, and their rows or NULL.
typedef struct {
    wf_arena memory;
    size_t count;
    uint64_t *ids;
    float **found;
} search;

static wf_error *take_ids(const wf_rows *rows, const wf_value *ids, search *s) {
    bool wide = ids->type.dtype == WF_ID128;
    if (wide != (rows->key == WF_ID128) || ids->type.dtype == WF_FLOAT32 ||
        ids->type.dtype == WF_STRING)
        return wf_fail(WF_INVALID_ARGUMENT, "the ids are %s, but the \"key\" of \"%s\" is %s",
                       wf_dtype_name(ids->type.dtype), rows->name, wf_dtype_name(rows->key));
    s->count = wf_value_count(ids);
    WF_TRY(wf_arena_alloc(&s->memory, &s->ids, s->count, wf_dtype_size(rows->key)));
    WF_TRY(WF_ARENA_NEW(&s->memory, &s->found, s->count));
    if (wide)
        memcpy(s->ids, ids->data, s->count * sizeof(wf_id128));
    else
        wf_copy_ids(ids, s->ids);
    return NULL;
}

static wf_error *read_rows(const wf_embedding_table *table, const wf_value *ids, search *s,
                           float *out, bool *found) {
    const wf_rows *rows = &table->rows;
    WF_TRY(take_ids(rows, ids, s));
    if (table->clicks)
        wf_click_read(table, s->ids, s->count, s->found, out);
    else
        wf_rows_read(rows, s->ids, s->count, (wf_row_room){out, rows->dim}, s->found);
    for (size_t i = 0; i < s->count; i++)
        found[i] = s->found[i] != NULL;
    return NULL;
}

wf_error *wf_table_read(const void *table, const wf_value *ids, float *rows, bool *found) {
    search s = {0};
    wf_error *error = read_rows(table, ids, &s, rows, found);
    wf_arena_free(&s.memory);
    return error;
}

// Otherwise the next step would silently evict what was just written.
static wf_error *check_cap(const wf_embedding_table *table, const search *s) {
    size_t most = table->policy.most_rows;
    size_t size = table->rows.table.size;
    for (size_t i = 0; i < s->count; i++)
        size += s->found[i] == NULL;
    if (!most || size <= WF_MAX(most, table->rows.table.size))
        return NULL;
    return wf_fail(WF_BAD_DATA, "\"%s\" would have %zu rows, but its \"max_bytes\" allows %zu",
                   table->rows.name, size, most);
}

static wf_error *make_room(wf_rows *rows, const search *s) {
    if (!rows->table.indexed)
        return wf_rows_reserve_missing(rows, s->ids, s->count, s->found, NULL);
    for (size_t i = 0; i < s->count; i++)
        if (!s->found[i])
            return wf_rows_refuse_id(rows, s->ids[i]);
    return NULL;
}

// Leaves in the search only this rank's ids, and gives the place that each had.
static wf_error *keep_own(const wf_rows *rows, search *s, size_t **places) {
    size_t bytes = wf_dtype_size(rows->key);
    size_t kept = 0;
    WF_TRY(WF_ARENA_NEW(&s->memory, places, s->count));
    for (size_t i = 0; i < s->count; i++) {
        if (wf_owner_of(&rows->share.owners, wf_rows_id(rows, s->ids, i)) != rows->share.rank)
            continue;
        memmove((char *)s->ids + kept * bytes, (char *)s->ids + i * bytes, bytes);
        (*places)[kept++] = i;
    }
    s->count = kept;
    return NULL;
}

static wf_error *prepare_to_write(wf_embedding_table *table, const wf_value *ids, search *s,
                                  size_t **places) {
    wf_rows *rows = &table->rows;
    if (table->clicks)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "\"%s\" is a click table, whose rows only training can set", rows->name);
    WF_TRY(take_ids(rows, ids, s));
    WF_TRY(keep_own(rows, s, places));
    wf_rows_find_weights(rows, s->ids, 0, s->count, (wf_row_room){0}, s->found);
    WF_TRY(check_cap(table, s));
    return make_room(rows, s);
}

static wf_error *write_rows(wf_embedding_table *table, wf_group *group, const wf_value *ids,
                            search *s, const float *all_values) {
    wf_rows *rows = &table->rows;
    size_t *places = NULL;
    WF_TRY(wf_group_agree(group, prepare_to_write(table, ids, s, &places)));
    for (size_t i = 0; places && i < s->count; i++) {
        const float *values = all_values + places[i] * rows->dim;
        if (s->found[i])
            memcpy(s->found[i], values, rows->dim * sizeof *values);
        else
            s->found[i] = wf_rows_create(rows, s->ids, i, rows->table.size++, values);
        wf_table_adopt(table, s->found[i]);
    }
    wf_policy_stamp_between_steps(&table->policy, s->found, s->count);
    return NULL;
}

wf_error *wf_table_write(void *table, wf_group *group, const wf_value *ids, const float *rows) {
    search s = {0};
    wf_error *error = write_rows(table, group, ids, &s, rows);
    wf_arena_free(&s.memory);
    return error;
}
