#include "backends/cpu/auc.h"

#include <math.h>
#include <string.h>

// A row is its score's key, above its label in fixed point, whose sums are exact in any order.
// A weighted row has the index of its share in the label's place.
enum { KEY_BITS = 33, LABEL_BITS = 25, LABEL_ONE = 1 << (LABEL_BITS - 1) };
enum { PENDING_ROWS = 1 << 17 };

typedef struct wf_auc_bucket {
    uint64_t key; // of any one of its rows
    double positive, negative;
} bucket;

typedef struct wf_auc_share {
    float label, weight;
} share;

static int64_t float_bits(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// A key that grows with the score. A float's own bits already spread out the scores near 0.
// Probabilities crowd near 1 too, so the keys from 0.5 to 1 are stretched likewise.
static uint64_t score_key(float score) {
    const int64_t sign = INT64_C(1) << 31;
    const int64_t binade = 1 << 23;
    int64_t bits = float_bits(score);
    int64_t ordered = bits >= sign ? sign - bits : bits;
    int64_t below_one = WF_MIN(WF_MAX(float_bits(1) - ordered, 0), binade);
    int64_t stretch = float_bits((float)(binade + 1)) - float_bits((float)(below_one + 1));
    return (uint64_t)(sign + ordered + stretch);
}

static void pack_rows(const wf_auc_batch *batch, size_t first, size_t count, uint64_t *rows) {
    for (size_t i = 0; i < count; i++)
        rows[i] = score_key(batch->scores[first + i]) << LABEL_BITS |
                  (uint64_t)(int32_t)(batch->labels[first + i] * LABEL_ONE);
}

static void pack_weighted_rows(const wf_auc_batch *batch, size_t first, size_t count, wf_auc *auc) {
    for (size_t i = 0; i < count; i++) {
        size_t place = auc->pending_count + i;
        auc->pending[place] = score_key(batch->scores[first + i]) << LABEL_BITS | place;
        auc->shares[place] = (share){batch->labels[first + i], batch->weights[first + i]};
    }
}

// A stable radix sort of the pending rows, by the bits of their keys that tell buckets apart.
static void sort_pending(wf_auc *auc) {
    uint64_t *rows = auc->pending;
    uint64_t *spare = auc->spare_rows;
    size_t count = auc->pending_count;
    unsigned shift = auc->histogram.shift;
    enum { DIGIT_BITS = 12, DIGITS = 1 << DIGIT_BITS };
    for (unsigned low = LABEL_BITS + shift; low < LABEL_BITS + KEY_BITS; low += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(rows[i] >> low) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[(rows[i] >> low) % DIGITS]++] = rows[i];
        uint64_t *sorted = spare;
        spare = rows;
        rows = sorted;
    }
    auc->pending = rows;
    auc->spare_rows = spare;
}

// `next` sorts no lower than the last bucket.
static inline void append(wf_auc_histogram *histogram, bucket next) {
    bucket *end = histogram->buckets + histogram->count;
    if (histogram->count > 0 && (end[-1].key ^ next.key) >> histogram->shift == 0) {
        end[-1].positive += next.positive;
        end[-1].negative += next.negative;
        return;
    }
    *end = next;
    histogram->count++;
}

static wf_auc_histogram widened(wf_auc_histogram narrow) {
    wf_auc_histogram wide = {narrow.buckets, 0, narrow.shift + 1};
    for (size_t i = 0; i < narrow.count; i++)
        append(&wide, narrow.buckets[i]);
    return wide;
}

static bucket unpack_row(uint64_t row, const share *shares) {
    int32_t low = (int32_t)(row % (1U << LABEL_BITS));
    if (!shares)
        return (bucket){row >> LABEL_BITS, low, LABEL_ONE - low};
    double label = shares[low].label;
    return (bucket){row >> LABEL_BITS, label * shares[low].weight,
                    (1 - label) * shares[low].weight};
}

// The histogram with the pending rows in it, which is made in the spare buckets.
static wf_auc_histogram merge_pending(wf_auc *auc) {
    sort_pending(auc);
    const wf_auc_histogram *old = &auc->histogram;
    const uint64_t *rows = auc->pending;
    size_t count = auc->pending_count;
    wf_auc_histogram merged = {auc->spare_buckets, 0, old->shift};
    size_t kept = 0;
    size_t added = 0;
    while (kept < old->count || added < count) {
        if (added == count ||
            (kept < old->count && old->buckets[kept].key <= rows[added] >> LABEL_BITS))
            append(&merged, old->buckets[kept++]);
        else
            append(&merged, unpack_row(rows[added++], auc->shares));
        while (merged.count > WF_AUC_BUCKETS)
            merged = widened(merged);
    }
    return merged;
}

// Pairs within one bucket count half, as ties do.
static double area(const wf_auc_histogram *histogram) {
    double positive = 0;
    double negative = 0;
    double ordered_pairs = 0;
    for (size_t i = 0; i < histogram->count; i++) {
        const bucket *here = &histogram->buckets[i];
        ordered_pairs += here->positive * (negative + here->negative / 2);
        positive += here->positive;
        negative += here->negative;
    }
    return positive > 0 && negative > 0 ? ordered_pairs / (positive * negative) : NAN;
}

static void adopt(wf_auc *auc, wf_auc_histogram merged) {
    auc->spare_buckets = auc->histogram.buckets;
    auc->histogram = merged;
    auc->pending_count = 0;
}

// Points an empty state's arrays into `memory`. Merging needs one bucket more than the limit.
static wf_error *lay_out(wf_auc *auc, bool weighted, wf_buffer *memory) {
    const size_t buckets = WF_AUC_BUCKETS + 1;
    size_t row_size = 2 * sizeof(uint64_t) + (weighted ? sizeof(share) : 0);
    WF_TRY(wf_buffer_reserve(memory, 2 * buckets * sizeof(bucket) + PENDING_ROWS * row_size, 1));
    auc->histogram.buckets = memory->data;
    auc->spare_buckets = auc->histogram.buckets + buckets;
    auc->pending = (uint64_t *)(auc->spare_buckets + buckets);
    auc->spare_rows = auc->pending + PENDING_ROWS;
    auc->weighted = weighted;
    auc->shares = weighted ? (share *)(auc->spare_rows + PENDING_ROWS) : NULL;
    return NULL;
}

wf_error *wf_auc_reserve(wf_auc *auc, bool weighted) {
    return auc->memory.data ? NULL : lay_out(auc, weighted, &auc->memory);
}

void wf_auc_add(wf_auc *auc, const wf_auc_batch *batch) {
    for (size_t done = 0; done < batch->count;) {
        size_t count = WF_MIN(batch->count - done, PENDING_ROWS - auc->pending_count);
        if (auc->weighted)
            pack_weighted_rows(batch, done, count, auc);
        else
            pack_rows(batch, done, count, auc->pending + auc->pending_count);
        auc->pending_count += count;
        done += count;
        if (auc->pending_count == PENDING_ROWS)
            adopt(auc, merge_pending(auc));
    }
}

double wf_auc_value(wf_auc *auc) {
    if (auc->pending_count == 0)
        return area(&auc->histogram);
    wf_auc_histogram merged = merge_pending(auc);
    // Sums of weights are rounded, so when they are taken must not depend on when values are read.
    if (!auc->weighted)
        adopt(auc, merged);
    return area(&merged);
}

wf_error *wf_auc_preview(const wf_auc *auc, const wf_auc_batch *batch, wf_buffer *scratch,
                         double *value) {
    wf_auc copy = {.histogram = auc->histogram, .pending_count = auc->pending_count};
    WF_TRY(lay_out(&copy, auc->weighted || batch->weights, scratch));
    if (auc->memory.data) {
        memcpy(copy.histogram.buckets, auc->histogram.buckets,
               copy.histogram.count * sizeof(bucket));
        memcpy(copy.pending, auc->pending, copy.pending_count * sizeof(uint64_t));
    }
    if (auc->weighted)
        memcpy(copy.shares, auc->shares, copy.pending_count * sizeof(share));
    wf_auc_add(&copy, batch);
    *value = wf_auc_value(&copy);
    return NULL;
}

void wf_auc_free(wf_auc *auc) {
    wf_buffer_free(&auc->memory);
    *auc = (wf_auc){0};
}
