// Where a hash table's rows lie. Only the table's own files use this.
//
// The index knows a row by its place, which counts through the slabs. With one home, a row's place
// is its number. With several, the table is split: each slab belongs to a home, each partition
// keeps a list of spare places in its home's slabs, and two maps join places and numbers. Numbers
// are the same either way, and they are all that results and saved models depend on.
#ifndef WF_BACKENDS_CPU_TABLE_SLABS_H
#define WF_BACKENDS_CPU_TABLE_SLABS_H

#include "backends/cpu/table.h"

// Adds the first slab, so that place 0 always has an address.
wf_error *wf_slabs_init(wf_table *table);
void wf_slabs_free(wf_table *table);

// Makes room for more[p] rows in each partition p, after which there would be `rows`.
wf_error *wf_slabs_reserve(wf_table *table, const int32_t more[WF_PARTITIONS], size_t rows,
                           wf_workers *workers);

// ---- Split tables

// The number of the row at a place or, if the place is spare, its partition's next spare one.
static inline uint32_t *wf_slabs_number(const wf_table *table, size_t place) {
    return &table->numbers[place >> table->slab_bits][wf_table_within_slab(table, place)];
}

static inline void wf_slabs_add_spare(const wf_table *table, wf_partition *partition,
                                      uint32_t place) {
    *wf_slabs_number(table, place) = partition->first_spare;
    partition->first_spare = place;
    partition->spares++;
}

// Gives row `number` one of the partition's spare places.
static inline uint32_t wf_slabs_take_spare(const wf_table *table, wf_partition *partition,
                                           uint32_t number) {
    uint32_t place = partition->first_spare;
    partition->first_spare = *wf_slabs_number(table, place);
    partition->spares--;
    *wf_slabs_number(table, place) = number;
    table->places[number] = place;
    return place;
}

#endif
