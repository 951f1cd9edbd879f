// A table's rows on a GPU: an array, or a growing hash table.
//
// A hash table's rows are appended to slabs and never move, so their addresses last through a step.
#ifndef WF_BACKENDS_GPU_TABLE_H
#define WF_BACKENDS_GPU_TABLE_H

#include "backends/sparse.h"

typedef struct {
    wf_gpu_rows rows; // those in use
    size_t capacity;
} wf_gpu_slab;

// A zeroed struct is safe to free.
typedef struct {
    const wf_accelerator *accelerator;
    wf_allocator *memory;
    bool indexed;
    size_t dim, stride; // the floats of a row's weights, and of all of it with any padding
    size_t size;
    wf_gpu_slab *slabs; // an array has one
    size_t slab_count, slab_capacity;
    wf_gpu_index index;
    float *blank; // a new row, and then a row of zeros; the caller fills them
} wf_gpu_table;

// Rows of `floats` floats get the padding that backends/sparse.h asks for.
wf_error *wf_gpu_table_init(wf_gpu_table *table, const wf_accelerator *accelerator, int gpu,
                            bool indexed, size_t dim, size_t floats);
// No queue may have work on it left.
void wf_gpu_table_free(wf_gpu_table *table);

static inline float *wf_gpu_table_zeros(const wf_gpu_table *table) {
    return table->blank + table->stride;
}

// During a turn, while no queue has work on the table: makes room for `more` consecutive rows.
// Whether or not it fails, the contents stay as they are. The turn is ended and begun again if the
// index must grow, since the old one is kept until the new one is known to be whole.
wf_error *wf_gpu_table_reserve(wf_gpu_table *table, wf_queue *queue, size_t more);

// Adds rows that were reserved, for the caller to fill and then enter in the index.
wf_gpu_rows wf_gpu_table_append(wf_gpu_table *table, size_t count);

size_t wf_gpu_table_bytes(const wf_gpu_table *table);

#endif
