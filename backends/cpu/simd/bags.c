// Sums of bags of rows: an embedding's lookup and, with the bags inverted, its gradient.
//
// Adding a row costs a few cycles and a mispredicted bag length some twenty, so there are two
// loops, each free of branches for one mix of lengths. Both add in the same order, to the same
// bits.
#include "backends/cpu/simd/table.h"
#include "base/memory.h"

enum { PREFETCH_LINES = 128, CHUNK_ENTRIES = 256, LONG_BAG = 12 };

// One pass over the bags, for the columns from `column` on.
typedef struct {
    wf_bag_sum sum;
    size_t first_bag, end_bag;
    size_t first_entry, end_entry; // not empty
    size_t column;
} pass;

// What a pass's code is specialized for.
typedef struct {
    size_t vectors, lanes;
    bool by_pointer, weighted;
} form;

WF_INLINE size_t bag_start(const wf_bag_sum *sum, size_t bag) {
    return sum->offsets ? (size_t)sum->offsets[bag] : bag;
}

WF_INLINE const float *entry_row(const pass *p, form f, size_t entry) {
    size_t i = (size_t)p->sum.index[entry];
    return (f.by_pointer ? p->sum.rows[i] : p->sum.matrix + i * p->sum.dim) + p->column;
}

WF_INLINE size_t prefetch_distance(form f) {
    return PREFETCH_LINES / WF_MIN(wf_divide_up(f.vectors * WF_LANES, WF_LINE_FLOATS), 2);
}

// A row need not start on a line, so its last float may lie in one more.
WF_INLINE void prefetch_entry(const pass *p, form f, size_t entry) {
    const float *row = entry_row(p, f, entry);
    WF_UNROLL
    for (size_t at = 0; at < f.vectors * WF_LANES; at += WF_LINE_FLOATS)
        __builtin_prefetch(row + at);
    if (f.lanes > 1)
        __builtin_prefetch(row + f.vectors * f.lanes - 1);
}

WF_INLINE void add_entry(const pass *p, form f, wf_vec *totals, size_t entry) {
    prefetch_entry(p, f, WF_MIN(entry + prefetch_distance(f), p->end_entry - 1));
    const float *row = entry_row(p, f, entry);
    WF_UNROLL
    for (size_t v = 0; v < f.vectors; v++) {
        wf_vec x = f.lanes == 1 ? wf_vec_splat(*row) : wf_vec_load(row + v * WF_LANES, f.lanes);
        totals[v] = f.weighted ? wf_vec_fma(wf_vec_splat(p->sum.weights[entry]), x, totals[v])
                               : totals[v] + x;
    }
}

// `keep` is -1, or 0 to clear the totals.
WF_INLINE void mask_totals(form f, wf_vec *totals, int32_t keep) {
    WF_UNROLL
    for (size_t v = 0; v < f.vectors; v++)
        totals[v] = (wf_vec)((wf_ints)totals[v] & keep);
}

WF_INLINE void store_bag(const pass *p, form f, const wf_vec *totals, size_t bag) {
    float *out = p->sum.out + bag * p->sum.dim + p->column;
    WF_UNROLL
    for (size_t v = 0; v < f.vectors; v++) {
        if (f.lanes == 1)
            *out = totals[v][0];
        else
            wf_vec_store(out + v * WF_LANES, totals[v], f.lanes);
    }
}

// For bags of at most one entry, and for long ones. An empty bag adds an entry too, and drops it.
WF_INLINE void sum_by_bag(const pass *p, form f) {
    size_t begin = p->first_entry;
    for (size_t bag = p->first_bag; bag < p->end_bag; bag++) {
        size_t end = bag_start(&p->sum, bag + 1);
        wf_vec totals[WF_BLOCK_VECTORS] = {0};
        add_entry(p, f, totals, WF_MIN(begin, p->end_entry - 1));
        mask_totals(f, totals, -(int32_t)(begin < end));
        if (__builtin_expect(begin + 1 < end, 0))
            for (size_t entry = begin + 1; entry < end; entry++)
                add_entry(p, f, totals, entry);
        store_bag(p, f, totals, bag);
        begin = end;
    }
}

// Sets opens[i] to the bag that begins at entry first + i, or to -1, and returns the first bag
// that begins after the chunk. It clears the bags that it passes, for the sake of the empty ones.
WF_INLINE size_t open_bags(const pass *p, form f, size_t bag, size_t first,
                           int32_t opens[CHUNK_ENTRIES]) {
    const wf_vec zeros[WF_BLOCK_VECTORS] = {0};
    memset(opens, -1, CHUNK_ENTRIES * sizeof *opens);
    for (; bag < p->end_bag && (size_t)p->sum.offsets[bag] < first + CHUNK_ENTRIES; bag++) {
        opens[(size_t)p->sum.offsets[bag] - first] = (int32_t)bag;
        store_bag(p, f, zeros, bag);
    }
    return bag;
}

// For short bags of varied lengths. Every entry stores its bag's total so far.
WF_INLINE void sum_by_entry(const pass *p, form f, int32_t opens[CHUNK_ENTRIES]) {
    wf_vec totals[WF_BLOCK_VECTORS] = {0};
    int32_t bag = 0;
    size_t unopened = p->first_bag;
    for (size_t first = p->first_entry; first <= p->end_entry; first += CHUNK_ENTRIES) {
        unopened = open_bags(p, f, unopened, first, opens);
        size_t count = WF_MIN(p->end_entry - first, CHUNK_ENTRIES);
        for (size_t i = 0; i < count; i++) {
            bag = WF_MAX(bag, opens[i]);
            mask_totals(f, totals, -(int32_t)(opens[i] < 0));
            add_entry(p, f, totals, first + i);
            store_bag(p, f, totals, (size_t)bag);
        }
    }
}

WF_INLINE void sum_entries(const pass *p, form f, int32_t *opens) {
    size_t bags = p->end_bag - p->first_bag, entries = p->end_entry - p->first_entry;
    for (size_t i = 0; i < WF_MIN(entries, prefetch_distance(f)); i++)
        prefetch_entry(p, f, p->first_entry + i);
    if (entries > bags + bags / 8 && entries < LONG_BAG * bags && p->end_bag <= INT32_MAX)
        sum_by_entry(p, f, opens);
    else
        sum_by_bag(p, f);
}

WF_INLINE void sum_columns(pass p, int32_t *opens, size_t column, size_t vectors, size_t lanes) {
    p.column = column;
    if (p.sum.weights)
        sum_entries(&p, (form){vectors, lanes, p.sum.rows != NULL, true}, opens);
    else if (p.sum.rows)
        sum_entries(&p, (form){vectors, lanes, true, false}, opens);
    else
        sum_entries(&p, (form){vectors, lanes, false, false}, opens);
}

void WF_SIMD(sum_bags)(const wf_bag_sum *sum, size_t first_bag, size_t end_bag) {
    if (first_bag >= end_bag || sum->dim == 0)
        return;
    const pass p = {
        .sum = *sum,
        .first_bag = first_bag,
        .end_bag = end_bag,
        .first_entry = bag_start(sum, first_bag),
        .end_entry = bag_start(sum, end_bag),
    };
    int32_t opens[CHUNK_ENTRIES];
    if (p.first_entry == p.end_entry)
        memset(sum->out + first_bag * sum->dim, 0,
               (end_bag - first_bag) * sum->dim * sizeof(float));
    else if (sum->dim == 1)
        sum_columns(p, opens, 0, 1, 1);
    else
        WF_EACH_BLOCK(sum->dim, sum_columns(p, opens, at, vectors, lanes));
}
