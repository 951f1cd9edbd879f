#include "ops/saved_rows.h"

wf_error *wf_row_names_make(wf_row_names *names, const char *table, wf_arena *arena) {
    names->values = table;
    WF_TRY(wf_arena_format(arena, &names->ids, "%s:ids", table));
    WF_TRY(wf_arena_format(arena, &names->interleave, "%s:interleave", table));
    WF_TRY(wf_arena_format(arena, &names->scales, "%s:scales", table));
    WF_TRY(wf_arena_format(arena, &names->ids_hash, "%s:ids_hash", table));
    return wf_arena_format(arena, &names->index, "%s:index", table);
}

// ---- Opening

static wf_error *open_ids(wf_saved_rows *rows, const wf_row_names *names,
                          const wf_tensor_file *saved) {
    wf_row_index *index = &rows->index;
    wf_type type = wf_saved_ids_type(rows->key, WF_RUNTIME_DIM);
    WF_TRY(wf_tensor_file_rows(saved, names->ids, &type, &index->ids));
    rows->whole_count = index->ids.count;
    WF_TRY(wf_row_share_pick_ids(&rows->share, &index->ids, &rows->picks));
    wf_row_picks_apply(&rows->picks, &index->ids);
    if (rows->picks.numbers || !wf_tensor_file_has(saved, names->index))
        return NULL;
    wf_value hash = {0};
    type = wf_dense_type(WF_ID, WF_SCALAR);
    if (wf_tensor_file_has(saved, names->ids_hash))
        WF_TRY(wf_tensor_file_get(saved, names->ids_hash, &type, &hash));
    rows->ids_hash = hash.data;
    type = wf_dense_type(WF_ID, WF_SHAPE((int64_t)wf_row_index_slot_count(index->ids.count)));
    return wf_tensor_file_rows(saved, names->index, &type, &index->slots);
}

static wf_error *pick_from_array(wf_saved_rows *rows, const wf_row_names *names,
                                 const wf_tensor_file *saved) {
    wf_value runs = {.type = wf_dense_type(WF_ID, WF_SCALAR), .data = &(uint64_t){1}};
    if (wf_tensor_file_has(saved, names->interleave))
        WF_TRY(wf_tensor_file_get(saved, names->interleave, &runs.type, &runs));
    if (*(const uint64_t *)runs.data == 0)
        return wf_fail(WF_BAD_MODEL, "tensor %s is 0", wf_quote(names->interleave).text);
    rows->whole_count = rows->fixed_rows;
    return wf_row_share_pick_array(&rows->share, *(const uint64_t *)runs.data, &rows->picks);
}

static wf_error *get_picked(const wf_saved_rows *rows, const wf_tensor_file *saved,
                            const char *name, wf_type type, wf_tensor_rows *picked) {
    WF_TRY(wf_tensor_file_rows(saved, name, &type, picked));
    wf_row_picks_apply(&rows->picks, picked);
    return NULL;
}

wf_error *wf_saved_rows_plane(const wf_saved_rows *rows, const wf_tensor_file *saved,
                              const char *name, wf_dtype dtype, size_t width,
                              wf_tensor_rows *plane) {
    wf_shape shape = WF_SHAPE((int64_t)rows->whole_count, (int64_t)width);
    return get_picked(rows, saved, name, wf_dense_type(dtype, shape), plane);
}

static wf_error *open_values(wf_saved_rows *rows, const wf_row_names *names,
                             const wf_tensor_file *saved) {
    const wf_type *stored = wf_tensor_file_type(saved, names->values);
    bool narrow = stored && (stored->dtype == WF_FLOAT16 || stored->dtype == WF_INT8);
    wf_dtype dtype = narrow ? stored->dtype : WF_FLOAT32;
    WF_TRY(wf_saved_rows_plane(rows, saved, names->values, dtype, rows->dim, &rows->values));
    if (dtype != WF_INT8)
        return NULL;
    wf_type type = wf_dense_type(WF_FLOAT32, WF_SHAPE((int64_t)rows->whole_count));
    return get_picked(rows, saved, names->scales, type, &rows->scales);
}

wf_error *wf_saved_rows_open(wf_saved_rows *rows, const wf_row_names *names,
                             const wf_tensor_file *saved) {
    bool indexed = rows->fixed_rows != 0;
    if (wf_tensor_file_has(saved, names->values) &&
        indexed == wf_tensor_file_has(saved, names->ids))
        return wf_fail(WF_BAD_MODEL, "the table was saved %s \"rows\"",
                       indexed ? "without" : "with");
    WF_TRY(indexed ? pick_from_array(rows, names, saved) : open_ids(rows, names, saved));
    return open_values(rows, names, saved);
}

wf_error *wf_saved_rows_index(wf_saved_rows *rows) {
    if (rows->fixed_rows || rows->index.slots.count)
        return NULL;
    rows->owns_slots = true;
    return wf_row_index_build(&rows->index);
}

void wf_saved_rows_free(const wf_saved_rows *rows) {
    wf_free(rows->picks.numbers);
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

void wf_saved_rows_number(const wf_saved_rows *rows, const uint64_t *ids, size_t count,
                          size_t *numbers) {
    if (!rows->fixed_rows) {
        wf_row_index_find(&rows->index, ids, count, numbers);
        return;
    }
    const wf_row_share share = rows->share;
    for (size_t i = 0; i < count; i++) {
        size_t number = wf_row_share_number(&share, ids[i]);
        numbers[i] = number < share.count ? number : WF_NO_ROW;
    }
}

static void prefetch_rows(const wf_saved_rows *rows, const size_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] == WF_NO_ROW)
            continue;
        __builtin_prefetch(wf_tensor_row(&rows->values, numbers[i]));
        if (rows->scales.count)
            __builtin_prefetch(wf_tensor_row(&rows->scales, numbers[i]));
    }
}

static void widen_rows(const wf_saved_rows *rows, const size_t *numbers, size_t count,
                       wf_row_room room, const float **found) {
    for (size_t i = 0; i < count; i++) {
        if (i % WF_INDEX_BATCH == 0)
            prefetch_rows(rows, numbers + i, WF_MIN(count - i, WF_INDEX_BATCH));
        float *own = room.floats + i * room.stride;
        found[i] = numbers[i] == WF_NO_ROW ? NULL : wf_saved_row(rows, numbers[i], own);
    }
}

// Which ids are absent cannot be predicted, so they choose without a branch. Row 0 must exist.
static void point_at_rows(wf_tensor_rows values, const size_t *numbers, size_t count,
                          const float **found) {
    for (size_t i = 0; i < count; i++) {
        size_t present = numbers[i] != WF_NO_ROW;
        const float *choices[] = {NULL, wf_tensor_row(&values, numbers[i] & -present)};
        found[i] = choices[present];
    }
    wf_prefetch_all((const void *const *)found, count);
}

void wf_saved_rows_read(const wf_saved_rows *rows, const size_t *numbers, size_t count,
                        wf_row_room room, const float **found) {
    if (rows->values.count == 0)
        for (size_t i = 0; i < count; i++)
            found[i] = NULL;
    else if (wf_saved_rows_are_narrow(rows))
        widen_rows(rows, numbers, count, room, found);
    else
        point_at_rows(rows->values, numbers, count, found);
}

void wf_saved_rows_find(const wf_saved_rows *rows, const uint64_t *ids, size_t count,
                        wf_row_room room, const float **found) {
    size_t words = rows->key == WF_ID128 ? 2 : 1;
    for (size_t first = 0; first < count; first += WF_INDEX_BATCH) {
        size_t numbers[WF_INDEX_BATCH];
        size_t batch = WF_MIN(count - first, WF_INDEX_BATCH);
        wf_saved_rows_number(rows, ids + first * words, batch, numbers);
        wf_saved_rows_read(rows, numbers, batch, wf_row_room_from(room, first), found + first);
    }
}
