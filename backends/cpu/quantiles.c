#include "backends/cpu/quantiles.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"

typedef struct wf_sketch_level {
    size_t count;
    size_t parity; // which half moves up next; alternating lets the errors cancel
    uint32_t keys[WF_SKETCH_WIDTH];
} level;

static const uint32_t sign_bit = UINT32_C(1) << 31;

// Keys are in the order of their floats.
static uint32_t to_key(float value) {
    uint32_t bits = 0;
    if (fabsf(value) >= FLT_MIN)
        memcpy(&bits, &value, sizeof bits);
    return bits & sign_bit ? ~bits : bits | sign_bit;
}

static float from_key(uint32_t key) {
    uint32_t bits = key & sign_bit ? key & ~sign_bit : ~key;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void sort_by_byte(const uint32_t *keys, size_t count, unsigned shift, uint32_t *sorted) {
    uint32_t starts[UINT8_MAX + 2] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(uint8_t)(keys[i] >> shift) + 1]++;
    for (size_t byte = 1; byte <= UINT8_MAX; byte++)
        starts[byte] += starts[byte - 1];
    for (size_t i = 0; i < count; i++)
        sorted[starts[(uint8_t)(keys[i] >> shift)]++] = keys[i];
}

static void sort_level(level *l) {
    uint32_t spare[WF_SKETCH_WIDTH] = {0};
    for (unsigned shift = 0; shift < 32; shift += 16) {
        sort_by_byte(l->keys, l->count, shift, spare);
        sort_by_byte(spare, l->count, shift + 8, l->keys);
    }
}

static wf_error *require_level(wf_sketch *sketch, size_t height) {
    if (height < sketch->level_count)
        return NULL;
    WF_TRY(WF_GROW(&sketch->levels, &sketch->level_capacity, height + 1));
    level *added = &sketch->levels[sketch->level_count++];
    added->count = added->parity = 0;
    return NULL;
}

wf_error *wf_sketch_add(wf_sketch *sketch, float value) {
    WF_TRY(require_level(sketch, 0));
    sketch->levels[0].keys[sketch->levels[0].count++] = to_key(value);
    sketch->count++;
    for (size_t height = 0; sketch->levels[height].count == WF_SKETCH_WIDTH; height++) {
        WF_TRY(require_level(sketch, height + 1));
        level *full = &sketch->levels[height];
        level *above = full + 1;
        sort_level(full);
        for (size_t i = full->parity; i < WF_SKETCH_WIDTH; i += 2)
            above->keys[above->count++] = full->keys[i];
        full->parity ^= 1;
        full->count = 0;
    }
    return NULL;
}

void wf_sketch_free(wf_sketch *sketch) {
    wf_free(sketch->levels);
    *sketch = (wf_sketch){0};
}

static uint64_t count_up_to(const wf_sketch *sketch, uint32_t key) {
    uint64_t count = 0;
    for (size_t height = 0; height < sketch->level_count; height++) {
        const level *l = &sketch->levels[height];
        size_t low = 0;
        for (size_t high = l->count; low < high;) {
            size_t middle = (low + high) / 2;
            if (l->keys[middle] <= key)
                low = middle + 1;
            else
                high = middle;
        }
        count += (uint64_t)low << height;
    }
    return count;
}

// The value that has `rank` others before it: the greatest key with at most that many below it.
static float value_at(const wf_sketch *sketch, uint64_t rank) {
    uint32_t key = 0;
    for (uint32_t bit = sign_bit; bit; bit >>= 1)
        if (count_up_to(sketch, (key | bit) - 1) <= rank)
            key |= bit;
    return from_key(key);
}

// Runs flush denormals, so the next float above 0 would equal it.
static float just_above(float value) {
    return value == 0 ? FLT_MIN : nextafterf(value, INFINITY);
}

void wf_sketch_cut(wf_sketch *sketch, size_t buckets, float *boundaries) {
    for (size_t height = 0; height < sketch->level_count; height++)
        sort_level(&sketch->levels[height]);
    uint64_t share = sketch->count / buckets;
    uint64_t rest = sketch->count % buckets;
    float previous = value_at(sketch, 0);
    for (size_t cut = 1; cut < buckets; cut++) {
        float quantile = value_at(sketch, share * cut + rest * cut / buckets);
        boundaries[cut - 1] = quantile == previous ? just_above(quantile) : quantile;
        previous = quantile;
    }
}
