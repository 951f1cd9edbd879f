#include "ops/rows.h"

#include <inttypes.h>
#include <string.h>

#include "ops/parameter.h"

static size_t plane_floats(const wf_plane *plane) {
    return plane->width * wf_dtype_size(plane->dtype) / sizeof(float);
}

wf_error *wf_rows_add_plane(wf_rows *rows, const char *part, wf_plane plane, size_t *offset) {
    WF_TRY(WF_GROW(&rows->planes, &rows->plane_capacity, rows->plane_count + 1));
    if (!plane.name)
        WF_TRY(wf_arena_format(&rows->memory, &plane.name, "%s:%s", rows->name, part));
    plane.offset = rows->stride;
    rows->stride += plane_floats(&plane);
    rows->planes[rows->plane_count++] = plane;
    if (offset)
        *offset = plane.offset;
    return NULL;
}

static wf_type plane_type(const wf_rows *rows, const wf_plane *plane) {
    return wf_dense_type(plane->dtype, WF_SHAPE((int64_t)rows->table.size, (int64_t)plane->width));
}

wf_error *wf_rows_refuse_id(const wf_rows *rows, uint64_t id) {
    return wf_fail(WF_BAD_DATA, "id %" PRId64 " is outside \"%s\", whose ids go from 0 to %zu",
                   (int64_t)id, rows->name, rows->table.size - 1);
}

// ---- Opening

static wf_error *make_blank(wf_rows *rows) {
    WF_TRY(WF_ARENA_NEW(&rows->memory, &rows->blank, rows->stride));
    for (const wf_plane *plane = rows->planes; plane < rows->planes + rows->plane_count; plane++)
        wf_fill_floats(rows->blank + plane->offset, plane_floats(plane), plane->initial);
    return WF_ARENA_NEW(&rows->memory, &rows->zeros, rows->dim);
}

static wf_error *restore_wide_ids(wf_rows *rows, const wf_environment *env,
                                  const wf_tensor_file *saved) {
    wf_type type = wf_dense_type(WF_ID, WF_SHAPE(WF_RUNTIME_DIM, 2));
    wf_value ids;
    WF_TRY(wf_tensor_file_get(saved, rows->ids_name, &type, &ids));
    size_t count = (size_t)ids.type.shape.dims[0];
    uint64_t *folded = NULL;
    WF_TRY(WF_NEW(&folded, count));
    for (size_t i = 0; i < count; i++)
        folded[i] = wf_rows_id(rows, ids.data, i);
    wf_error *error = wf_table_restore(&rows->table, folded, count, true, env->workers);
    wf_free(folded);
    return error;
}

static wf_error *restore_ids(wf_rows *rows, const wf_environment *env,
                             const wf_tensor_file *saved) {
    bool indexed = rows->table.indexed;
    if (wf_tensor_file_has(saved, rows->name) &&
        indexed == wf_tensor_file_has(saved, rows->ids_name))
        return wf_fail(WF_BAD_MODEL, "the table was saved %s \"rows\"",
                       indexed ? "without" : "with");
    if (indexed)
        return NULL;
    if (rows->key == WF_ID128)
        return restore_wide_ids(rows, env, saved);
    wf_type type = wf_dense_type(WF_ID, WF_SHAPE(WF_RUNTIME_DIM));
    wf_value ids;
    WF_TRY(wf_tensor_file_get(saved, rows->ids_name, &type, &ids));
    return wf_table_restore(&rows->table, ids.data, wf_value_count(&ids), false, env->workers);
}

typedef struct {
    const wf_rows *rows;
    const wf_plane *plane;
    const float *values;
    size_t step; // from one row's values to the next; 0 repeats one row
} plane_copy;

static void copy_tile(void *context, size_t begin, size_t end) {
    const plane_copy *copy = context;
    for (size_t r = begin; r < end; r++)
        memcpy(wf_rows_at(copy->rows, r) + copy->plane->offset, copy->values + r * copy->step,
               plane_floats(copy->plane) * sizeof(float));
}

static void copy_to_rows(plane_copy copy, const wf_environment *env) {
    wf_parallel_for(env->workers, copy.rows->table.size, wf_grain(plane_floats(copy.plane)),
                    copy_tile, &copy);
}

// Only an indexed table starts with rows. Initializers fill them in the order of their ids.
static wf_error *initialize_weights(const wf_rows *rows, const wf_environment *env) {
    wf_matrix weights = {wf_table_row(&rows->table, 0), rows->table.size, rows->dim, rows->stride};
    if (rows->interleave <= 1) {
        wf_init_fill(rows->init, rows->random_key, env, &weights);
        return NULL;
    }
    weights.stride = rows->dim;
    WF_TRY(wf_alloc(&weights.data, weights.rows, rows->dim * sizeof(float)));
    wf_init_fill(rows->init, rows->random_key, env, &weights);
    copy_to_rows((plane_copy){rows, rows->planes, weights.data, rows->dim}, env);
    wf_free(weights.data);
    return NULL;
}

static wf_error *fill_plane(const wf_rows *rows, const wf_plane *plane, const wf_environment *env,
                            const wf_tensor_file *saved) {
    bool is_weights = plane == rows->planes;
    if (!saved && is_weights)
        return initialize_weights(rows, env);
    plane_copy copy = {rows, plane, rows->blank + plane->offset, 0};
    if (saved && (is_weights || wf_tensor_file_has(saved, plane->name))) {
        wf_type type = plane_type(rows, plane);
        wf_value values;
        WF_TRY(wf_tensor_file_get(saved, plane->name, &type, &values));
        copy = (plane_copy){rows, plane, values.data, plane_floats(plane)};
    }
    copy_to_rows(copy, env);
    return NULL;
}

wf_error *wf_rows_open(wf_rows *rows, const wf_environment *env, const wf_tensor_file *saved) {
    WF_TRY(wf_arena_format(&rows->memory, &rows->ids_name, "%s:ids", rows->name));
    if (rows->key == WF_ID128)
        WF_TRY(
            wf_rows_add_plane(rows, "ids", (wf_plane){.dtype = WF_ID, .width = 2}, &rows->id_at));
    WF_TRY(wf_table_init(&rows->table, rows->stride, rows->fixed_rows));
    WF_TRY(make_blank(rows));
    if (saved)
        WF_TRY(restore_ids(rows, env, saved));
    for (size_t i = 0; i < rows->plane_count; i++)
        WF_TRY(fill_plane(rows, &rows->planes[i], env, saved));
    return NULL;
}

void wf_rows_free(wf_rows *rows) {
    wf_table_free(&rows->table);
    wf_free(rows->planes);
    wf_arena_free(&rows->memory);
}

// ---- Saving

static wf_error *write_plane(wf_tensor_sink *sink, const void *source, size_t index) {
    const wf_rows *rows = source;
    const wf_plane *plane = &rows->planes[index];
    for (size_t r = 0; r < rows->table.size; r++) {
        const float *values = wf_rows_at(rows, r) + plane->offset;
        WF_TRY(wf_parameter_check_saved(rows->name, values, index == 0 ? rows->dim : 0));
        WF_TRY(wf_tensor_sink_write(sink, values, plane_floats(plane) * sizeof *values));
    }
    return NULL;
}

static wf_error *write_ids(wf_tensor_sink *sink, const void *table, size_t count) {
    uint64_t *ids = NULL;
    WF_TRY(wf_pages_alloc(&ids, count, sizeof *ids));
    wf_table_list_ids(table, ids);
    wf_error *error = wf_tensor_sink_write(sink, ids, count * sizeof *ids);
    wf_pages_free(ids, count * sizeof *ids);
    return error;
}

wf_error *wf_rows_save(const wf_rows *rows, wf_tensor_writer *writer) {
    for (size_t i = 0; i < rows->plane_count; i++) {
        wf_type type = plane_type(rows, &rows->planes[i]);
        WF_TRY(wf_tensor_writer_add(writer, rows->planes[i].name, &type, write_plane, rows, i));
    }
    if (rows->table.indexed || rows->key == WF_ID128)
        return NULL;
    wf_type type = wf_dense_type(WF_ID, WF_SHAPE((int64_t)rows->table.size));
    return wf_tensor_writer_add(writer, rows->ids_name, &type, write_ids, &rows->table,
                                rows->table.size);
}

// ---- Hash tables

void wf_rows_find(const wf_rows *rows, const void *ids, size_t begin, size_t end, float **found) {
    if (rows->key == WF_ID128)
        wf_table_find_wide(&rows->table, (const wf_id128 *)ids + begin, end - begin, rows->id_at,
                           found + begin);
    else
        wf_table_find(&rows->table, (const uint64_t *)ids + begin, end - begin, found + begin);
}

float *wf_rows_create(wf_rows *rows, const void *ids, size_t i, size_t n, const float *weights) {
    float *row = wf_table_row(&rows->table, n);
    memcpy(row, weights, rows->dim * sizeof *row);
    memcpy(row + rows->dim, rows->blank + rows->dim, (rows->stride - rows->dim) * sizeof *row);
    if (rows->key == WF_ID128)
        memcpy(row + rows->id_at, (const wf_id128 *)ids + i, sizeof(wf_id128));
    wf_table_insert(&rows->table, wf_rows_id(rows, ids, i), n);
    return row;
}

wf_error *wf_rows_reserve_missing(wf_rows *rows, const void *ids, size_t count, float *const *found,
                                  wf_workers *workers) {
    int32_t more[WF_PARTITIONS] = {0};
    for (size_t i = 0; i < count; i++)
        more[wf_id_partition(wf_rows_id(rows, ids, i))] += found[i] == NULL;
    return wf_table_reserve(&rows->table, more, workers);
}
