// The integer stream under random_rows, which every table of kernels shares. Initial weights depend
// on its values, so they never change.
#ifndef WF_BACKENDS_CPU_RANDOM_H
#define WF_BACKENDS_CPU_RANDOM_H

// These are macros so that they work on uint32_t and on vectors of it alike.
#define WF_RANDOM_ROUND(x, shift, multiplier) ((x) = ((x) ^ ((x) >> (shift))) * (multiplier))

// Sets `bits` to WF_RANDOM_BITS random bits for a column of the row whose key has the halves `low`
// and `high`. The halves enter at different rounds, so no key replays another's sequence.
#define WF_RANDOM_DRAW(bits, low, high, column)                                                    \
    do {                                                                                           \
        (bits) = (low) ^ ((column)*0x9E3779B9U);                                                   \
        WF_RANDOM_ROUND(bits, 16, 0x85EBCA6BU);                                                    \
        WF_RANDOM_ROUND(bits, 13, 0xC2B2AE35U);                                                    \
        (bits) += (high);                                                                          \
        WF_RANDOM_ROUND(bits, 16, 0x85EBCA6BU);                                                    \
        WF_RANDOM_ROUND(bits, 13, 0xC2B2AE35U);                                                    \
        (bits) >>= 32 - WF_RANDOM_BITS;                                                            \
    } while (0)

// As many as a float holds exactly.
enum { WF_RANDOM_BITS = 24 };
#define WF_RANDOM_STEP 0x1p-24F

// The normal quantile z, with `share` of the distribution between -z and z, is share times this
// polynomial, highest power first, in √(4 - log(1 - share²)) - 3.5.
#define WF_RANDOM_QUANTILE_SERIES                                                                  \
    -0.00047217752F, -0.0020623414F, 8.032762e-05F, 0.0074513527F, -0.0013607251F, -0.009451367F,  \
        0.012467903F, -0.0155866835F, 0.010710707F, 0.01782043F, -0.091942914F, 1.7212919F,        \
        3.8257537F

// The share of a normal distribution that lies within two standard deviations.
#define WF_RANDOM_TRUNCATED_SHARE 0.9544997F

#endif
