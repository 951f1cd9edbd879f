#include "ops/rows_export.h"

#include "backends/cpu/narrow.h"
#include "ops/parameter.h"

// A row as it is read, and as it is stored.
typedef struct {
    const wf_rows *rows;
    wf_tensor_sink *sink;
    float *room;
    void *narrow;
} row_writer;

typedef enum { AS_FP32, AS_FP16, AS_INT8, AS_SCALE } row_form;

static wf_error *write_row(const row_writer *out, const float *weights, row_form form) {
    size_t dim = out->rows->dim;
    WF_TRY(wf_parameter_check_saved(out->rows->name, weights, dim));
    switch (form) {
    case AS_FP16:
        if (!wf_narrow_to_fp16(weights, out->narrow, dim))
            return wf_fail(
                WF_NOT_FINITE,
                "\"%s\" has a weight beyond fp16's range of ±65504; keep its rows as fp32",
                out->rows->name);
        return wf_tensor_sink_write(out->sink, out->narrow, dim * sizeof(uint16_t));
    case AS_INT8:
        wf_narrow_to_int8(weights, out->narrow, dim);
        return wf_tensor_sink_write(out->sink, out->narrow, dim);
    case AS_SCALE:
        return wf_tensor_sink_write(out->sink, &(float){wf_int8_scale(weights, dim)},
                                    sizeof(float));
    default:
        return wf_tensor_sink_write(out->sink, weights, dim * sizeof *weights);
    }
}

static wf_error *write_rows(wf_tensor_sink *sink, const void *source, size_t form) {
    const wf_rows *rows = source;
    row_writer out = {.rows = rows, .sink = sink};
    WF_TRY(WF_NEW(&out.room, 2 * rows->dim));
    out.narrow = out.room + rows->dim;
    wf_error *error = NULL;
    for (size_t n = 0; !error && n < rows->table.size; n++)
        error = write_row(&out, wf_rows_weights(rows, n, out.room), (row_form)form);
    wf_free(out.room);
    return error;
}

static wf_error *write_slots(wf_tensor_sink *sink, const wf_rows *rows, const void *ids) {
    wf_row_index index = {
        .ids = {.count = rows->table.size, .row_bytes = wf_dtype_size(rows->key), .base = ids}};
    wf_error *error = wf_row_index_build(&index);
    if (!error)
        error = wf_tensor_sink_write(sink, index.slots.base, index.slots.count * sizeof(uint64_t));
    wf_row_index_free(&index);
    return error;
}

static wf_error *write_hash(wf_tensor_sink *sink, const wf_rows *rows, const void *ids) {
    uint64_t hash = wf_hash_bytes(ids, rows->table.size * wf_dtype_size(rows->key), 0);
    return wf_tensor_sink_write(sink, &hash, sizeof hash);
}

enum { SLOTS, HASH };

static wf_error *write_from_ids(wf_tensor_sink *sink, const void *source, size_t what) {
    const wf_rows *rows = source;
    size_t count = rows->table.size;
    void *ids = NULL;
    WF_TRY(wf_pages_alloc(&ids, count, wf_dtype_size(rows->key)));
    wf_rows_list_ids(rows, ids);
    wf_error *error = what == SLOTS ? write_slots(sink, rows, ids) : write_hash(sink, rows, ids);
    wf_pages_free(ids, count * wf_dtype_size(rows->key));
    return error;
}

static wf_dtype stored_dtype(const wf_rows *rows, wf_dtype wanted) {
    if (rows->holds_counts)
        return WF_FLOAT32;
    bool scale_pays = rows->dim + sizeof(float) < rows->dim * sizeof(uint16_t);
    return wanted == WF_INT8 && !scale_pays ? WF_FLOAT16 : wanted;
}

wf_error *wf_rows_export(const wf_rows *rows, wf_tensor_writer *writer) {
    const wf_row_names *names = &rows->names;
    size_t count = rows->table.size;
    wf_dtype dtype = stored_dtype(rows, wf_tensor_writer_form(writer)->rows);
    row_form form = dtype == WF_INT8 ? AS_INT8 : dtype == WF_FLOAT16 ? AS_FP16 : AS_FP32;
    wf_type type = wf_dense_type(dtype, WF_SHAPE((int64_t)count, (int64_t)rows->dim));
    WF_TRY(wf_tensor_writer_add(writer, names->values, &type, write_rows, rows, form));
    type = wf_dense_type(WF_FLOAT32, WF_SHAPE((int64_t)count));
    if (form == AS_INT8)
        WF_TRY(wf_tensor_writer_add(writer, names->scales, &type, write_rows, rows, AS_SCALE));
    if (rows->table.indexed)
        return NULL;
    WF_TRY(wf_rows_save_ids(rows, writer));
    type = wf_dense_type(WF_ID, WF_SCALAR);
    WF_TRY(wf_tensor_writer_add(writer, names->ids_hash, &type, write_from_ids, rows, HASH));
    type = wf_dense_type(WF_ID, WF_SHAPE((int64_t)wf_row_index_slot_count(count)));
    return wf_tensor_writer_add(writer, names->index, &type, write_from_ids, rows, SLOTS);
}
