#include "backends/gpu_table.h"

enum {
    LEAST_SLAB_BYTES = 1 << 16,
    MOST_SPARE_BYTES = 1 << 30,
    SPARE_SHARE = 2, // A new slab has room for this part of the table, since allocating is slow.
    LEAST_SLOTS = 64,
    SLOTS_AN_ID = 2, // at least
};

static wf_error *take(const wf_gpu_table *table, size_t count, size_t size, void **memory) {
    if (count > SIZE_MAX / size)
        return wf_fail(WF_NO_MEMORY, "no GPU has room for %zu items of %zu bytes", count, size);
    return table->memory->take(table->memory, count * size, memory);
}

static void give_back(const wf_gpu_table *table, void *memory) {
    if (memory)
        table->memory->give_back(table->memory, memory);
}

wf_error *wf_gpu_table_init(wf_gpu_table *table, const wf_accelerator *accelerator, int gpu,
                            bool indexed, size_t dim, size_t floats) {
    *table = (wf_gpu_table){.accelerator = accelerator,
                            .memory = accelerator->lasting(gpu),
                            .indexed = indexed,
                            .dim = dim,
                            .stride = dim % 4 ? floats : wf_round_up(floats, 4)};
    void *blank = NULL;
    WF_TRY(take(table, 2, table->stride * sizeof(float), &blank));
    table->blank = blank;
    return NULL;
}

void wf_gpu_table_free(wf_gpu_table *table) {
    for (size_t i = 0; i < table->slab_count; i++)
        give_back(table, table->slabs[i].rows.first);
    give_back(table, table->index.slots);
    give_back(table, table->blank);
    wf_free(table->slabs);
    *table = (wf_gpu_table){0};
}

// A slab's ids follow its rows.
static size_t row_bytes(const wf_gpu_table *table) {
    return table->stride * sizeof(float) + (table->indexed ? 0 : sizeof(uint64_t));
}

static wf_error *add_slab(wf_gpu_table *table, size_t capacity) {
    capacity += capacity % 2; // which aligns the ids
    WF_TRY(WF_GROW(&table->slabs, &table->slab_capacity, table->slab_count + 1));
    void *memory = NULL;
    WF_TRY(take(table, capacity, row_bytes(table), &memory));
    wf_gpu_rows rows = {.first = memory, .stride = table->stride};
    if (!table->indexed)
        rows.ids = (void *)(rows.first + capacity * table->stride);
    table->slabs[table->slab_count++] = (wf_gpu_slab){rows, capacity};
    return NULL;
}

static wf_error *reserve_rows(wf_gpu_table *table, size_t more) {
    const wf_gpu_slab *last = table->slab_count ? &table->slabs[table->slab_count - 1] : NULL;
    if (last && last->capacity - last->rows.count >= more)
        return NULL;
    size_t spare_bytes = WF_MAX(table->size / SPARE_SHARE * row_bytes(table), LEAST_SLAB_BYTES);
    size_t spare = WF_MIN(spare_bytes, MOST_SPARE_BYTES) / row_bytes(table);
    wf_error *error = add_slab(table, table->indexed ? more : more + spare);
    if (!error || table->indexed || wf_error_code(error) != WF_NO_MEMORY)
        return error;
    wf_error_free(error);
    return add_slab(table, WF_MAX(more, 1));
}

static wf_error *fill_index(const wf_gpu_table *table, wf_queue *queue, wf_gpu_index index) {
    const wf_accelerator *accelerator = table->accelerator;
    accelerator->zero(queue, index.slots, index.slot_count * sizeof *index.slots);
    for (size_t i = 0; i < table->slab_count; i++)
        accelerator->sparse->rows->enter(queue, index, &table->slabs[i].rows);
    wf_error *error = accelerator->end_turn(queue);
    error = wf_error_first(error, accelerator->finish(queue));
    accelerator->begin_turn(queue);
    return error;
}

static wf_error *reserve_index(wf_gpu_table *table, wf_queue *queue, size_t ids) {
    wf_gpu_index index = {.slot_count = WF_MAX(table->index.slot_count, LEAST_SLOTS)};
    while (index.slot_count < ids * SLOTS_AN_ID)
        index.slot_count *= 2;
    if (index.slot_count == table->index.slot_count)
        return NULL;
    void *slots = NULL;
    WF_TRY(take(table, index.slot_count, sizeof *index.slots, &slots));
    index.slots = slots;
    wf_error *error = fill_index(table, queue, index);
    give_back(table, error ? index.slots : table->index.slots);
    if (!error)
        table->index = index;
    return error;
}

wf_error *wf_gpu_table_reserve(wf_gpu_table *table, wf_queue *queue, size_t more) {
    WF_TRY(reserve_rows(table, more));
    return table->indexed ? NULL : reserve_index(table, queue, table->size + more);
}

wf_gpu_rows wf_gpu_table_append(wf_gpu_table *table, size_t count) {
    wf_gpu_rows *used = &table->slabs[table->slab_count - 1].rows;
    wf_gpu_rows added = {used->first + used->count * used->stride,
                         used->ids ? used->ids + used->count : NULL, count, used->stride};
    used->count += count;
    table->size += count;
    return added;
}

size_t wf_gpu_table_bytes(const wf_gpu_table *table) {
    return table->size * row_bytes(table) + table->index.slot_count * sizeof(wf_gpu_slot);
}
