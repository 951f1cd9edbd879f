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
                   (int64_t)id, rows->name, rows->fixed_rows - 1);
}

// ---- Opening

static wf_error *make_blank(wf_rows *rows) {
    WF_TRY(WF_ARENA_NEW(&rows->memory, &rows->blank, rows->stride));
    for (const wf_plane *plane = rows->planes; plane < rows->planes + rows->plane_count; plane++)
        wf_fill_floats(rows->blank + plane->offset, plane_floats(plane), plane->initial);
    return WF_ARENA_NEW(&rows->memory, &rows->zeros, rows->dim);
}

static wf_error *restore_ids(wf_rows *rows, const wf_environment *env) {
    const wf_tensor_rows *saved = &rows->saved.index.ids;
    uint64_t *ids = NULL;
    WF_TRY(wf_pages_alloc(&ids, saved->count, sizeof *ids));
    for (size_t n = 0; n < saved->count; n++)
        ids[n] = wf_rows_id(rows, wf_tensor_row(saved, n), 0);
    wf_error *error =
        wf_table_restore(&rows->table, ids, saved->count, rows->key == WF_ID128, env->workers);
    wf_pages_free(ids, saved->count * sizeof *ids);
    return error;
}

static void restore_weights(void *context, size_t begin, size_t end) {
    const wf_rows *rows = context;
    for (size_t n = begin; n < end; n++) {
        float *row = wf_rows_at(rows, n);
        const float *weights = wf_saved_row(&rows->saved, n, row);
        if (weights != row)
            memcpy(row, weights, rows->dim * sizeof *row);
    }
}

typedef struct {
    const wf_rows *rows;
    const wf_plane *plane;
    wf_tensor_rows values; // row_bytes of 0 repeats one row
} plane_copy;

static void copy_tile(void *context, size_t begin, size_t end) {
    const plane_copy *copy = context;
    for (size_t r = begin; r < end; r++)
        memcpy(wf_rows_at(copy->rows, r) + copy->plane->offset, wf_tensor_row(&copy->values, r),
               plane_floats(copy->plane) * sizeof(float));
}

static void copy_to_rows(plane_copy copy, const wf_environment *env) {
    wf_parallel_for(env->workers, copy.rows->table.size, wf_grain(plane_floats(copy.plane)),
                    copy_tile, &copy);
}

// The rows of an orthogonal matrix depend on each other, so every rank makes all of them.
static wf_error *initialize_orthogonal(const wf_rows *rows, const wf_environment *env) {
    wf_matrix all = {NULL, rows->fixed_rows, rows->dim, rows->dim};
    WF_TRY(wf_alloc(&all.data, all.rows, rows->dim * sizeof(float)));
    wf_init_fill(rows->init, rows->random_key, env, &all);
    wf_tensor_rows own = {.row_bytes = rows->share.step * rows->dim * sizeof(float),
                          .base = (char *)(all.data + rows->share.first * rows->dim)};
    copy_to_rows((plane_copy){rows, rows->planes, own}, env);
    wf_free(all.data);
    return NULL;
}

// Only an indexed table starts with rows.
static wf_error *initialize_weights(const wf_rows *rows, const wf_environment *env) {
    const wf_row_share *share = &rows->share;
    size_t count = rows->table.size;
    size_t runs = WF_MAX(rows->interleave, 1);
    if (count == 0)
        return NULL;
    if (rows->init->kind == WF_INIT_ORTHOGONAL)
        return initialize_orthogonal(rows, env);
    for (size_t run = 0; run < WF_MIN(runs, count); run++) {
        wf_matrix weights = {wf_rows_at(rows, run), wf_divide_up(count - run, runs), rows->dim,
                             rows->stride};
        wf_init_fill_some(rows->init, rows->random_key, env, share->first + run * share->step,
                          runs * share->step, &weights);
    }
    return NULL;
}

static wf_error *fill_plane(const wf_rows *rows, const wf_plane *plane, const wf_environment *env,
                            const wf_tensor_file *saved) {
    plane_copy copy = {rows, plane, {.base = (const char *)(rows->blank + plane->offset)}};
    if (saved && wf_tensor_file_has(saved, plane->name))
        WF_TRY(wf_saved_rows_plane(&rows->saved, saved, plane->name, plane->dtype, plane->width,
                                   &copy.values));
    copy_to_rows(copy, env);
    return NULL;
}

static wf_error *open_in_memory(wf_rows *rows, const wf_environment *env,
                                const wf_tensor_file *saved) {
    WF_TRY(rows->fixed_rows ? wf_table_init_indexed(&rows->table, rows->stride, rows->share.count,
                                                    rows->shards, &rows->homes)
                            : wf_table_init(&rows->table, rows->stride, &rows->homes));
    if (saved && !rows->fixed_rows)
        WF_TRY(restore_ids(rows, env));
    if (saved)
        wf_parallel_for(env->workers, rows->table.size, wf_grain(rows->dim), restore_weights, rows);
    else
        WF_TRY(initialize_weights(rows, env));
    for (size_t i = 1; i < rows->plane_count; i++)
        WF_TRY(fill_plane(rows, &rows->planes[i], env, saved));
    wf_saved_rows_free(&rows->saved); // The file is about to be closed.
    rows->saved = (wf_saved_rows){0};
    return NULL;
}

static wf_error *open_in_place(wf_rows *rows) {
    rows->is_in_place = true;
    rows->table.indexed = rows->fixed_rows != 0;
    rows->table.size = rows->saved.values.count;
    return wf_saved_rows_index(&rows->saved);
}

wf_error *wf_rows_open(wf_rows *rows, const wf_environment *env, const wf_tensor_file *saved) {
    WF_TRY(wf_row_names_make(&rows->names, rows->name, &rows->memory));
    if (rows->key == WF_ID128)
        WF_TRY(
            wf_rows_add_plane(rows, "ids", (wf_plane){.dtype = WF_ID, .width = 2}, &rows->id_at));
    WF_TRY(make_blank(rows));
    rows->saved = (wf_saved_rows){.cpu = env->cpu,
                                  .dim = rows->dim,
                                  .key = rows->key,
                                  .fixed_rows = rows->fixed_rows,
                                  .share = rows->share};
    if (saved)
        WF_TRY(wf_saved_rows_open(&rows->saved, &rows->names, saved));
    return saved && env->read_only ? open_in_place(rows) : open_in_memory(rows, env, saved);
}

void wf_rows_free(wf_rows *rows) {
    wf_saved_rows_free(&rows->saved);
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

static wf_error *write_ids(wf_tensor_sink *sink, const void *rows, size_t bytes) {
    void *ids = NULL;
    WF_TRY(wf_pages_alloc(&ids, bytes, 1));
    wf_rows_list_ids(rows, ids);
    wf_error *error = wf_tensor_sink_write(sink, ids, bytes);
    wf_pages_free(ids, bytes);
    return error;
}

wf_error *wf_rows_save_ids(const wf_rows *rows, wf_tensor_writer *writer) {
    wf_type type = wf_saved_ids_type(rows->key, (int64_t)rows->table.size);
    return wf_tensor_writer_add_part(writer, rows->names.ids, &type, write_ids, rows,
                                     rows->table.size * wf_dtype_size(rows->key));
}

wf_error *wf_rows_save(const wf_rows *rows, wf_tensor_writer *writer) {
    if (rows->is_in_place)
        return wf_parameter_refuse_checkpoint();
    for (size_t i = 0; i < rows->plane_count; i++) {
        wf_type type = plane_type(rows, &rows->planes[i]);
        WF_TRY(
            wf_tensor_writer_add_part(writer, rows->planes[i].name, &type, write_plane, rows, i));
    }
    const wf_type scalar = wf_dense_type(WF_ID, WF_SCALAR);
    if (rows->share.step > 1)
        return wf_tensor_writer_add(writer, rows->names.interleave, &scalar, NULL,
                                    &rows->share.owners.ranks, 0);
    return rows->table.indexed || rows->key == WF_ID128 ? NULL : wf_rows_save_ids(rows, writer);
}

// ---- Reading

void wf_rows_find_weights(const wf_rows *rows, const void *ids, size_t begin, size_t end,
                          wf_row_room room, float **found) {
    const uint64_t *words = ids;
    if (rows->is_in_place) {
        wf_saved_rows_find(&rows->saved, words + begin * (rows->key == WF_ID128 ? 2 : 1),
                           end - begin, wf_row_room_from(room, begin),
                           (const float **)found + begin);
    } else if (rows->table.indexed) {
        for (size_t i = begin; i < end; i++) {
            size_t number = wf_row_share_number(&rows->share, words[i]);
            found[i] = number < rows->table.size ? wf_rows_at(rows, number) : NULL;
        }
    } else {
        wf_rows_find(rows, ids, begin, end, found);
    }
}

void wf_rows_read(const wf_rows *rows, const void *ids, size_t count, wf_row_room out,
                  float **found) {
    wf_rows_find_weights(rows, ids, 0, count, out, found);
    for (size_t i = 0; i < count; i++) {
        float *row = out.floats + i * out.stride;
        if (found[i] != row) // NOLINTNEXTLINE(clang-analyzer-core.NonNull*): `out` has room here
            memcpy(row, found[i] ? found[i] : rows->zeros, rows->dim * sizeof *row);
    }
}

void wf_rows_list_ids(const wf_rows *rows, void *ids) {
    size_t bytes = wf_dtype_size(rows->key);
    if (rows->table.indexed) {
        for (size_t n = 0; n < rows->table.size; n++)
            ((uint64_t *)ids)[n] = rows->share.first + n * rows->share.step;
    } else if (rows->is_in_place) {
        for (size_t n = 0; n < rows->table.size; n++)
            memcpy((char *)ids + n * bytes, wf_tensor_row(&rows->saved.index.ids, n), bytes);
    } else if (rows->key == WF_ID128) {
        for (size_t n = 0; n < rows->table.size; n++)
            memcpy((char *)ids + n * bytes, wf_rows_at(rows, n) + rows->id_at, bytes);
    } else {
        wf_table_list_ids(&rows->table, ids);
    }
}

// ---- Hash tables

void wf_rows_find(const wf_rows *rows, const void *ids, size_t begin, size_t end, float **found) {
    if (rows->key == WF_ID128)
        wf_table_find_wide(&rows->table, (const wf_id128 *)ids + begin, end - begin, rows->id_at,
                           found + begin);
    else
        wf_table_find(&rows->table, (const uint64_t *)ids + begin, end - begin, found + begin);
}

// A short row is copied sooner than memcpy is called.
static void copy_floats(float *to, const float *from, size_t count) {
    if (count == 1)
        *to = *from;
    else
        memcpy(to, from, count * sizeof *to);
}

static float *fill_new_row(const wf_rows *rows, float *row, const void *ids, size_t i,
                           const float *weights) {
    copy_floats(row, weights, rows->dim);
    copy_floats(row + rows->dim, rows->blank + rows->dim, rows->stride - rows->dim);
    if (rows->key == WF_ID128)
        memcpy(row + rows->id_at, (const wf_id128 *)ids + i, sizeof(wf_id128));
    return row;
}

float *wf_rows_create(wf_rows *rows, const void *ids, size_t i, size_t n, const float *weights) {
    return fill_new_row(rows, wf_table_insert(&rows->table, wf_rows_id(rows, ids, i), n), ids, i,
                        weights);
}

static void insert_picked(wf_rows *rows, const void *ids, const int32_t *picks, size_t count,
                          size_t first_number) {
    enum { CHUNK = 1024 };
    uint64_t keys[CHUNK];
    for (size_t first = 0; first < count; first += CHUNK) {
        size_t some = WF_MIN(count - first, CHUNK);
        for (size_t i = 0; i < some; i++)
            keys[i] = wf_rows_id(rows, ids, (size_t)picks[first + i]);
        wf_table_insert_all(&rows->table, keys, some, first_number + first);
    }
}

void wf_rows_create_all(wf_rows *rows, const void *ids, const int32_t *picks, size_t count,
                        size_t first_number, float **found) {
    if (!rows->table.follows)
        insert_picked(rows, ids, picks, count, first_number);
    for (size_t i = 0; i < count; i++)
        found[picks[i]] = fill_new_row(rows, wf_table_row(&rows->table, first_number + i), ids,
                                       (size_t)picks[i], found[picks[i]]);
}

wf_error *wf_rows_reserve_missing(wf_rows *rows, const void *ids, size_t count, float *const *found,
                                  wf_workers *workers) {
    int32_t more[WF_PARTITIONS] = {0};
    for (size_t i = 0; i < count; i++)
        more[wf_id_partition(wf_rows_id(rows, ids, i))] += found[i] == NULL;
    return wf_table_reserve(&rows->table, more, workers);
}
