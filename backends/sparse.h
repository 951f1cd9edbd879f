// A GPU's kernels for ids, tables and optimizers. Each puts work in a queue, during a turn there.
//
// Pointers are to the device's memory unless they say otherwise, and any count may be 0. Sums are
// taken in an order that the inputs alone decide.
#ifndef WF_BACKENDS_SPARSE_H
#define WF_BACKENDS_SPARSE_H

#include "backends/accelerator.h"
#include "backends/cpu/kernels.h"

// ---- Bags of ids

typedef struct {
    size_t count, entries;
    const void *ids;
    bool are_narrow;        // the ids are int32, not 64 bits wide
    const int32_t *offsets; // NULL for bags of one
    const float *weights;   // NULL for all 1
} wf_gpu_bags;

// The entries of one or more lookups, end to end. The last two arrays may be NULL.
typedef struct {
    size_t count;
    uint64_t *ids;
    int32_t *numbers; // 0, 1, 2...
    int32_t *bags;
    float *weights;
} wf_entry_list;

// Each array has room for one item an entry, and `offsets` for one more.
typedef struct {
    uint64_t *ids;    // ascending
    int32_t *index;   // each entry's place among them
    int32_t *offsets; // id u is held by bags[offsets[u]] to bags[offsets[u + 1]], in order,
    int32_t *bags;
    float *weights; // with these weights, if the entries have any
    int32_t *count; // pinned
} wf_distinct_list;

// Lists of `width` ids, of which those count whose mask is not 0.
typedef struct {
    wf_gpu_bags padded; // without offsets; the weights are the mask
    size_t width;
    void *ids;
    float *weights;
    int32_t *offsets, *positions, *origins; // an origin is the entry's place in `padded`
    int32_t *count;                         // pinned
} wf_unpadding;

typedef enum { WF_BY_WEIGHTS, WF_BY_ROOT_OF_SQUARES, WF_BY_COUNT } wf_divisor;

typedef struct {
    // Writes the bags' entries from `first_entry` on, and numbers the bags from `first_bag`.
    void (*list)(wf_queue *queue, const wf_gpu_bags *bags, size_t first_entry, size_t first_bag,
                 const wf_entry_list *list);
    void (*find_distinct)(wf_queue *queue, const wf_entry_list *list, const wf_distinct_list *out);
    void (*unpad)(wf_queue *queue, const wf_unpadding *job);
    // out = each weight over its bag's divisor, or 0 if that is 0.
    void (*divide)(wf_queue *queue, const wf_gpu_bags *bags, wf_divisor divisor, float *out);
} wf_entry_kernels;

// ---- Sums of rows. Where `dim` is a multiple of 4, rows that are pointed to are 16-byte aligned.

// Rows as a lookup with a `max_norm` reads them.
typedef struct {
    const float *const *rows;
    size_t dim;
    float max_norm;
} wf_shrunken_rows;

typedef struct {
    // A bag's sum depends on no other bag.
    void (*sum_bags)(wf_queue *queue, const wf_bag_sum *sum, size_t bags);
    // The same for bags that may be very long, whose work is shared out.
    void (*sum_segments)(wf_queue *queue, const wf_bag_sum *sum, size_t bags, size_t entries);
    // As wf_bag_weights_gradient.
    void (*weights_gradient)(wf_queue *queue, const wf_bag_sum *sum, size_t bags, size_t entries,
                             const float *upstream);
    // Writes `count` of them into `copies`, and points `addresses` there.
    void (*shrink)(wf_queue *queue, const wf_shrunken_rows *rows, size_t count, float *copies,
                   float **addresses);
    // For each entry e: row upstream_index[e] of `out` is the gradient by row row_index[e].
    void (*shrink_gradient)(wf_queue *queue, const wf_shrunken_rows *rows, size_t entries,
                            const int32_t *row_index, const int32_t *upstream_index,
                            const float *upstream, float *out);
} wf_sum_kernels;

// ---- Tables

// A place in a hash table's index. It is free while `row` is NULL, so no id is reserved.
typedef struct {
    uint64_t id;
    float *row;
} wf_gpu_slot;

typedef struct {
    wf_gpu_slot *slots;
    size_t slot_count; // a power of two, and more than the ids
} wf_gpu_index;

// Consecutive rows, `stride` floats apart.
typedef struct {
    float *first;
    uint64_t *ids; // in a hash table
    size_t count, stride;
} wf_gpu_rows;

// Ids, and room for the address of each one's row.
typedef struct {
    const uint64_t *ids;
    size_t count;
    float **found;
} wf_gpu_search;

// What an id without a row reads as: `row` or, if that is NULL, random values.
typedef struct {
    float *row;
    wf_distribution distribution;
    uint64_t key;
    size_t dim;
    float *room; // for a row of each id
} wf_stand_ins;

typedef struct {
    // An id outside the array raises `fault`, and reads as the first row.
    void (*find_in_array)(wf_queue *queue, const wf_gpu_rows *rows, const wf_gpu_search *search,
                          int32_t *fault);
    // missing[u] is how many of the ids up to and with the `u`th have no row.
    void (*find_in_index)(wf_queue *queue, wf_gpu_index index, const wf_gpu_search *search,
                          const wf_stand_ins *stand_ins, int32_t *missing);
    // Gives the missing ones of distinct ids the rows `fresh`, in order: `dim` floats from where
    // they were found, and then the rest of `blank`. `rows` gets the row of every id.
    void (*create)(wf_queue *queue, const wf_gpu_search *search, const int32_t *missing,
                   const wf_gpu_rows *fresh, size_t dim, const float *blank, float **rows);
    // Enters rows whose ids are distinct, and not in the index.
    void (*enter)(wf_queue *queue, wf_gpu_index index, const wf_gpu_rows *rows);
} wf_row_kernels;

// ---- Training

typedef struct {
    // As those of wf_cpu_kernels.
    void (*update)(wf_queue *queue, const wf_update *update, float *w, float *state, size_t stride,
                   const float *g, size_t n);
    void (*update_rows)(wf_queue *queue, const wf_update *update, float *const *rows,
                        size_t state_offset, const float *g, size_t count, size_t dim);

    // The second writes as many numbers as the first says, which add up to the sum of the squares.
    size_t (*count_square_sums)(size_t n);
    void (*sum_squares)(wf_queue *queue, const float *x, size_t n, double *sums);
    // How many times the root of the sums' sum exceeds `limit`, or 1, also if it is not finite.
    void (*find_excess)(wf_queue *queue, const double *sums, size_t count, float limit,
                        float *excess);
    // y = x over the excess, unless that is NULL, and within ±limit, unless that is 0.
    // What is not finite stays so.
    void (*clip)(wf_queue *queue, const float *x, const float *excess, float limit, float *y,
                 size_t n);
} wf_training_kernels;

typedef struct wf_click_kernels wf_click_kernels; // backends/clicks.h

struct wf_sparse_kernels {
    const wf_entry_kernels *entries;
    const wf_sum_kernels *sums;
    const wf_row_kernels *rows;
    const wf_training_kernels *training;
    const wf_click_kernels *clicks;
    // y[places[i]] = x[i], unless that place is negative. No two others are the same.
    void (*scatter)(wf_queue *queue, const float *x, const int32_t *places, size_t count, float *y);
};

#endif
