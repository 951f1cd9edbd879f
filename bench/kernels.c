// Times the CPU kernels on one thread, at the sizes of a DeepFM step on Criteo and around them.
// Usage: bench/kernels [TABLE]. Each figure is the best of many short runs.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"

static const wf_cpu_kernels *kernels;

static void or_exit(wf_error *error) {
    if (!error)
        return;
    (void)fprintf(stderr, "%s\n", wf_error_message(error));
    exit(EXIT_FAILURE);
}

// Sets `best` to the least time that `statement`, which may use `run`, takes in 40 ms of trying.
#define TIME(best, statement)                                                                      \
    do {                                                                                           \
        (best) = INFINITY;                                                                         \
        double stop = wf_clock_seconds() + 0.04;                                                   \
        for (size_t run = 0; run < 5 || wf_clock_seconds() < stop; run++) {                        \
            double start = wf_clock_seconds();                                                     \
            statement;                                                                             \
            (best) = fmin(best, wf_clock_seconds() - start);                                       \
        }                                                                                          \
    } while (0)

static double peak_flops(void) {
    double seconds = 0, operations = 0;
    TIME(seconds, operations = kernels->multiply_adds());
    return operations / seconds;
}

// Lives until the program ends.
static void *new_array(size_t count, size_t size) {
    void *array = NULL;
    or_exit(wf_pages_alloc(&array, count, size));
    return array;
}

static float *new_floats(size_t count) {
    float *x = new_array(count, sizeof *x);
    for (size_t i = 0; i < count; i++)
        x[i] = (float)(wf_random(count, i) % 1000 + 1) / 1000;
    return x;
}

typedef enum { FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT } product;

static void time_product(product kind, size_t batch, size_t inputs, size_t units, double peak) {
    static const char *const names[] = {"forward", "input gradient", "weight gradient"};
    enum { MOST_FLOATS = 8192 * 1024 };
    static float *a, *b, *c, *extra, *scratch;
    if (!a) {
        a = new_floats(MOST_FLOATS), b = new_floats(MOST_FLOATS), c = new_floats(MOST_FLOATS);
        extra = new_floats(MOST_FLOATS), scratch = new_floats(MOST_FLOATS);
    }
    const wf_gemm products[] = {
        {batch, units, inputs, a, b, .bias = extra, .activation = WF_RELU, .c = c},
        {batch, inputs, units, a, b, .transpose_b = true, .activation = WF_RELU, .saved = extra,
         .c = c},
        {inputs, units, batch, a, b, .transpose_a = true, .c = c},
    };
    const wf_gemm *g = &products[kind];
    double seconds = 0;
    TIME(seconds, kernels->gemm(g, scratch, NULL));
    double flops = 2.0 * (double)(g->m * g->n * g->k) / seconds;
    printf("%-16s %5zu %5zu %5zu %10.2f %8.1f %5.0f%%\n", names[kind], g->m, g->n, g->k,
           seconds * 1e6, flops * 1e-9, 100 * flops / peak);
}

static void time_dense_layers(void) {
    static const size_t layers[][3] = {
        {512, 429, 256}, {512, 256, 128}, {512, 128, 1},    {512, 13, 1},      {1, 429, 256},
        {8, 429, 256},   {32, 429, 256},  {8192, 429, 256}, {512, 1024, 1024}, {26, 16, 26},
    };
    double peak = peak_flops();
    printf("%s: multiply-adds alone reach %.1f GFLOP/s\n\n", kernels->name, peak * 1e-9);
    printf("%-16s %5s %5s %5s %10s %8s %6s\n", "gemm", "m", "n", "k", "us", "GFLOP/s", "peak");
    for (size_t i = 0; i < WF_COUNT(layers); i++)
        for (product kind = FORWARD; kind <= WEIGHT_GRADIENT; kind++)
            time_product(kind, layers[i][0], layers[i][1], layers[i][2], peak);
}

enum {
    BATCH = 512,
    FIELDS = 26,
    BAGS = BATCH * FIELDS,
    DISTINCT = 6000,
    NEW_ROWS = 2700,
    TABLE_ROWS = 1 << 19,
    STEPS = 32, // so many different ones that the branch predictor cannot learn them
};

// One step's ids, by bag for the lookup and by distinct row for its gradient.
typedef struct {
    float *rows[DISTINCT];
    int32_t bag_offsets[BAGS + 1], row_of_entry[BAGS];
    int32_t row_offsets[DISTINCT + 1], bag_of_entry[BAGS];
} step;

// One bag in 16 is empty. Every row occurs once, and the other entries follow Zipf's law.
static void make_step(step *s, uint64_t key, float *table, size_t dim) {
    memset(s, 0, sizeof *s);
    int32_t entries = 0, distinct = 0;
    for (size_t bag = 0; bag < BAGS; bag++) {
        uint64_t word = wf_random(key, bag);
        if (word % 16) {
            int32_t rank = (int32_t)pow(DISTINCT, (double)(word >> 40) * 0x1p-24);
            bool is_new = word / 16 % 2 && distinct < DISTINCT;
            int32_t row =
                is_new ? distinct++ : (int32_t)(wf_random(key, (uint64_t)rank) % DISTINCT);
            s->row_of_entry[entries++] = row;
            s->row_offsets[row]++;
        }
        s->bag_offsets[bag + 1] = entries;
    }
    for (size_t row = 0; row < DISTINCT; row++) {
        s->row_offsets[row + 1] += s->row_offsets[row];
        s->rows[row] = table + (key + row * 0x9E3779B1U) % TABLE_ROWS * 2 * dim;
    }
    for (int32_t bag = BAGS; bag-- > 0;)
        if (s->bag_offsets[bag] < s->bag_offsets[bag + 1])
            s->bag_of_entry[--s->row_offsets[s->row_of_entry[s->bag_offsets[bag]]]] = bag;
}

#define REPORT(name, dim, statement)                                                               \
    do {                                                                                           \
        double seconds = 0;                                                                        \
        TIME(seconds, statement);                                                                  \
        printf("%-28s %5zu %10.2f\n", name, (size_t)(dim), seconds * 1e6);                         \
    } while (0)

static void look_up(const step *s, size_t dim, float *out) {
    wf_bag_sum sum = {
        dim, (const float *const *)s->rows, NULL, s->row_of_entry, s->bag_offsets, NULL, out};
    kernels->sum_bags(&sum, 0, BAGS);
}

static void sum_gradients(const step *s, size_t dim, const float *dy, float *out) {
    wf_bag_sum sum = {dim, NULL, dy, s->bag_of_entry, s->row_offsets, NULL, out};
    kernels->sum_bags(&sum, 0, DISTINCT);
}

static void time_sparse_step(size_t dim) {
    float *table = new_floats(2 * dim * TABLE_ROWS), *x = new_floats(BAGS * dim);
    float *y = new_floats(BAGS * dim), *g = new_floats(DISTINCT * dim);
    step *steps = new_array(STEPS, sizeof *steps);
    for (size_t i = 0; i < STEPS; i++)
        make_step(&steps[i], wf_mix64(i + 1), table, dim);
    uint64_t *keys = new_array(NEW_ROWS, sizeof *keys);
    for (size_t i = 0; i < NEW_ROWS; i++)
        keys[i] = wf_mix64(i);
    const wf_update adagrad = {.rule = WF_ADAGRAD, .rate = 1e-3F, .epsilon = 1e-10F};
    const wf_distribution normal = {WF_NORMAL, 0, 0.01F};
    REPORT("sum_bags, lookup", dim, look_up(&steps[run % STEPS], dim, y));
    REPORT("sum_bags, gradient", dim, sum_gradients(&steps[run % STEPS], dim, x, g));
    REPORT("update_rows", dim,
           kernels->update_rows(&adagrad, steps[run % STEPS].rows, dim, g, DISTINCT, dim));
    REPORT("random_rows", dim, kernels->random_rows(&normal, keys, NEW_ROWS, dim, y));
    REPORT("sum_each_row", dim, kernels->sum_each_row(x, BATCH, FIELDS * dim, y));
    REPORT("fm", dim, kernels->fm(x, BATCH, FIELDS, dim, y));
    REPORT("fm_gradient", dim, kernels->fm_gradient(x, g, NULL, BATCH, FIELDS, dim, y));
}

int main(int argc, char **argv) {
    or_exit(wf_cpu_kernels_find(argc > 1 ? argv[1] : NULL, &kernels));
    time_dense_layers();
    printf("\n%d bags, %d distinct rows, %d of them new\n", BAGS, DISTINCT, NEW_ROWS);
    printf("%-28s %5s %10s\n", "kernel", "dim", "us");
    time_sparse_step(1);
    time_sparse_step(16);
    return EXIT_SUCCESS;
}
