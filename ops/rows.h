// The state behind a table: rows that are cut into named planes, and their saving and loading.
#ifndef WF_OPS_ROWS_H
#define WF_OPS_ROWS_H

#include "backends/cpu/table.h"
#include "ops/init.h"
#include "ops/saved_rows.h"

// A stretch of every row, which is saved as one tensor [rows, width].
typedef struct {
    const char *name;
    wf_dtype dtype;
    size_t width;
    float initial;
    size_t offset; // in floats
} wf_plane;

// Start with a zeroed struct, and set the members up to `table`; then add the planes and open it.
typedef struct {
    const char *name;
    size_t dim;
    wf_dtype key;      // WF_ID or WF_ID128
    size_t fixed_rows; // over all ranks; 0 for a hash table
    wf_row_share share;
    size_t shards;     // of an indexed table
    size_t interleave; // row i is in shard i mod this, if that is not 0
    wf_homes homes;
    const wf_init *init;
    uint64_t random_key;
    bool holds_counts; // so an export never narrows its rows

    wf_table table;
    // A read-only session reads the saved weights where they lie. Of `table` it then has only the
    // size and whether it is indexed, and the functions that give a whole row do not apply.
    bool is_in_place;
    wf_saved_rows saved;
    wf_arena memory;
    wf_plane *planes; // the first is the weights
    size_t plane_count, plane_capacity, stride;
    size_t id_at; // where a row holds its id, if that has 128 bits
    wf_row_names names;
    float *blank; // a new row, except for its id and for random weights
    float *zeros; // what an id without a row may read as
} wf_rows;

// A plane without a name is called NAME:part. `offset` may be NULL.
wf_error *wf_rows_add_plane(wf_rows *rows, const char *part, wf_plane plane, size_t *offset);
// A plane that `saved` lacks starts afresh, unless it is the first.
wf_error *wf_rows_open(wf_rows *rows, const wf_environment *env, const wf_tensor_file *saved);
void wf_rows_free(wf_rows *rows);

// Saves every plane, for a checkpoint.
wf_error *wf_rows_save(const wf_rows *rows, wf_tensor_writer *writer);
// Saves only a hash table's ids.
wf_error *wf_rows_save_ids(const wf_rows *rows, wf_tensor_writer *writer);

// The `n`th row. An indexed table's are in the order of their ids.
static inline float *wf_rows_at(const wf_rows *rows, size_t n) {
    if (rows->interleave > 1)
        n = wf_interleaved_place(n, rows->table.size, rows->interleave);
    return wf_table_row(&rows->table, n);
}

// The error for an id that an indexed table does not have.
WF_FAILS wf_error *wf_rows_refuse_id(const wf_rows *rows, uint64_t id);

// ---- Reading the weights of any table, wherever they lie. `ids` is an array of rows->key.

// The dtype in which they lie. Unless it is WF_FLOAT32, reading them needs room.
static inline wf_dtype wf_rows_precision(const wf_rows *rows) {
    return rows->is_in_place ? rows->saved.values.type.dtype : WF_FLOAT32;
}

static inline const float *wf_rows_weights(const wf_rows *rows, size_t n, float *room) {
    return rows->is_in_place ? wf_saved_row(&rows->saved, n, room) : wf_rows_at(rows, n);
}

// Sets found[i] for each i from `begin` to `end`, to NULL if the id has no row.
void wf_rows_find_weights(const wf_rows *rows, const void *ids, size_t begin, size_t end,
                          wf_row_room room, float **found);

// The same for all of `count` ids, but it copies every row into `out`, or zeros if there is none.
void wf_rows_read(const wf_rows *rows, const void *ids, size_t count, wf_row_room out,
                  float **found);

// Sets the id of each row.
void wf_rows_list_ids(const wf_rows *rows, void *ids);

// ---- Hash tables

// The 64 bits by which the `i`th is indexed, admitted and initialized.
static inline uint64_t wf_rows_id(const wf_rows *rows, const void *ids, size_t i) {
    return rows->key == WF_ID128 ? wf_id128_fold(((const wf_id128 *)ids)[i])
                                 : ((const uint64_t *)ids)[i];
}

// As wf_rows_find_weights, but for whole rows, which may be changed.
void wf_rows_find(const wf_rows *rows, const void *ids, size_t begin, size_t end, float **found);

// Makes row number `n` that of the `i`th id, with `weights`, and returns it. Room has been
// reserved, and the caller raises table.size.
float *wf_rows_create(wf_rows *rows, const void *ids, size_t i, size_t n, const float *weights);

// The same for the ids that `picks` lists, whose rows are numbered from `first_number`. found[pick]
// points to an id's weights, and then to its row.
void wf_rows_create_all(wf_rows *rows, const void *ids, const int32_t *picks, size_t count,
                        size_t first_number, float **found);

// Reserves room for those of the ids whose `found` is NULL.
wf_error *wf_rows_reserve_missing(wf_rows *rows, const void *ids, size_t count, float *const *found,
                                  wf_workers *workers);

#endif
