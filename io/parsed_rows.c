#include "io/parsed_rows.h"

#include <stdatomic.h>
#include <string.h>

// A copy of one batch's outputs.
typedef struct {
    wf_arena memory;
    const bool *wanted;
    wf_value *columns;
    size_t slots; // how many point to its rows
} block;

typedef struct wf_parsed_row {
    block *batch;
    size_t index;
} parsed_row;

static void free_block(block *b) {
    wf_arena_free(&b->memory);
    wf_free(b);
}

void wf_parsed_slot_free(wf_parsed_slot *slot) {
    const parsed_row *row = atomic_load(&slot->row);
    if (row && --row->batch->slots == 0)
        free_block(row->batch);
}

static const parsed_row *row_of(const wf_record *record) {
    return record->parsed ? atomic_load_explicit(&record->parsed->row, memory_order_acquire) : NULL;
}

// ---- Fetching

// The elements, or bags, in one row.
static size_t row_width(const wf_value *column) {
    return wf_shape_span(&column->type.shape, 1, column->type.shape.rank);
}

static wf_error *gather_dense(const wf_records *records, size_t column, wf_value *out,
                              wf_storage *storage) {
    WF_TRY(wf_value_alloc_dense(out, storage, &out->type.shape));
    size_t bytes = row_width(out) * wf_dtype_size(out->type.dtype);
    for (size_t r = 0; r < records->count; r++) {
        const parsed_row *row = row_of(&records->items[r]);
        memcpy((char *)out->data + r * bytes,
               (const char *)row->batch->columns[column].data + row->index * bytes, bytes);
    }
    return NULL;
}

static void append_bags(const wf_value *from, size_t first_bag, size_t bags, wf_value *out,
                        int32_t *offsets) {
    const int32_t *own = from->offsets + first_bag;
    size_t size = wf_dtype_size(out->type.dtype);
    size_t entries = (size_t)(own[bags] - own[0]);
    memcpy((char *)out->data + (size_t)offsets[0] * size,
           (const char *)from->data + (size_t)own[0] * size, entries * size);
    if (from->weights)
        memcpy(out->weights + offsets[0], from->weights + own[0], entries * sizeof(float));
    else if (out->weights)
        wf_fill_floats(out->weights + offsets[0], entries, 1);
    int32_t shift = offsets[0] - own[0];
    for (size_t bag = 1; bag <= bags; bag++)
        offsets[bag] = own[bag] + shift;
}

static wf_error *gather_sparse(const wf_records *records, size_t column, wf_value *out,
                               wf_storage *storage) {
    size_t width = row_width(out);
    size_t entries = 0;
    bool weighted = false;
    for (size_t r = 0; r < records->count; r++) {
        const parsed_row *row = row_of(&records->items[r]);
        const wf_value *from = &row->batch->columns[column];
        entries +=
            (size_t)(from->offsets[(row->index + 1) * width] - from->offsets[row->index * width]);
        weighted |= from->weights != NULL;
    }
    WF_TRY(wf_value_alloc_sparse(out, storage, &out->type.shape, entries, weighted));
    out->offsets[0] = 0;
    for (size_t r = 0; r < records->count; r++) {
        const parsed_row *row = row_of(&records->items[r]);
        append_bags(&row->batch->columns[column], row->index * width, width, out,
                    out->offsets + r * width);
    }
    return NULL;
}

wf_error *wf_parsed_rows_fetch(const wf_records *records, const wf_parse_outputs *outputs,
                               size_t count, bool *found) {
    const parsed_row *row = NULL;
    *found = false;
    for (size_t r = 0; r < records->count; r++) {
        row = row_of(&records->items[r]);
        if (!row || row->batch->wanted != outputs->wanted)
            return NULL;
    }
    for (size_t i = 0; row && i < count; i++) {
        if (!outputs->wanted[i])
            continue;
        wf_value *out = &outputs->values[i];
        out->type = row->batch->columns[i].type;
        out->type.shape.dims[0] = (int64_t)records->count;
        WF_TRY((out->type.kind == WF_SPARSE ? gather_sparse : gather_dense)(records, i, out,
                                                                            outputs->storage[i]));
    }
    *found = row != NULL;
    return NULL;
}

// ---- Keeping

// Replaces the pointer at `pointer`, unless it is NULL, with one to a copy.
static wf_error *duplicate(wf_arena *memory, void *pointer, size_t count, size_t size) {
    const void *original = NULL;
    void *copy = NULL;
    memcpy(&original, pointer, sizeof original);
    if (!original)
        return NULL;
    WF_TRY(wf_arena_alloc(memory, &copy, count, size));
    memcpy(copy, original, count * size);
    memcpy(pointer, &copy, sizeof copy);
    return NULL;
}

static wf_error *duplicate_value(wf_arena *memory, wf_value *value) {
    size_t entries = wf_value_entries(value);
    WF_TRY(duplicate(memory, &value->data, entries, wf_dtype_size(value->type.dtype)));
    WF_TRY(duplicate(memory, &value->offsets, wf_value_count(value) + 1, sizeof(int32_t)));
    WF_TRY(duplicate(memory, &value->weights, entries, sizeof(float)));
    wf_string *strings = value->data;
    for (size_t i = 0; value->type.dtype == WF_STRING && i < entries; i++)
        WF_TRY(duplicate(memory, &strings[i].bytes, strings[i].size, 1));
    return NULL;
}

static wf_error *fill_block(block *b, const wf_records *records, const wf_parse_outputs *outputs,
                            size_t count) {
    parsed_row *rows = NULL;
    b->wanted = outputs->wanted;
    WF_TRY(WF_ARENA_NEW(&b->memory, &b->columns, count));
    WF_TRY(WF_ARENA_NEW(&b->memory, &rows, records->count));
    for (size_t i = 0; i < count; i++) {
        b->columns[i] = outputs->values[i];
        if (outputs->wanted[i])
            WF_TRY(duplicate_value(&b->memory, &b->columns[i]));
    }
    for (size_t r = 0; r < records->count; r++) {
        const parsed_row *empty = NULL;
        rows[r] = (parsed_row){b, r};
        b->slots +=
            atomic_compare_exchange_strong(&records->items[r].parsed->row, &empty, &rows[r]);
    }
    return NULL;
}

static bool is_worth_keeping(const wf_records *records, const wf_parse_outputs *outputs,
                             size_t count) {
    if (records->count == 0 || !records->items[0].parsed)
        return false;
    for (size_t i = 0; i < count; i++) {
        const wf_value *value = &outputs->values[i];
        if (outputs->wanted[i] &&
            (value->type.shape.dims[0] != (int64_t)records->count || value->positions))
            return false;
    }
    for (size_t r = 0; r < records->count; r++)
        if (!row_of(&records->items[r]))
            return true;
    return false;
}

wf_error *wf_parsed_rows_keep(const wf_records *records, const wf_parse_outputs *outputs,
                              size_t count) {
    if (!is_worth_keeping(records, outputs, count))
        return NULL;
    block *b = NULL;
    WF_TRY(WF_NEW(&b, 1));
    wf_error *error = fill_block(b, records, outputs, count);
    if (b->slots == 0)
        free_block(b);
    return error;
}
