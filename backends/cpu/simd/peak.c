// The most arithmetic that a core can do.
#include "backends/cpu/simd/table.h"

enum { CHAINS = 12, ROUNDS = 4000 };

double WF_SIMD(multiply_adds)(void) {
    volatile float opaque = 0.5F; // so that the compiler can neither merge the chains nor drop them
    wf_vec half = wf_vec_splat(opaque), x[CHAINS];
    WF_UNROLL
    for (int i = 0; i < CHAINS; i++)
        x[i] = wf_vec_splat(opaque);
    for (int round = 0; round < ROUNDS; round++) {
        WF_UNROLL
        for (int i = 0; i < CHAINS; i++)
            x[i] = wf_vec_fma(x[i], half, half);
    }
    WF_UNROLL
    for (int i = 1; i < CHAINS; i++)
        x[0] += x[i];
    for (int lane = 0; lane < WF_LANES; lane++)
        opaque = opaque + x[0][lane];
    return 2.0 * ROUNDS * CHAINS * WF_LANES;
}
