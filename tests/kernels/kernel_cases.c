// Every kernel of every table against the reference, at odd sizes. Each also runs in pieces, which
// must not change a bit.
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "tests/kernels/arrays.h"
#include "tests/test.h"

// One kernel's work: `count` items, which can be cut anywhere, of a size set by `fields` and `dim`.
typedef struct {
    const wf_cpu_kernels *kernels;
    size_t count, fields, dim;
    unsigned variant;
    size_t piece; // items in each call
    const float *out;
    size_t out_count;
} trial;

// Calls go from `at` for `n` items. Even no items make one call.
#define EACH_PIECE(t)                                                                              \
    for (size_t at = 0, n = WF_MIN((t)->piece, (t)->count); at < WF_MAX((t)->count, 1);            \
         at += (t)->piece, n = WF_MIN((t)->piece, (t)->count - at))

static float *output(trial *t, float *array, size_t count) {
    t->out = array;
    t->out_count = count;
    return array;
}

static float *new_output(trial *t, size_t count) {
    return output(t, array_new(count, sizeof(float)), count);
}

static float *unary_input(const trial *t, wf_unary function) {
    return array_random(t->count, function == WF_LOG || function == WF_SQRT ? 0.1F : -4, 4);
}

// The elementwise kernels' odd variants work in place.
static void run_unary(trial *t) {
    wf_unary function = t->variant / 2;
    float *x = unary_input(t, function);
    float *y = t->variant % 2 ? output(t, x, t->count) : new_output(t, t->count);
    EACH_PIECE (t)
        t->kernels->unary(function, x + at, y + at, n);
}

static void run_unary_gradient(trial *t) {
    wf_unary function = t->variant / 2;
    float *saved = unary_input(t, function), *dy = array_random(t->count, -1, 1);
    float *dx = t->variant % 2 ? output(t, dy, t->count) : new_output(t, t->count);
    EACH_PIECE (t)
        t->kernels->unary_gradient(function, saved + at, dy + at, dx + at, n);
}

static void run_binary(trial *t) {
    size_t a_step = t->variant & 1, b_step = t->variant >> 1 & 1;
    float *a = array_random(a_step ? t->count : 1, -2, 2);
    float *b = array_random(b_step ? t->count : 1, 0.5F, 2);
    float *y = a_step ? output(t, a, t->count) : new_output(t, t->count);
    EACH_PIECE (t)
        t->kernels->binary(t->variant / 4, a + at * a_step, a_step, b + at * b_step, b_step, y + at,
                           n);
}

// Bit 0 of `form` gives each row its own elements, and bit 1 each column.
static wf_strided strided_input(const trial *t, unsigned form, float low) {
    wf_strided x = {.stride = form & 1 ? t->dim + 1 : 0, .step = form >> 1 & 1};
    x.first =
        array_random((t->count ? t->count - 1 : 0) * x.stride + (x.step ? t->dim : 1), low, 2);
    return x;
}

static wf_strided from_row(wf_strided x, size_t row) {
    return (wf_strided){x.first + row * x.stride, x.stride, x.step};
}

static void run_binary_rows(trial *t) {
    wf_strided a = strided_input(t, t->variant, -2), b = strided_input(t, t->variant / 4, 0.5F);
    float *y = new_output(t, t->count * t->dim);
    EACH_PIECE (t)
        t->kernels->binary_rows(t->variant / 16, from_row(a, at), from_row(b, at), y + at * t->dim,
                                n, t->dim);
}

// The floats between the rows of y must not change.
static void run_copy_rows(trial *t) {
    size_t stride = t->dim + 2;
    wf_strided x = strided_input(t, t->variant, -2);
    float *y = output(t, array_random(t->count * stride, 3, 4), t->count * stride);
    EACH_PIECE (t)
        t->kernels->copy_rows(from_row(x, at), y + at * stride, stride, n, t->dim);
}

static void run_cross_entropy(trial *t) {
    float *logits = array_random(t->count, -20, 20), *labels = array_random(t->count, 0, 1);
    float *losses = new_output(t, t->count);
    EACH_PIECE (t)
        t->kernels->sigmoid_cross_entropy(logits + at, labels + at, losses + at, n);
}

static void run_sum_each_row(trial *t) {
    float *x = array_random(t->count * t->dim, -1, 1), *y = new_output(t, t->count);
    EACH_PIECE (t)
        t->kernels->sum_each_row(x + at * t->dim, n, t->dim, y + at);
}

static void run_sum_each_column(trial *t) {
    size_t stride = t->count + t->variant;
    float *x = array_random(t->dim * stride, -1, 1), *y = new_output(t, t->count);
    EACH_PIECE (t)
        t->kernels->sum_each_column(x + at, t->dim, n, stride, y + at);
}

// Variant 1 has an origin. Each double is split into two floats, to compare its low bits too.
static void run_sum_column_products(trial *t) {
    float *a = array_random(t->count * t->dim, -1, 1), *b = array_random(t->count * t->dim, -1, 1);
    double *sums = array_new(2 * t->dim, sizeof *sums);
    t->kernels->sum_column_products(a, t->variant ? NULL : b,
                                    t->variant ? array_random(t->dim, -1, 1) : NULL, t->count,
                                    t->dim, sums);
    float *out = new_output(t, 4 * t->dim);
    for (size_t i = 0; i < 2 * t->dim; i++) {
        out[2 * i] = (float)sums[i];
        out[2 * i + 1] = (float)(sums[i] - out[2 * i]);
    }
}

static void run_project_columns(trial *t) {
    size_t dim = t->dim;
    float *dy = array_random(t->count * dim, -1, 1), *y = array_random(t->count * dim, -1, 1);
    float *scale = array_random(dim, 1, 2), *dx = new_output(t, t->count * dim);
    double *means = array_new(2 * dim, sizeof *means);
    for (size_t i = 0; i < 2 * dim; i++)
        means[i] = 1 / ((double)i + 3);
    EACH_PIECE (t)
        t->kernels->project_columns(dy + at * dim, y + at * dim, means, scale, n, dim,
                                    dx + at * dim);
}

// Odd variants have a p.
static void run_gate(trial *t) {
    size_t dim = t->dim, size = t->count * dim;
    float *x = array_random(size, -1, 1), *p = array_random(size, 0, 1);
    float *alpha = array_random(dim, -1, 1), *factor = array_random(size, -1, 1);
    float *out = new_output(t, size);
    EACH_PIECE (t)
        t->kernels->gate(
            &(wf_gate){n, dim, x + at * dim, alpha, t->variant % 2 ? p + at * dim : NULL},
            t->variant / 2, factor + at * dim, out + at * dim);
}

static float *fields_input(const trial *t) {
    return array_random(t->count * t->fields * t->dim, -0.25F, 0.25F);
}

static void run_fm(trial *t) {
    float *x = fields_input(t), *y = new_output(t, t->count);
    EACH_PIECE (t)
        t->kernels->fm(x + at * t->fields * t->dim, n, t->fields, t->dim, y + at);
}

// Variant 1 has an addend, and variant 2 adds to it in place.
static void run_fm_gradient(trial *t) {
    size_t row = t->fields * t->dim;
    float *x = fields_input(t), *dy = array_random(t->count, -1, 1), *addend = fields_input(t);
    float *dx = t->variant == 2 ? output(t, addend, t->count * row) : new_output(t, t->count * row);
    EACH_PIECE (t)
        t->kernels->fm_gradient(x + at * row, dy + at, t->variant ? addend + at * row : NULL, n,
                                t->fields, t->dim, dx + at * row);
}

static void run_dot_interaction(trial *t) {
    size_t row = t->fields * t->dim, pairs = t->fields * (t->fields - 1) / 2;
    float *x = fields_input(t), *y = new_output(t, t->count * pairs);
    EACH_PIECE (t)
        t->kernels->dot_interaction(x + at * row, n, t->fields, t->dim, y + at * pairs);
}

static void run_dot_interaction_gradient(trial *t) {
    size_t row = t->fields * t->dim, pairs = t->fields * (t->fields - 1) / 2;
    float *x = fields_input(t), *dy = array_random(t->count * pairs, -1, 1);
    float *dx = new_output(t, t->count * row);
    EACH_PIECE (t)
        t->kernels->dot_interaction_gradient(x + at * row, dy + at * pairs, n, t->fields, t->dim,
                                             dx + at * row);
}

// Pointers to the rows of `matrix`, last first.
static float **row_pointers(float *matrix, size_t count, size_t stride) {
    float **rows = array_new(count, sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = matrix + (count - 1 - i) * stride;
    return rows;
}

enum { ONE_EACH, NEARLY_ONE_EACH, MIXED, PAIRS_THEN_EMPTY, ALL_EMPTY, BAG_PATTERNS };

static int32_t bag_length(unsigned pattern, size_t bag) {
    static const int32_t mixed[] = {0, 1, 1, 2, 0, 0, 1, 20, 3, 1, 228, 0, 1, 5, 1, 530, 1, 2, 1};
    if (pattern == MIXED)
        return mixed[bag % WF_COUNT(mixed)];
    if (pattern == PAIRS_THEN_EMPTY)
        return bag < 128 ? 2 : 0; // The empty bags begin just where a chunk of entries ends.
    return pattern == ONE_EACH || (pattern == NEARLY_ONE_EACH && wf_random(1, bag) % 8);
}

static void run_sum_bags(trial *t) {
    enum { ROWS = 23 };
    unsigned pattern = t->variant / 4;
    int32_t *offsets = array_new(t->count + 1, sizeof *offsets);
    offsets[0] = 0;
    for (size_t bag = 0; bag < t->count; bag++)
        offsets[bag + 1] = offsets[bag] + bag_length(pattern, bag);
    size_t entries = (size_t)offsets[t->count];
    int32_t *index = array_new(entries, sizeof *index);
    for (size_t e = 0; e < entries; e++)
        index[e] = (int32_t)(wf_random(2, e) % ROWS);
    float *matrix = array_random(ROWS * t->dim, -1, 1);
    wf_bag_sum sum = {.dim = t->dim, .index = index, .out = new_output(t, t->count * t->dim)};
    sum.offsets = pattern == ONE_EACH ? NULL : offsets;
    sum.weights = t->variant & 1 ? array_random(entries, -1, 1) : NULL;
    if (t->variant & 2)
        sum.rows = (const float *const *)row_pointers(matrix, ROWS, t->dim);
    else
        sum.matrix = matrix;
    // Last piece first, so that a write past a piece's end is not repaired by the next.
    EACH_PIECE (t)
        t->kernels->sum_bags(&sum, t->count - at - n, t->count - at);
}

static wf_update update_of(const trial *t) {
    return (wf_update){.rule = t->variant / 2,
                       .rate = 0.3F,
                       .l2 = t->variant % 2 ? 0.1F : 0,
                       .epsilon = 1e-3F,
                       .momentum = 0.8F,
                       .rho = 0.7F,
                       .shrink = 0.01F,
                       .l1 = 0.2F,
                       .beta = 0.5F};
}

static void run_update(trial *t) {
    wf_update update = update_of(t);
    float *w = output(t, array_random(3 * t->count, 0, 1), 3 * t->count);
    float *g = array_random(t->count, -1, 1);
    EACH_PIECE (t)
        t->kernels->update(&update, w + at, update.rule == WF_SGD ? NULL : w + t->count + at,
                           t->count, g + at, n);
}

// A row is its weights, a float that must not change, and its state. In pieces of one row, this
// calls update instead, which must give the same bits.
static void run_update_rows(trial *t) {
    wf_update update = update_of(t);
    size_t dim = t->dim, size = t->count * (3 * dim + 1);
    float **rows = row_pointers(output(t, array_random(size, 0, 1), size), t->count, 3 * dim + 1);
    float *g = array_random(t->count * dim, -1, 1);
    EACH_PIECE (t) {
        if (n == 1 && t->piece == 1 && update.rule != WF_ROWWISE_ADAGRAD)
            t->kernels->update(&update, rows[at], rows[at] + dim + 1, dim, g + at * dim, dim);
        else
            t->kernels->update_rows(&update, rows + at, dim + 1, g + at * dim, n, dim);
    }
}

static void run_random_rows(trial *t) {
    wf_distribution distribution = {t->variant, 0.5F, 2};
    uint64_t *keys = array_new(t->count, sizeof *keys);
    for (size_t i = 0; i < t->count; i++)
        keys[i] = wf_random(3, i);
    float *out = new_output(t, t->count * t->dim);
    EACH_PIECE (t)
        t->kernels->random_rows(&distribution, keys + at, n, t->dim, out + at * t->dim);
}

// Which of a trial's sizes a kernel has.
typedef enum { COUNT, DIM, FIELDS } sizes;

typedef struct {
    const char *name;
    void (*run)(trial *t);
    sizes sizes;
    unsigned variants;
    float tolerance;
} kernel_case;

static const kernel_case cases[] = {
    {"unary", run_unary, COUNT, 2 * (WF_SIGNED_LOG1P + 1), 3e-7F},
    {"unary_gradient", run_unary_gradient, COUNT, 2 * (WF_SIGNED_LOG1P + 1), 0},
    {"binary", run_binary, COUNT, 4 * (WF_MAXIMUM + 1), 0},
    {"binary_rows", run_binary_rows, DIM, 16 * (WF_MAXIMUM + 1), 0},
    {"copy_rows", run_copy_rows, DIM, 4, 0},
    {"sigmoid_cross_entropy", run_cross_entropy, COUNT, 1, 3e-7F},
    {"sum_each_row", run_sum_each_row, DIM, 1, 1e-5F},
    {"sum_each_column", run_sum_each_column, DIM, 2, 0},
    {"sum_column_products", run_sum_column_products, DIM, 2, 0},
    {"project_columns", run_project_columns, DIM, 1, 0},
    {"gate", run_gate, DIM, 2 * (WF_GATE_P + 1), 0},
    {"fm", run_fm, FIELDS, 1, 1e-5F},
    {"fm_gradient", run_fm_gradient, FIELDS, 3, 0},
    {"dot_interaction", run_dot_interaction, FIELDS, 1, 1e-6F},
    {"dot_interaction_gradient", run_dot_interaction_gradient, FIELDS, 1, 1e-6F},
    {"sum_bags", run_sum_bags, DIM, 4 * BAG_PATTERNS, 3e-5F},
    {"update", run_update, COUNT, 2 * WF_UPDATE_RULE_COUNT, 1e-6F},
    {"update_rows", run_update_rows, DIM, 2 * WF_UPDATE_RULE_COUNT, 1e-6F},
    {"random_rows", run_random_rows, DIM, WF_TRUNCATED_NORMAL + 1, 2e-6F},
};

enum { MOST_OUTPUTS = 1 << 16 };

static void run_and_keep(const kernel_case *c, trial t, float *kept) {
    c->run(&t);
    CHECK(t.out_count <= MOST_OUTPUTS);
    memcpy(kept, t.out, t.out_count * sizeof *kept);
    arrays_release();
}

static void run_and_compare(const kernel_case *c, trial t, const float *want, float tolerance) {
    c->run(&t);
    size_t i = array_mismatch(t.out, want, t.out_count, tolerance);
    arrays_release();
    if (i < t.out_count)
        FAIL("%s %s, variant %u, %zu x %zu x %zu in pieces of %zu: [%zu] is %.9g, not %.9g",
             t.kernels->name, c->name, t.variant, t.count, t.fields, t.dim, t.piece, i, t.out[i],
             want[i]);
}

static void check_trial(const kernel_case *c, trial t) {
    static float reference[MOST_OUTPUTS], whole[MOST_OUTPUTS];
    t.kernels = reference_table();
    t.piece = t.count + 1;
    run_and_keep(c, t, reference);
    EACH_TABLE (k) {
        if (k == reference_table())
            continue;
        t.kernels = k;
        t.piece = t.count + 1;
        run_and_compare(c, t, reference, c->tolerance);
        run_and_keep(c, t, whole);
        for (t.piece = 1; t.piece < WF_MIN(t.count, 20); t.piece += 10)
            run_and_compare(c, t, whole, 0);
    }
}

SERIAL_TEST(tuned_kernels_match_the_reference) {
    static const struct {
        sizes sizes;
        size_t count, fields, dim;
    } shapes[] = {
        {COUNT, 0, 1, 3},  {COUNT, 1, 2, 5},   {COUNT, 7, 3, 127},  {COUNT, 16, 26, 16},
        {COUNT, 33, 5, 8}, {COUNT, 191, 4, 1}, {DIM, 5, 3, 0},      {DIM, 19, 2, 2},
        {DIM, 41, 3, 17},  {DIM, 3, 7, 32},    {DIM, 12, 2, 64},    {DIM, 2, 3, 143},
        {FIELDS, 3, 0, 4}, {FIELDS, 17, 1, 9}, {FIELDS, 2, 39, 10}, {FIELDS, 2, 19, 131},
    };
    for (const kernel_case *c = cases; c < cases + WF_COUNT(cases); c++)
        for (size_t s = 0; s < WF_COUNT(shapes); s++)
            for (unsigned variant = 0; variant < c->variants && shapes[s].sizes <= c->sizes;
                 variant++)
                check_trial(c, (trial){.count = shapes[s].count,
                                       .fields = shapes[s].fields,
                                       .dim = shapes[s].dim,
                                       .variant = variant});
}

TEST(tables_are_found_by_name) {
    const wf_cpu_kernels *found = NULL, *last = NULL;
    CHECK_OK(wf_cpu_kernels_find(NULL, &found));
    CHECK(found == wf_cpu_kernels_at(0));
    for (const wf_cpu_kernels *k = found; k; k = next_table(k)) {
        CHECK_OK(wf_cpu_kernels_find(k->name, &found));
        CHECK(found == k);
        last = k;
    }
    CHECK(last == reference_table());
    CHECK_FAILS(wf_cpu_kernels_find("mmx", &found), "no kernels called \"mmx\"");
    CHECK_FAILS(wf_cpu_kernels_find("", &found), "portable, reference");
}
