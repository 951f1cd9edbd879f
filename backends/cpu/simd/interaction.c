// Pairwise interactions between the fields of each row.
#include "backends/cpu/simd/table.h"
#include "base/memory.h"

// ---- fm

// Multiplies each field by the sum of those before it. That costs no more than the usual
// difference of two squares, and does not cancel.
WF_INLINE wf_vec sum_pairs(const float *x, size_t fields, size_t dim, size_t vectors,
                           size_t lanes) {
    wf_vec before[WF_BLOCK_VECTORS] = {0}, pairs[WF_BLOCK_VECTORS] = {0};
    for (size_t f = 0; f < fields; f++) {
        WF_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            wf_vec field = wf_vec_load(x + f * dim + v * WF_LANES, lanes);
            pairs[v] = wf_vec_fma(before[v], field, pairs[v]);
            before[v] += field;
        }
    }
    WF_UNROLL
    for (size_t v = 1; v < vectors; v++)
        pairs[0] += pairs[v];
    return pairs[0];
}

void WF_SIMD(fm)(const float *x, size_t batch, size_t fields, size_t dim, float *y) {
    for (size_t first = 0; first < batch; first += WF_LANES) {
        size_t count = WF_MIN(batch - first, WF_LANES);
        wf_vec sums[WF_LANES];
        for (size_t r = 0; r < count; r++) {
            size_t start = (first + r) * fields * dim;
            wf_vec sum = wf_vec_zero();
            WF_EACH_BLOCK(dim, sum += sum_pairs(x + start + at, fields, dim, vectors, lanes));
            sums[r] = sum;
        }
        wf_vec_store(y + first, wf_vec_sum_each(sums, count), count);
    }
}

WF_INLINE void fm_gradient_block(const float *x, float dy, const float *addend, size_t fields,
                                 size_t dim, float *dx, size_t start, size_t vectors,
                                 size_t lanes) {
    wf_vec sums[WF_BLOCK_VECTORS] = {0};
    for (size_t f = 0; f < fields; f++) {
        WF_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[v] += wf_vec_load(x + start + f * dim + v * WF_LANES, lanes);
    }
    for (size_t f = 0; f < fields; f++) {
        WF_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            size_t i = start + f * dim + v * WF_LANES;
            // Not fused, so that the bits are those of a separate addition.
            wf_vec gradient = dy * (sums[v] - wf_vec_load(x + i, lanes));
            if (addend)
                gradient += wf_vec_load(addend + i, lanes);
            wf_vec_store(dx + i, gradient, lanes);
        }
    }
}

void WF_SIMD(fm_gradient)(const float *x, const float *dy, const float *addend, size_t batch,
                          size_t fields, size_t dim, float *dx) {
    for (size_t r = 0; r < batch; r++)
        WF_EACH_BLOCK(dim, fm_gradient_block(x, dy[r], addend, fields, dim, dx,
                                             r * fields * dim + at, vectors, lanes));
}

// ---- dot_interaction

// Where the pairs (field, 0), (field, 1), ... begin.
static size_t first_pair(size_t field) {
    return field * (field - 1) / 2;
}

enum { MOST_DOT_FIELDS = 8, MOST_DOT_DEPTH = 128 };

// A vector's worth of a sample's fields, transposed, so that each lane works on a pair of its own.
typedef struct {
    const float *x; // the sample, from the first of the `depth` columns that are held here
    size_t dim, depth, first_field;
    bool resume; // y holds the sums over the earlier columns
    wf_vec *columns;
} partners;

WF_INLINE void transpose_square(const partners *p, size_t count, size_t at, size_t lanes) {
    wf_vec square[WF_LANES];
    const float *x = p->x + p->first_field * p->dim + at;
    WF_UNROLL
    for (size_t j = 0; j < WF_LANES; j++)
        square[j] = j < count ? wf_vec_load(x + j * p->dim, lanes) : wf_vec_zero();
    wf_vec_transpose(square);
    WF_UNROLL
    for (size_t d = 0; d < WF_LANES; d++)
        p->columns[at + d] = square[d];
}

// Pairs `count` fields from `first` with those of the partners that come before each.
WF_INLINE void pair_fields(const partners *p, size_t first, size_t count, float *y) {
    wf_vec sums[MOST_DOT_FIELDS] = {0};
    y += p->first_field;
    if (p->resume) {
        WF_UNROLL
        for (size_t r = 0; r < count; r++)
            sums[r] = wf_vec_load(y + first_pair(first + r), first + r - p->first_field);
    }
    const float *x = p->x + first * p->dim;
    for (size_t d = 0; d < p->depth; d++) {
        WF_UNROLL
        for (size_t r = 0; r < count; r++)
            sums[r] = wf_vec_fma(wf_vec_splat(x[r * p->dim + d]), p->columns[d], sums[r]);
    }
    y += first_pair(first);
    WF_UNROLL
    for (size_t r = 0; r < count; r++) {
        wf_vec_store(y, sums[r], first + r - p->first_field);
        y += first + r;
    }
}

WF_INLINE void pair_with_partners(const partners *p, size_t fields, float *y) {
    WF_EACH_VECTOR(p->depth, transpose_square(p, fields - p->first_field, at, lanes));
    size_t field = p->first_field + 1;
    for (; field + MOST_DOT_FIELDS <= fields; field += MOST_DOT_FIELDS)
        pair_fields(p, field, MOST_DOT_FIELDS, y);
    for (; field + 2 <= fields; field += 2)
        pair_fields(p, field, 2, y);
    if (field < fields)
        pair_fields(p, field, 1, y);
}

void WF_SIMD(dot_interaction)(const float *x, size_t batch, size_t fields, size_t dim, float *y) {
    wf_vec columns[MOST_DOT_DEPTH];
    if (dim == 0 && batch > 0 && fields > 1)
        memset(y, 0, batch * first_pair(fields) * sizeof *y);
    for (size_t r = 0; r < batch; r++) {
        for (size_t from = 0; from < dim; from += MOST_DOT_DEPTH) {
            for (size_t first = 0; first + 1 < fields; first += WF_LANES) {
                partners p = {.x = x + r * fields * dim + from,
                              .dim = dim,
                              .depth = WF_MIN(dim - from, MOST_DOT_DEPTH),
                              .first_field = first,
                              .resume = from > 0,
                              .columns = columns};
                pair_with_partners(&p, fields, y + r * first_pair(fields));
            }
        }
    }
}

// Some columns of one sample.
typedef struct {
    const float *x, *dy;
    size_t fields, dim;
    float *dx;
} dot_sample;

// Adds field `other`, times its pair's gradient, to the sum of each of `count` fields but itself.
#define ADD_FIELD(other, skipped, pair)                                                            \
    do {                                                                                           \
        wf_vec field[WF_BLOCK_VECTORS];                                                            \
        WF_UNROLL for (size_t v = 0; v < vectors; v++) field[v] =                                  \
            wf_vec_load(s->x + (other)*s->dim + v * WF_LANES, lanes);                              \
        WF_UNROLL for (size_t r = 0; r < count; r++) {                                             \
            if (skipped)                                                                           \
                continue;                                                                          \
            wf_vec scale = wf_vec_splat(s->dy[pair]);                                              \
            WF_UNROLL for (size_t v = 0; v < vectors; v++) sums[r * vectors + v] =                 \
                wf_vec_fma(scale, field[v], sums[r * vectors + v]);                                \
        }                                                                                          \
    } while (0)

// Several fields' sums advance together, since each must wait for its own last step.
WF_INLINE void gradient_of_fields(const dot_sample *s, size_t first, size_t count, size_t vectors,
                                  size_t lanes) {
    wf_vec sums[WF_REGISTERS / 2] = {0};
    size_t pairs[WF_REGISTERS / 2];
    WF_UNROLL
    for (size_t r = 0; r < count; r++)
        pairs[r] = first_pair(first + r);
    for (size_t j = 0; j < first; j++)
        ADD_FIELD(j, false, pairs[r] + j);
    WF_UNROLL
    for (size_t j = 0; j < count; j++)
        ADD_FIELD(first + j, r == j, first + (j < r ? pairs[r] + j : pairs[j] + r));
    for (size_t j = first + count, pair = first_pair(j) + first; j < s->fields; pair += j++)
        ADD_FIELD(j, false, pair + r);
    WF_UNROLL
    for (size_t i = 0; i < count * vectors; i++)
        wf_vec_store(s->dx + (first + i / vectors) * s->dim + i % vectors * WF_LANES, sums[i],
                     lanes);
}

WF_INLINE void dot_gradient_block(dot_sample s, size_t at, size_t vectors, size_t lanes) {
    const size_t most = WF_MIN(MOST_DOT_FIELDS, WF_REGISTERS / 2 / vectors);
    s.x += at, s.dx += at;
    size_t field = 0;
    for (; field + most <= s.fields; field += most)
        gradient_of_fields(&s, field, most, vectors, lanes);
    for (; field + 2 <= s.fields; field += 2)
        gradient_of_fields(&s, field, 2, vectors, lanes);
    if (field < s.fields)
        gradient_of_fields(&s, field, 1, vectors, lanes);
}

void WF_SIMD(dot_interaction_gradient)(const float *x, const float *dy, size_t batch, size_t fields,
                                       size_t dim, float *dx) {
    for (size_t r = 0; r < batch; r++) {
        size_t start = r * fields * dim;
        dot_sample sample = {x + start, dy + r * first_pair(fields), fields, dim, dx + start};
        WF_EACH_BLOCK(dim, dot_gradient_block(sample, at, vectors, lanes));
    }
}
