// Rounding to fp16 and int8, and widening again.
#include "backends/cpu/narrow.h"

#include <float.h>
#include <math.h>

#include "tests/kernels/arrays.h"
#include "tests/test.h"

enum { HALVES = 1 << 16, INFINITE = 0x7C00 };

static float widened(uint16_t half) {
    float x = 0;
    reference_table()->widen_fp16(&half, &x, 1);
    return x;
}

static uint16_t narrowed(float x) {
    uint16_t half = 0;
    CHECK(wf_narrow_to_fp16(&x, &half, 1));
    return half;
}

TEST(every_fp16_widens_exactly) {
    CHECK(widened(0x3C00) == 1 && widened(0xFBFF) == -65504 && widened(1) == 0x1p-24F);
    static uint16_t halves[HALVES];
    static float got[HALVES];
    for (size_t i = 0; i < HALVES; i++)
        halves[i] = (uint16_t)i;
    EACH_TABLE (k) {
        k->widen_fp16(halves, got, HALVES);
        for (size_t i = 0; i < HALVES; i++) {
            float want = widened(halves[i]);
            if (isnan(want) ? !isnan(got[i]) : got[i] != want || !signbit(got[i]) != !signbit(want))
                FAIL("%s widens %#zx to %a", k->name, i, (double)got[i]);
        }
    }
}

TEST(fp16_rounds_to_the_nearest_and_ties_to_even) {
    for (int half = 0; half + 1 < INFINITE; half++) {
        float low = widened((uint16_t)half);
        float tie = (low + widened((uint16_t)(half + 1))) / 2;
        if (narrowed(low) != half || narrowed(-low) != (half | 0x8000) ||
            narrowed(nextafterf(tie, 0)) != half || narrowed(tie) != half + half % 2 ||
            narrowed(nextafterf(tie, INFINITY)) != half + 1)
            FAIL("values near %a round wrongly", (double)low);
    }
    CHECK(narrowed(nextafterf(65520, 0)) == INFINITE - 1);
    CHECK(!wf_narrow_to_fp16(&(float){-65520}, &(uint16_t){0}, 1));
}

TEST(rows_of_any_length_come_back_within_half_a_step) {
    for (size_t n = 1; n < 40; n++) {
        const float *x = array_random(n, -3, 3);
        uint16_t *halves = array_new(n, sizeof *halves);
        int8_t *steps = array_new(n, sizeof *steps);
        float *got = array_new(n, sizeof *got);
        float scale = wf_int8_scale(x, n);
        CHECK(wf_narrow_to_fp16(x, halves, n) && scale <= 3.0F / 127);
        wf_narrow_to_int8(x, steps, n);
        EACH_TABLE (k) {
            k->widen_fp16(halves, got, n);
            CHECK(array_mismatch(got, x, n, 0x1p-11F) == n);
            k->widen_int8(steps, scale, got, n);
            for (size_t i = 0; i < n; i++)
                CHECK(got[i] == (float)steps[i] * scale && fabsf(got[i] - x[i]) < 0.5001F * scale);
        }
        arrays_release();
    }
}

TEST(rows_of_zeros_and_of_tiny_values_have_a_usable_scale) {
    int8_t steps[2] = {1, 1};
    wf_narrow_to_int8((const float[]){0, FLT_TRUE_MIN}, steps, 2);
    CHECK(steps[0] == 0 && steps[1] == 0);
}
