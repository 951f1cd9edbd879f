#include "backends/cpu/auc.h"

#include <math.h>
#include <string.h>

// A row is its score's key, above its label in fixed point. Integer sums are exact in any order,
// and these have room for 2^40 rows.
enum { KEY_BITS = 33, LABEL_BITS = 25, LABEL_ONE = 1 << (LABEL_BITS - 1) };
enum { PENDING_ROWS = 1 << 17 };

typedef struct wf_auc_bucket {
    uint64_t key; // of any one of its rows
    uint64_t positive, negative;
} bucket;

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

// A radix sort by the keys' bits from `shift` up. Returns whichever array holds the result.
static const uint64_t *sort_rows(uint64_t *rows, uint64_t *spare, size_t count, unsigned shift) {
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
    return rows;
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

static bucket unpack_row(uint64_t row) {
    uint64_t label = row % (1U << LABEL_BITS);
    return (bucket){row >> LABEL_BITS, label, LABEL_ONE - label};
}

// Merges sorted rows with `old` into `room`, which needs one bucket more than the limit.
static wf_auc_histogram merge(const wf_auc_histogram *old, const uint64_t *rows, size_t count,
                              bucket *room) {
    wf_auc_histogram merged = {room, 0, old->shift};
    size_t kept = 0;
    size_t added = 0;
    while (kept < old->count || added < count) {
        if (added == count ||
            (kept < old->count && old->buckets[kept].key <= rows[added] >> LABEL_BITS))
            append(&merged, old->buckets[kept++]);
        else
            append(&merged, unpack_row(rows[added++]));
        while (merged.count > WF_AUC_BUCKETS)
            merged = widened(merged);
    }
    return merged;
}

// Pairs within one bucket count half, as ties do.
static double area(const wf_auc_histogram *histogram) {
    uint64_t positive = 0;
    uint64_t negative = 0;
    double ordered_pairs = 0;
    for (size_t i = 0; i < histogram->count; i++) {
        const bucket *here = &histogram->buckets[i];
        ordered_pairs += (double)here->positive * ((double)negative + (double)here->negative / 2);
        positive += here->positive;
        negative += here->negative;
    }
    return positive && negative ? ordered_pairs / ((double)positive * (double)negative) : NAN;
}

static void flush(wf_auc *auc) {
    if (auc->pending_count == 0)
        return;
    const uint64_t *rows =
        sort_rows(auc->pending, auc->spare_rows, auc->pending_count, auc->histogram.shift);
    bucket *old = auc->histogram.buckets;
    auc->histogram = merge(&auc->histogram, rows, auc->pending_count, auc->spare_buckets);
    auc->spare_buckets = old;
    auc->pending_count = 0;
}

wf_error *wf_auc_reserve(wf_auc *auc) {
    if (auc->memory.data)
        return NULL;
    const size_t buckets = WF_AUC_BUCKETS + 1;
    WF_TRY(wf_buffer_reserve(&auc->memory, 2,
                             buckets * sizeof(bucket) + PENDING_ROWS * sizeof(uint64_t)));
    auc->histogram.buckets = auc->memory.data;
    auc->spare_buckets = auc->histogram.buckets + buckets;
    auc->pending = (uint64_t *)(auc->spare_buckets + buckets);
    auc->spare_rows = auc->pending + PENDING_ROWS;
    return NULL;
}

void wf_auc_add(wf_auc *auc, const wf_auc_batch *batch) {
    for (size_t done = 0; done < batch->count;) {
        size_t count = WF_MIN(batch->count - done, PENDING_ROWS - auc->pending_count);
        pack_rows(batch, done, count, auc->pending + auc->pending_count);
        auc->pending_count += count;
        done += count;
        if (auc->pending_count == PENDING_ROWS)
            flush(auc);
    }
}

double wf_auc_value(wf_auc *auc) {
    flush(auc);
    return area(&auc->histogram);
}

wf_error *wf_auc_preview(const wf_auc *auc, const wf_auc_batch *batch, wf_buffer *scratch,
                         double *value) {
    // Sized for the fullest state at once, so that later runs need no more.
    size_t room = PENDING_ROWS + batch->count;
    WF_TRY(wf_buffer_reserve(
        scratch, 2 * room * sizeof(uint64_t) + (WF_AUC_BUCKETS + 1) * sizeof(bucket), 1));
    uint64_t *rows = scratch->data;
    size_t count = auc->pending_count + batch->count;
    if (auc->pending_count > 0)
        memcpy(rows, auc->pending, auc->pending_count * sizeof *rows);
    pack_rows(batch, 0, batch->count, rows + auc->pending_count);
    const uint64_t *sorted = sort_rows(rows, rows + room, count, auc->histogram.shift);
    wf_auc_histogram merged = merge(&auc->histogram, sorted, count, (bucket *)(rows + 2 * room));
    *value = area(&merged);
    return NULL;
}

void wf_auc_free(wf_auc *auc) {
    wf_buffer_free(&auc->memory);
    *auc = (wf_auc){0};
}
