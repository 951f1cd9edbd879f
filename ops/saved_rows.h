// A table's weights and ids as they lie in a saved model, at any precision.
#ifndef WF_OPS_SAVED_ROWS_H
#define WF_OPS_SAVED_ROWS_H

#include "ops/row_index.h"
#include "ops/row_share.h"
#include "runtime/state.h"

// What a table's tensors are called. Only an export has the last three.
typedef struct {
    const char *values, *ids, *interleave, *scales, *index, *ids_hash;
} wf_row_names;

wf_error *wf_row_names_make(wf_row_names *names, const char *table, wf_arena *arena);

// `key` is WF_ID or WF_ID128, and `count` may be WF_RUNTIME_DIM.
static inline wf_type wf_saved_ids_type(wf_dtype key, int64_t count) {
    return wf_dense_type(WF_ID, key == WF_ID128 ? WF_SHAPE(count, 2) : WF_SHAPE(count));
}

// Start with a zeroed struct, which is safe to free, and set the members up to `values`.
typedef struct {
    const wf_cpu_kernels *cpu;
    size_t dim;
    wf_dtype key;
    size_t fixed_rows; // 0 for a hash table
    wf_row_share share;

    wf_tensor_rows values, scales; // like the index, they have only the share's rows
    wf_row_picks picks;
    size_t whole_count; // of the rows that were saved
    wf_row_index index; // a checkpoint has no slots until they are built
    bool owns_slots;
    const uint64_t *ids_hash; // NULL in a checkpoint
} wf_saved_rows;

// Checks the tensors' types. It reads no rows, and ids only to find a rank's share.
wf_error *wf_saved_rows_open(wf_saved_rows *rows, const wf_row_names *names,
                             const wf_tensor_file *saved);
// The share's rows of another of the table's tensors, which has `width` elements for each.
wf_error *wf_saved_rows_plane(const wf_saved_rows *rows, const wf_tensor_file *saved,
                              const char *name, wf_dtype dtype, size_t width,
                              wf_tensor_rows *plane);
// Makes ready for searching, which an export already is.
wf_error *wf_saved_rows_index(wf_saved_rows *rows);
void wf_saved_rows_free(const wf_saved_rows *rows);

static inline bool wf_saved_rows_are_narrow(const wf_saved_rows *rows) {
    return rows->values.type.dtype != WF_FLOAT32;
}

static inline size_t wf_saved_rows_bytes(const wf_saved_rows *rows) {
    const wf_tensor_rows *all[] = {&rows->values, &rows->scales, &rows->index.ids,
                                   &rows->index.slots};
    size_t bytes = 0;
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        bytes += all[i]->count * all[i]->row_bytes;
    return bytes;
}

// The `n`th row's weights: where they lie or, if they are narrow, widened into `room`.
const float *wf_saved_row(const wf_saved_rows *rows, size_t n, float *room);

// Where narrow rows are widened: the `i`th at floats + i * stride.
typedef struct {
    float *floats;
    size_t stride;
} wf_row_room;

static inline wf_row_room wf_row_room_from(wf_row_room room, size_t first) {
    return (wf_row_room){room.floats ? room.floats + first * room.stride : NULL, room.stride};
}

// Whether every id has the same row in both, as it does in hash tables that were trained together.
static inline bool wf_saved_rows_numbered_alike(const wf_saved_rows *a, const wf_saved_rows *b) {
    return a->ids_hash && b->ids_hash && *a->ids_hash == *b->ids_hash &&
           a->values.count == b->values.count;
}

// Sets numbers[i] to the row of each of the ids, or to WF_NO_ROW.
void wf_saved_rows_number(const wf_saved_rows *rows, const uint64_t *ids, size_t count,
                          size_t *numbers);
// Sets found[i] to the weights of each such row, as wf_saved_row gives them, or to NULL.
void wf_saved_rows_read(const wf_saved_rows *rows, const size_t *numbers, size_t count,
                        wf_row_room room, const float **found);
// Does both.
void wf_saved_rows_find(const wf_saved_rows *rows, const uint64_t *ids, size_t count,
                        wf_row_room room, const float **found);

#endif
