// Random initial weights: counter-based bits, put through the inverse of the distribution function.
#include "backends/cpu/random.h"

#include "backends/cpu/simd/functions.h"
#include "backends/cpu/simd/table.h"

// Each step has a loop of its own, so that its chains of dependent instructions are short enough
// for the CPU to overlap. A chunk stays in the L1 cache between them.
enum { CHUNK_FLOATS = 512 };

WF_INLINE wf_vec quantile_argument(wf_vec share) {
    return wf_vec_sqrt(4 - wf_vec_log_normal((1 - share) * (1 + share), (wf_ints){0})) - 3.5F;
}

WF_INLINE wf_vec quantile(wf_vec share, wf_vec argument, float limit) {
    static const float series[] = {WF_RANDOM_QUANTILE_SERIES};
    return wf_vec_clamp(share * wf_vec_polynomial(argument, series, WF_COUNT(series)), -limit,
                        limit);
}

WF_INLINE wf_vec load_share(const float *uniform, size_t lanes, float whole) {
    return (2 * wf_vec_load(uniform, lanes) - (1 - WF_RANDOM_STEP)) * whole;
}

static void uniform_to_normal(float *z, size_t count, bool truncated) {
    float arguments[CHUNK_FLOATS];
    float whole = truncated ? WF_RANDOM_TRUNCATED_SHARE : 1, limit = truncated ? 2 : INFINITY;
    WF_EACH_VECTOR(count,
                   wf_vec_store(arguments + at, quantile_argument(load_share(z + at, lanes, whole)),
                                WF_LANES));
    WF_EACH_VECTOR(count, wf_vec_store(z + at,
                                       quantile(load_share(z + at, lanes, whole),
                                                wf_vec_load(arguments + at, WF_LANES), limit),
                                       lanes));
}

static void uniform_to_distribution(wf_distribution distribution, float *z, size_t count) {
    if (distribution.kind != WF_UNIFORM)
        uniform_to_normal(z, count, distribution.kind == WF_TRUNCATED_NORMAL);
    WF_EACH_VECTOR(
        count,
        wf_vec_store(z + at, distribution.offset + distribution.scale * wf_vec_load(z + at, lanes),
                     lanes));
}

WF_INLINE wf_vec uniform(wf_bits low, wf_bits high, wf_bits column) {
    wf_bits bits;
    WF_RANDOM_DRAW(bits, low, high, column);
    return wf_vec_from_ints((wf_ints)bits) * WF_RANDOM_STEP;
}

WF_INLINE wf_vec uniform_for_keys(const uint64_t *keys, size_t lanes) {
    wf_bits low = {0}, high = {0};
    for (size_t lane = 0; lane < lanes; lane++) {
        low[lane] = (uint32_t)keys[lane];
        high[lane] = (uint32_t)(keys[lane] >> 32);
    }
    return uniform(low, high, (wf_bits){0});
}

WF_INLINE wf_vec uniform_for_columns(uint64_t key, size_t first_column) {
    wf_bits zero = {0}, lane_numbers = {0};
    WF_UNROLL
    for (uint32_t lane = 0; lane < WF_LANES; lane++)
        lane_numbers[lane] = lane;
    return uniform(zero + (uint32_t)key, zero + (uint32_t)(key >> 32),
                   lane_numbers + (uint32_t)first_column);
}

void WF_SIMD(random_rows)(const wf_distribution *distribution, const uint64_t *keys, size_t count,
                          size_t dim, float *out) {
    if (dim == 1) {
        WF_EACH_VECTOR(count, wf_vec_store(out + at, uniform_for_keys(keys + at, lanes), lanes));
    } else {
        for (size_t r = 0; r < count; r++)
            WF_EACH_VECTOR(
                dim, wf_vec_store(out + r * dim + at, uniform_for_columns(keys[r], at), lanes));
    }
    for (size_t i = 0; i < count * dim; i += CHUNK_FLOATS)
        uniform_to_distribution(*distribution, out + i, WF_MIN(count * dim - i, CHUNK_FLOATS));
}
