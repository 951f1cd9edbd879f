// A GPU's kernels for click tables (ops/click_table.h), on the terms of backends/sparse.h.
#ifndef WF_BACKENDS_CLICKS_H
#define WF_BACKENDS_CLICKS_H

#include "backends/sparse.h"

// The columns of a row as it is read. Its vector follows.
enum { WF_SHOWS, WF_CLICKS, WF_CLICK_WEIGHT, WF_CLICK_HEAD };

typedef struct {
    float learning_rate, initial_accumulator, bound;
} wf_click_rule;

// In both kinds of row, the optimizer's sum of squares follows the values.
typedef struct {
    wf_gpu_index heads, vectors;
    size_t dim; // of a vector
} wf_gpu_clicks;

// What a step knows of each id in one of the two hash tables.
typedef struct {
    float **rows;   // NULL for an id that had none
    int32_t *added; // how many of the ids up to and with this one get a row
} wf_click_search;

// A step's distinct ids.
typedef struct {
    size_t count;
    const uint64_t *ids;
    const int32_t *offsets; // id u was shown offsets[u + 1] - offsets[u] times
    const float *clicks;
    wf_click_search heads, vectors;
} wf_click_batch;

// An id earns its vector once its shows and clicks are worth `score`.
typedef struct {
    float nonclick_worth, click_worth, score;
} wf_vector_price;

// Rows that start as `blank`, except for the first `random_floats`, which are drawn by id.
typedef struct {
    wf_gpu_rows rows;
    const float *blank;
    size_t random_floats;
    wf_distribution distribution;
    uint64_t key;
} wf_fresh_rows;

typedef struct {
    wf_click_rule rule;
    size_t dim;
    const float *gradient; // [ids, WF_CLICK_HEAD + dim]
    wf_gpu_rows new_heads; // those that `create` filled
    size_t period_at;      // where a head holds the period of its last update,
    uint32_t period;       // and the present one
} wf_click_step;

struct wf_click_kernels {
    // Puts the ids' rows together in `values`, points search->found there, and adds the number of
    // absent ids to `misses`.
    void (*read)(wf_queue *queue, const wf_gpu_clicks *table, const wf_gpu_search *search,
                 float *values, int32_t *misses);
    // Gives each row's label to its `bags_a_row` bags. One outside [0, 1] raises `fault`.
    void (*label_bags)(wf_queue *queue, const float *labels, size_t rows, size_t bags_a_row,
                       float *out, int32_t *fault);
    // Fills the batch's two searches.
    void (*search)(wf_queue *queue, const wf_gpu_clicks *table, const wf_click_batch *batch,
                   const wf_vector_price *price);
    // Fills the rows and the ids of those that `added` counts, in order.
    void (*create)(wf_queue *queue, const wf_click_batch *batch, const int32_t *added,
                   const wf_fresh_rows *fresh);
    // Counts and trains. A vector is first trained in the step after the one that earned it.
    void (*step)(wf_queue *queue, const wf_click_batch *batch, const wf_click_step *step);
};

#endif
