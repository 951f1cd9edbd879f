// The state behind a table: rows that are cut into named planes, and their saving and loading.
#ifndef WF_OPS_ROWS_H
#define WF_OPS_ROWS_H

#include "backends/cpu/table.h"
#include "ops/init.h"
#include "runtime/state.h"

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
    size_t fixed_rows; // 0 for a hash table
    size_t interleave; // for an indexed table: id i is in shard i mod this, if that is not 0
    const wf_init *init;
    uint64_t random_key;

    wf_table table;
    wf_arena memory;
    wf_plane *planes; // the first is the weights
    size_t plane_count, plane_capacity, stride;
    size_t id_at; // where a row holds its id, if that has 128 bits
    const char *ids_name;
    float *blank; // a new row, except for its id and for random weights
    float *zeros; // what an id without a row may read as
} wf_rows;

// A plane without a name is called NAME:part. `offset` may be NULL.
wf_error *wf_rows_add_plane(wf_rows *rows, const char *part, wf_plane plane, size_t *offset);
// A plane that `saved` lacks starts afresh, unless it is the first.
wf_error *wf_rows_open(wf_rows *rows, const wf_environment *env, const wf_tensor_file *saved);
void wf_rows_free(wf_rows *rows);
wf_error *wf_rows_save(const wf_rows *rows, wf_tensor_writer *writer);

// The row of an indexed table's id, or a hash table's `n`th.
static inline float *wf_rows_at(const wf_rows *rows, size_t n) {
    size_t shards = rows->interleave;
    if (shards > 1) { // The first shards hold one row more than the others.
        size_t shard = n % shards;
        n = shard * (rows->fixed_rows / shards) + WF_MIN(shard, rows->fixed_rows % shards) +
            n / shards;
    }
    return wf_table_row(&rows->table, n);
}

// The error for an id that an indexed table does not have.
WF_FAILS wf_error *wf_rows_refuse_id(const wf_rows *rows, uint64_t id);

// ---- Hash tables. `ids` is an array of rows->key.

// The 64 bits by which the `i`th is indexed, admitted and initialized.
static inline uint64_t wf_rows_id(const wf_rows *rows, const void *ids, size_t i) {
    return rows->key == WF_ID128 ? wf_id128_fold(((const wf_id128 *)ids)[i])
                                 : ((const uint64_t *)ids)[i];
}

// Sets found[i] for each i from `begin` to `end`, to NULL if the id has no row.
void wf_rows_find(const wf_rows *rows, const void *ids, size_t begin, size_t end, float **found);

// Makes row number `n` that of the `i`th id, with `weights`, and returns it. Room has been
// reserved, and the caller raises table.size.
float *wf_rows_create(wf_rows *rows, const void *ids, size_t i, size_t n, const float *weights);

// Reserves room for those of the ids whose `found` is NULL.
wf_error *wf_rows_reserve_missing(wf_rows *rows, const void *ids, size_t count, float *const *found,
                                  wf_workers *workers);

#endif
