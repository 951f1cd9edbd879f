// Cuts a matrix product into pieces that fit the caches and the threads.
//
// k is taken in passes. A pass multiplies straight from a, and from b or from a copy of its part of
// b in panels, which all threads share. Its work is a list of cells, each a band of rows by a span
// of columns. They are ordered by groups of spans that fit the L2 cache, then by band, so that a
// thread that takes consecutive cells reuses both its group of b and its band of a.
#include "backends/cpu/simd/gemm_block.h"
#include "backends/cpu/simd/table.h"
#include "base/memory.h"

enum {
    PASS_DEPTH = 512,
    GROUP_FLOATS = 128 << 10,
    CELL_FMAS = 4 << 10, // of vectors: enough to make setting a cell up cheap beside them
    BAND_ROWS = 4 * WF_STRIP_ROWS,
    TILE_FMAS = 48 << 10, // of vectors: about 10 µs
};

typedef struct {
    wf_gemm gemm;
    size_t first_k, depth;
    size_t first_packed; // columns before this one are read from b itself
    float *panels;
    size_t band_rows, bands, spans, group_spans;
    bool prefetches;
} pass;

static bool is_worth_packing(const wf_gemm *g) {
    return g->n > 1;
}

static size_t even_depth(const wf_gemm *g) {
    // A band of a transposed a is a short piece of each of a pass's rows. Fewer of those stay in
    // the cache better, above all if they lie a large power of two apart and so crowd its sets.
    enum { CROWDING_STRIDE = 512 };
    bool shallow = g->transpose_a && !g->packed_b && g->n >= WF_SPAN_COLUMNS &&
                   (g->k > PASS_DEPTH || g->m % CROWDING_STRIDE == 0);
    return wf_divide_up(g->k, wf_divide_up(g->k, shallow ? PASS_DEPTH / 2 : PASS_DEPTH));
}

// The same product, in the form that is quickest to compute.
static wf_gemm simplify(const wf_gemm *gemm) {
    wf_gemm g = *gemm;
    if (!is_worth_packing(&g))
        g.packed_b = NULL;
    if (g.n == 1 || g.k == 1)
        g.transpose_b = false;
    if (g.n == 1 && g.transpose_a && !g.bias) {
        // The column aᵀ·b lies in memory as the row bᵀ·a does, which fills vectors.
        g.a = gemm->b, g.b = gemm->a;
        g.m = 1, g.n = gemm->m;
    }
    return g;
}

static bool is_dot_products(const wf_gemm *g) {
    return g->n == 1 && !g->transpose_a;
}

static size_t first_packed_column(const wf_gemm *g) {
    // Copying b pays only if it is read often, and so wide that a panel's rows crowd the caches'
    // sets.
    enum { FEW_ROWS = 32, NARROW = 4 * WF_PANEL_COLUMNS };
    bool in_place = g->m <= FEW_ROWS || (g->n <= NARROW && g->n % WF_LANES == 0);
    if (g->packed_b || g->transpose_b || !in_place)
        return 0;
    // A last panel that ends inside a vector cannot be read in place.
    return g->n % WF_LANES ? g->n - g->n % WF_PANEL_COLUMNS : g->n;
}

static size_t packed_panels(const wf_gemm *g) {
    return wf_divide_up(g->n - first_packed_column(g), WF_PANEL_COLUMNS);
}

size_t WF_SIMD(gemm_scratch_bytes)(const wf_gemm *gemm) {
    wf_gemm g = simplify(gemm);
    if (g.m == 0 || g.packed_b || is_dot_products(&g))
        return 0;
    return packed_panels(&g) * WF_PANEL_COLUMNS * WF_MIN(g.k, PASS_DEPTH) * sizeof(float);
}

static void activate(const wf_gemm *g, size_t at, size_t count) {
    if (g->saved)
        WF_SIMD(unary_gradient)(g->activation, g->saved + at, g->c + at, g->c + at, count);
    else
        WF_SIMD(unary)(g->activation, g->c + at, g->c + at, count);
}

static void dot_products(void *context, size_t begin, size_t end) {
    const wf_gemm *g = context;
    for (size_t first = begin; first < end; first += WF_LANES) {
        size_t count = WF_MIN(end - first, WF_LANES);
        wf_vec dots[WF_LANES];
        for (size_t r = 0; r < count; r++)
            dots[r] = wf_vec_dot(g->a + (first + r) * g->k, g->b, g->k);
        wf_vec sums = wf_vec_sum_each(dots, count);
        wf_vec_store(g->c + first, g->bias ? sums + *g->bias : sums, count);
    }
    if (g->activation != WF_IDENTITY)
        activate(g, begin, end - begin);
}

// With k = 0, every sum is empty.
static void fill_with_bias(const wf_gemm *g) {
    for (size_t i = 0; i < g->m; i++)
        for (size_t j = 0; j < g->n; j++)
            g->c[i * g->n + j] = g->bias ? 0 + g->bias[j] : 0;
    activate(g, 0, g->m * g->n);
}

static float *panel_at(const pass *p, size_t column) {
    return p->panels + (column - p->first_packed) * p->depth;
}

static void pack_panels(void *context, size_t begin, size_t end) {
    const pass *p = context;
    for (size_t i = begin; i < end; i++) {
        size_t column = p->first_packed + i * WF_PANEL_COLUMNS;
        size_t columns = WF_MIN(p->gemm.n - column, WF_PANEL_COLUMNS);
        WF_SIMD(gemm_pack)(&p->gemm, p->first_k, p->depth, column, columns, panel_at(p, column));
    }
}

// Some columns of a band, and their place among those that the band has in this group.
typedef struct {
    size_t row, rows, column, columns;
    size_t group_column, group_columns;
} place;

// Rows of a by a range of k.
typedef struct {
    size_t row, end_row, first_k, end_k;
} extent;

// A part of a, and the first of a's columns that it holds.
typedef struct {
    wf_matrix_part part;
    size_t start;
} source;

// Cuts `e` down to what the source holds, and returns where that lies.
static wf_gemm_region clip(const wf_gemm *g, source from, extent *e) {
    size_t *first = g->transpose_a ? &e->row : &e->first_k;
    size_t *end = g->transpose_a ? &e->end_row : &e->end_k;
    *first = WF_MAX(*first, from.start);
    *end = WF_MIN(*end, from.start + from.part.columns);
    if (*first >= *end)
        return (wf_gemm_region){0};
    size_t row = g->transpose_a ? e->first_k : e->row;
    return (wf_gemm_region){from.part.first + row * from.part.columns + (*first - from.start),
                            (g->transpose_a ? e->end_k : e->end_row) - row, *end - *first,
                            from.part.columns};
}

// This band's share of the block's columns in the next pass's rows of b.
static wf_gemm_region next_rows_of_b(const pass *p, const place *at) {
    const wf_gemm *g = &p->gemm;
    size_t first_k = p->first_k + p->depth, depth = WF_MIN(g->k - first_k, p->depth);
    if (depth == 0 || g->transpose_b || g->packed_b)
        return (wf_gemm_region){0};
    size_t first = depth * at->row / g->m, end = depth * (at->row + at->rows) / g->m;
    return (wf_gemm_region){g->b + (first_k + first) * g->n + at->column, end - first, at->columns,
                            g->n};
}

// Lists what the block one band further down will write and read, with its share of that band of a.
static size_t list_ahead(const pass *p, const place *at, source from, extent e,
                         wf_gemm_region *ahead) {
    enum { LEAST_DEPTH = 48 }; // A shallower product has too little arithmetic to hide anything.
    const wf_gemm *g = &p->gemm;
    size_t row = at->row + at->rows, depth = e.end_k - e.first_k, count = 0;
    if (!p->prefetches || row == g->m || depth < LEAST_DEPTH)
        return 0;
    size_t rows = WF_MIN(g->m - row, p->band_rows), offset = row * g->n + at->column;
    size_t before = at->column - at->group_column;
    extent share = {row, row + rows, e.first_k + depth * before / at->group_columns,
                    e.first_k + depth * (before + at->columns) / at->group_columns};
    ahead[count++] = clip(g, from, &share);
    ahead[count++] = next_rows_of_b(p, at);
    ahead[count++] = (wf_gemm_region){g->c + offset, rows, at->columns, g->n};
    if (g->saved && e.end_k == g->k)
        ahead[count++] = (wf_gemm_region){g->saved + offset, rows, at->columns, g->n};
    return count;
}

static void multiply_block(const pass *p, const place *at, source from) {
    const wf_gemm *g = &p->gemm;
    extent e = {at->row, at->row + at->rows, p->first_k, p->first_k + p->depth};
    wf_gemm_region a = clip(g, from, &e), ahead[4];
    if (a.rows == 0)
        return;
    bool packed = at->column >= p->first_packed, is_last = e.end_k == g->k;
    bool relu = is_last && g->activation == WF_RELU;
    size_t offset = e.row * g->n + at->column;
    wf_gemm_block block = {
        .rows = e.end_row - e.row,
        .depth = e.end_k - e.first_k,
        .columns = at->columns,
        .a = a.first,
        .a_row_stride = g->transpose_a ? 1 : a.stride,
        .a_depth_stride = g->transpose_a ? a.stride : 1,
        .b = packed ? panel_at(p, at->column) + (e.first_k - p->first_k) * WF_PANEL_COLUMNS
                    : g->b + e.first_k * g->n + at->column,
        .b_stride = packed ? WF_PANEL_COLUMNS : g->n,
        .b_panel_stride = WF_PANEL_COLUMNS * (packed ? p->depth : 1),
        .c = g->c + offset,
        .c_stride = g->n,
        .resume = e.first_k > 0,
        .bias = is_last && g->bias ? g->bias + at->column : NULL,
        .relu = relu && !g->saved,
        .relu_output = relu && g->saved ? g->saved + offset : NULL,
        .ahead = ahead,
        .ahead_count = list_ahead(p, at, from, e, ahead),
    };
    WF_SIMD(gemm_multiply)(&block);
}

static void multiply_parts(const pass *p, const place *at) {
    const wf_gemm *g = &p->gemm;
    if (g->a_part_count == 0)
        multiply_block(p, at, (source){{g->a, g->transpose_a ? g->m : g->k}, 0});
    for (size_t i = 0, start = 0; i < g->a_part_count; start += g->a_parts[i++].columns)
        multiply_block(p, at, (source){g->a_parts[i], start});
}

// `at` has only its group.
static void multiply_cell(const pass *p, place at, size_t band, size_t span) {
    const wf_gemm *g = &p->gemm;
    at.row = band * p->band_rows;
    at.rows = WF_MIN(g->m - at.row, p->band_rows);
    size_t first = span * WF_SPAN_COLUMNS, end = WF_MIN(first + WF_SPAN_COLUMNS, g->n);
    bool whole_span = at.rows == 1 && end - first == WF_SPAN_COLUMNS &&
                      (end <= p->first_packed || first >= p->first_packed);
    size_t step = whole_span ? WF_SPAN_COLUMNS : WF_PANEL_COLUMNS;
    for (at.column = first; at.column < end; at.column += step) {
        at.columns = WF_MIN(end - at.column, step);
        multiply_parts(p, &at);
    }
    // The activations that need registers of their own follow while the cell is in the L1 cache.
    if (p->first_k + p->depth < g->k || g->activation == WF_IDENTITY || g->activation == WF_RELU)
        return;
    if (end - first == g->n)
        activate(g, at.row * g->n, at.rows * g->n);
    else
        for (size_t r = at.row; r < at.row + at.rows; r++)
            activate(g, r * g->n + first, end - first);
}

static void multiply_cells(void *context, size_t begin, size_t end) {
    const pass *p = context;
    for (size_t cell = begin; cell < end; cell++) {
        size_t first_span = cell / (p->bands * p->group_spans) * p->group_spans;
        size_t spans = WF_MIN(p->spans - first_span, p->group_spans);
        size_t in_group = cell - first_span * p->bands;
        place at = {.group_column = first_span * WF_SPAN_COLUMNS};
        at.group_columns = WF_MIN(p->gemm.n - at.group_column, spans * WF_SPAN_COLUMNS);
        multiply_cell(p, at, in_group / spans, first_span + in_group % spans);
    }
}

// A cell's work, in multiply-adds of vectors. Few rows wait for b's loads and a short k for c's
// stores, so neither counts as less than this.
static size_t cell_work(const wf_gemm *g, size_t band_rows, size_t depth) {
    enum { LEAST_ROWS = 4, LEAST_DEPTH = 8 };
    size_t rows = WF_MAX(WF_MIN(g->m, band_rows), LEAST_ROWS);
    size_t vectors = WF_MIN(wf_divide_up(g->n, WF_LANES), WF_SPAN_VECTORS);
    return rows * vectors * WF_MAX(depth, LEAST_DEPTH);
}

// A packed b is the panels of each pass in turn. This is the size of those for `depth` of its rows.
static size_t packed_floats(const wf_gemm *g, size_t depth) {
    return wf_round_up(g->n, WF_PANEL_COLUMNS) * depth;
}

size_t WF_SIMD(gemm_packed_floats)(const wf_gemm *gemm) {
    return is_worth_packing(gemm) ? packed_floats(gemm, gemm->k) : 0;
}

void WF_SIMD(gemm_pack_b)(const wf_gemm *gemm, float *packed) {
    pass p = {.gemm = *gemm};
    p.gemm.transpose_a = false; // The layout must serve any a.
    for (; is_worth_packing(gemm) && p.first_k < gemm->k; p.first_k += p.depth) {
        p.depth = WF_MIN(gemm->k - p.first_k, even_depth(&p.gemm));
        p.panels = packed + packed_floats(gemm, p.first_k);
        pack_panels(&p, 0, wf_divide_up(gemm->n, WF_PANEL_COLUMNS));
    }
}

static void multiply_in_passes(const wf_gemm *g, void *scratch, wf_workers *workers) {
    size_t depth = even_depth(g);
    pass p = {
        .gemm = *g,
        .first_packed = first_packed_column(g),
        .panels = scratch,
        .band_rows = BAND_ROWS * wf_divide_up(CELL_FMAS, cell_work(g, BAND_ROWS, depth)),
        .spans = wf_divide_up(g->n, WF_SPAN_COLUMNS),
        .group_spans = GROUP_FLOATS / (depth * WF_SPAN_COLUMNS),
        // It costs a few percent where a and c are likely to be in the L2 cache already.
        .prefetches = g->m * (g->k + g->n) > GROUP_FLOATS,
    };
    p.bands = wf_divide_up(g->m, p.band_rows);
    size_t grain = wf_divide_up(TILE_FMAS, cell_work(g, p.band_rows, depth));
    for (; p.first_k < g->k; p.first_k += p.depth) {
        p.depth = WF_MIN(g->k - p.first_k, depth);
        if (g->packed_b)
            p.panels = (float *)g->packed_b + packed_floats(g, p.first_k);
        else
            wf_parallel_for(workers, packed_panels(g), wf_grain(p.depth * WF_PANEL_COLUMNS),
                            pack_panels, &p);
        wf_parallel_for(workers, p.bands * p.spans, grain, multiply_cells, &p);
    }
}

// Batches of such products are common, and planning one would take longer than it does.
static bool is_one_cell(const wf_gemm *g) {
    return g->m <= BAND_ROWS && g->n <= WF_SPAN_COLUMNS && g->k <= PASS_DEPTH;
}

static void multiply_one_cell(const wf_gemm *g, void *scratch) {
    pass p = {
        .gemm = *g,
        .depth = g->k,
        .first_packed = first_packed_column(g),
        .panels = g->packed_b ? (float *)g->packed_b : scratch,
        .band_rows = BAND_ROWS,
    };
    if (!g->packed_b)
        pack_panels(&p, 0, packed_panels(g));
    multiply_cell(&p, (place){.group_columns = g->n}, 0, 0);
}

void WF_SIMD(gemm)(const wf_gemm *gemm, void *scratch, wf_workers *workers) {
    wf_gemm g = simplify(gemm);
    if (g.m == 0 || g.n == 0)
        return;
    if (g.k == 0)
        fill_with_bias(&g);
    else if (is_dot_products(&g))
        wf_parallel_for(workers, g.m, wf_round_up(2 * wf_grain(g.k), WF_LANES), dot_products, &g);
    else if (is_one_cell(&g))
        multiply_one_cell(&g, scratch);
    else
        multiply_in_passes(&g, scratch, workers);
}
