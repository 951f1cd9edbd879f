#include "ops/saved_rows.h"

wf_error *wf_row_names_make(wf_row_names *names, const char *table, wf_arena *arena) {
    names->values = table;
    WF_TRY(wf_arena_format(arena, &names->ids, "%s:ids", table));
    WF_TRY(wf_arena_format(arena, &names->scales, "%s:scales", table));
    return wf_arena_format(arena, &names->index, "%s:index", table);
}

// ---- Opening

static wf_error *open_ids(wf_saved_rows *rows, const wf_row_names *names,
                          const wf_tensor_file *saved) {
    wf_row_index *index = &rows->index;
    wf_type type = wf_saved_ids_type(rows->key, WF_RUNTIME_DIM);
    WF_TRY(wf_tensor_file_rows(saved, names->ids, &type, &index->ids));
    if (!wf_tensor_file_has(saved, names->index))
        return NULL;
    type = wf_dense_type(WF_ID, WF_SHAPE((int64_t)wf_row_index_slot_count(index->ids.count)));
    return wf_tensor_file_rows(saved, names->index, &type, &index->slots);
}

static wf_error *open_values(wf_saved_rows *rows, const wf_row_names *names,
                             const wf_tensor_file *saved) {
    int64_t count = (int64_t)(rows->fixed_rows ? rows->fixed_rows : rows->index.ids.count);
    const wf_type *stored = wf_tensor_file_type(saved, names->values);
    bool narrow = stored && (stored->dtype == WF_FLOAT16 || stored->dtype == WF_INT8);
    wf_type type =
        wf_dense_type(narrow ? stored->dtype : WF_FLOAT32, WF_SHAPE(count, (int64_t)rows->dim));
    WF_TRY(wf_tensor_file_rows(saved, names->values, &type, &rows->values));
    if (type.dtype != WF_INT8)
        return NULL;
    type = wf_dense_type(WF_FLOAT32, WF_SHAPE(count));
    return wf_tensor_file_rows(saved, names->scales, &type, &rows->scales);
}

wf_error *wf_saved_rows_open(wf_saved_rows *rows, const wf_row_names *names,
                             const wf_tensor_file *saved) {
    bool indexed = rows->fixed_rows != 0;
    if (wf_tensor_file_has(saved, names->values) &&
        indexed == wf_tensor_file_has(saved, names->ids))
        return wf_fail(WF_BAD_MODEL, "the table was saved %s \"rows\"",
                       indexed ? "without" : "with");
    if (!indexed)
        WF_TRY(open_ids(rows, names, saved));
    return open_values(rows, names, saved);
}

wf_error *wf_saved_rows_index(wf_saved_rows *rows) {
    if (rows->fixed_rows || rows->index.slots.count)
        return NULL;
    rows->owns_slots = true;
    return wf_row_index_build(&rows->index);
}

void wf_saved_rows_free(const wf_saved_rows *rows) {
    if (rows->owns_slots)
        wf_row_index_free(&rows->index);
}

// ---- Reading

const float *wf_saved_row(const wf_saved_rows *rows, size_t n, float *room) {
    const void *row = wf_tensor_row(&rows->values, n);
    if (!wf_saved_rows_are_narrow(rows))
        return row;
    if (rows->values.type.dtype == WF_FLOAT16)
        rows->cpu->widen_fp16(row, room, rows->dim);
    else
        rows->cpu->widen_int8(row, *(const float *)wf_tensor_row(&rows->scales, n), room,
                              rows->dim);
    return room;
}

static void number_rows(const wf_saved_rows *rows, const uint64_t *ids, size_t count,
                        size_t *numbers) {
    if (!rows->fixed_rows) {
        wf_row_index_find(&rows->index, ids, count, &rows->values, numbers);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        numbers[i] = ids[i] < rows->fixed_rows ? ids[i] : WF_NO_ROW;
        if (numbers[i] != WF_NO_ROW)
            __builtin_prefetch(wf_tensor_row(&rows->values, numbers[i]));
    }
}

void wf_saved_rows_find(const wf_saved_rows *rows, const uint64_t *ids, size_t count,
                        wf_row_room room, const float **found) {
    size_t words = rows->key == WF_ID128 ? 2 : 1;
    bool narrow = wf_saved_rows_are_narrow(rows);
    for (size_t first = 0; first < count; first += WF_INDEX_BATCH) {
        size_t numbers[WF_INDEX_BATCH];
        size_t batch = WF_MIN(count - first, WF_INDEX_BATCH);
        number_rows(rows, ids + first * words, batch, numbers);
        for (size_t i = 0; rows->scales.count && i < batch; i++)
            if (numbers[i] != WF_NO_ROW)
                __builtin_prefetch(wf_tensor_row(&rows->scales, numbers[i]));
        for (size_t i = 0; i < batch; i++) {
            float *own = narrow ? room.floats + (first + i) * room.stride : NULL;
            found[first + i] = numbers[i] == WF_NO_ROW ? NULL : wf_saved_row(rows, numbers[i], own);
        }
    }
}
