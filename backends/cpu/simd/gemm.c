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
    UNCACHED_FLOATS = 2 << 20,
    BAND_ROWS = 4 * WF_STRIP_ROWS,
    TILE_FMAS = 48 << 10, // of vectors: about 10 µs
};

typedef struct {
    wf_gemm gemm;
    size_t first_k, depth;
    size_t first_packed; // columns before this one are read from b itself
    float *panels;
    size_t bands, spans, group_spans;
} pass;

static bool is_worth_packing(const wf_gemm *g) {
    return g->n > 1;
}

static size_t even_depth(const wf_gemm *g) {
    return wf_divide_up(g->k, wf_divide_up(g->k, PASS_DEPTH));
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

static bool is_last(const pass *p) {
    return p->first_k + p->depth == p->gemm.k;
}

static void multiply_block(const pass *p, size_t row, size_t rows, size_t column, size_t columns) {
    const wf_gemm *g = &p->gemm;
    bool packed = column >= p->first_packed, relu = is_last(p) && g->activation == WF_RELU;
    size_t row_stride = g->transpose_a ? 1 : g->k, depth_stride = g->transpose_a ? g->m : 1;
    size_t at = row * g->n + column;
    wf_gemm_block block = {
        .rows = rows,
        .depth = p->depth,
        .columns = columns,
        .a = g->a + row * row_stride + p->first_k * depth_stride,
        .a_row_stride = row_stride,
        .a_depth_stride = depth_stride,
        .b = packed ? panel_at(p, column) : g->b + p->first_k * g->n + column,
        .b_stride = packed ? WF_PANEL_COLUMNS : g->n,
        .b_panel_stride = WF_PANEL_COLUMNS * (packed ? p->depth : 1),
        .c = g->c + at,
        .c_stride = g->n,
        .resume = p->first_k > 0,
        .bias = is_last(p) && g->bias ? g->bias + column : NULL,
        .relu = relu && !g->saved,
        .relu_output = relu && g->saved ? g->saved + at : NULL,
    };
    WF_SIMD(gemm_multiply)(&block);
}

static void multiply_cell(const pass *p, size_t band, size_t span) {
    const wf_gemm *g = &p->gemm;
    size_t row = band * BAND_ROWS, rows = WF_MIN(g->m - row, BAND_ROWS);
    size_t first = span * WF_SPAN_COLUMNS, end = WF_MIN(first + WF_SPAN_COLUMNS, g->n);
    bool whole_span = rows == 1 && end - first == WF_SPAN_COLUMNS &&
                      (end <= p->first_packed || first >= p->first_packed);
    size_t step = whole_span ? WF_SPAN_COLUMNS : WF_PANEL_COLUMNS;
    for (size_t column = first; column < end; column += step)
        multiply_block(p, row, rows, column, WF_MIN(end - column, step));
    // The activations that need registers of their own follow while the cell is in the L1 cache.
    if (is_last(p) && g->activation != WF_IDENTITY && g->activation != WF_RELU)
        for (size_t r = row; r < row + rows; r++)
            activate(g, r * g->n + first, end - first);
}

// A band of a transposed a is a short piece of each of many rows, which the hardware does not
// foresee. It matters once a is too large to have stayed in a cache.
static void prefetch_band(const pass *p, size_t band) {
    const wf_gemm *g = &p->gemm;
    if (!g->transpose_a || g->m * g->k < UNCACHED_FLOATS)
        return;
    const float *a = g->a + p->first_k * g->m;
    for (size_t i = 0; i < p->depth; i++)
        for (size_t row = band * BAND_ROWS + BAND_ROWS / 2; row <= (band + 1) * BAND_ROWS;
             row += BAND_ROWS / 2)
            __builtin_prefetch(a + i * g->m + WF_MIN(row, g->m) - 1, 0, 2);
}

static void multiply_cells(void *context, size_t begin, size_t end) {
    const pass *p = context;
    for (size_t cell = begin; cell < end; cell++) {
        size_t first_span = cell / (p->bands * p->group_spans) * p->group_spans;
        size_t spans = WF_MIN(p->spans - first_span, p->group_spans);
        size_t in_group = cell - first_span * p->bands;
        if (in_group % spans == 0)
            prefetch_band(p, in_group / spans);
        multiply_cell(p, in_group / spans, first_span + in_group % spans);
    }
}

// Few rows wait for b's loads and a short k for c's stores, so neither counts as less than this.
static size_t cells_per_tile(const pass *p) {
    enum { LEAST_ROWS = 4, LEAST_DEPTH = 8 };
    size_t rows = WF_MAX(WF_MIN(p->gemm.m, BAND_ROWS), LEAST_ROWS);
    size_t vectors = WF_MIN(wf_divide_up(p->gemm.n, WF_LANES), WF_SPAN_VECTORS);
    return wf_divide_up(TILE_FMAS, rows * vectors * WF_MAX(p->depth, LEAST_DEPTH));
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
    for (; is_worth_packing(gemm) && p.first_k < gemm->k; p.first_k += p.depth) {
        p.depth = WF_MIN(gemm->k - p.first_k, even_depth(gemm));
        p.panels = packed + packed_floats(gemm, p.first_k);
        pack_panels(&p, 0, wf_divide_up(gemm->n, WF_PANEL_COLUMNS));
    }
}

static void multiply_in_passes(const wf_gemm *g, void *scratch, wf_workers *workers) {
    pass p = {
        .gemm = *g,
        .first_packed = first_packed_column(g),
        .panels = scratch,
        .bands = wf_divide_up(g->m, BAND_ROWS),
        .spans = wf_divide_up(g->n, WF_SPAN_COLUMNS),
    };
    p.group_spans = GROUP_FLOATS / (even_depth(g) * WF_SPAN_COLUMNS);
    for (; p.first_k < g->k; p.first_k += p.depth) {
        p.depth = WF_MIN(g->k - p.first_k, even_depth(g));
        if (g->packed_b)
            p.panels = (float *)g->packed_b + packed_floats(g, p.first_k);
        else
            wf_parallel_for(workers, packed_panels(g), wf_grain(p.depth * WF_PANEL_COLUMNS),
                            pack_panels, &p);
        wf_parallel_for(workers, p.bands * p.spans, cells_per_tile(&p), multiply_cells, &p);
    }
}

void WF_SIMD(gemm)(const wf_gemm *gemm, void *scratch, wf_workers *workers) {
    wf_gemm g = simplify(gemm);
    if (g.m == 0 || g.n == 0)
        return;
    if (g.k == 0)
        fill_with_bias(&g);
    else if (is_dot_products(&g))
        wf_parallel_for(workers, g.m, wf_round_up(2 * wf_grain(g.k), WF_LANES), dot_products, &g);
    else
        multiply_in_passes(&g, scratch, workers);
}
