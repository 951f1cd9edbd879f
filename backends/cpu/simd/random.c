// Random initial weights: counter-based bits, put through the inverse of the distribution function.
#include "backends/cpu/random.h"

#include "backends/cpu/simd/functions.h"
#include "backends/cpu/simd/table.h"

// The z for which `share` of a standard normal lies between -z and z. z / share is a smooth
// function of w = -log(1 - share²), and in the tails nearly linear in its root.
WF_INLINE wf_vec normal_within(wf_vec share, bool truncated) {
    static const float center[] = {4.5095512e-05F, -9.3564304e-05F, -0.0034267714F,
                                   0.016406728F,   0.32810166F,     1.2533146F};
    static const float whole[] = {-0.00047217752F, -0.0020623414F, 8.032762e-05F, 0.0074513527F,
                                  -0.0013607251F,  -0.009451367F,  0.012467903F,  -0.0155866835F,
                                  0.010710707F,    0.01782043F,    -0.091942914F, 1.7212919F,
                                  3.8257537F};
    wf_vec w = -wf_vec_log_normal((1 - share) * (1 + share), (wf_ints){0});
    if (truncated)
        return wf_vec_clamp(share * wf_vec_polynomial(w, center, WF_COUNT(center)), -2, 2);
    return share * wf_vec_polynomial(wf_vec_sqrt(w + 4) - 3.5F, whole, WF_COUNT(whole));
}

// Turns uniform values into the distribution's.
WF_INLINE wf_vec shape(wf_distribution distribution, wf_vec z) {
    wf_vec share = 2 * z - 1 + WF_RANDOM_STEP;
    if (distribution.kind == WF_NORMAL)
        z = normal_within(share, false);
    else if (distribution.kind == WF_TRUNCATED_NORMAL)
        z = normal_within(share * WF_RANDOM_TRUNCATED_SHARE, true);
    return distribution.offset + distribution.scale * z;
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

// Two passes keep the chains of dependent instructions short enough to overlap, and give the
// costly second pass full vectors at any dim.
void WF_SIMD(random_rows)(const wf_distribution *distribution, const uint64_t *keys, size_t count,
                          size_t dim, float *out) {
    if (dim == 1) {
        WF_EACH_VECTOR(count, wf_vec_store(out + at, uniform_for_keys(keys + at, lanes), lanes));
    } else {
        for (size_t r = 0; r < count; r++)
            WF_EACH_VECTOR(
                dim, wf_vec_store(out + r * dim + at, uniform_for_columns(keys[r], at), lanes));
    }
    const wf_distribution settings = *distribution;
    WF_EACH_VECTOR(count * dim,
                   wf_vec_store(out + at, shape(settings, wf_vec_load(out + at, lanes)), lanes));
}
