// Accuracy over the whole range of floats, special values, and the random distributions.
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "tests/kernels/arrays.h"
#include "tests/test.h"

static const float special[] = {0,     -0.0F,  1,       -1,       INFINITY, -INFINITY,
                                NAN,   -NAN,   FLT_MAX, -FLT_MAX, FLT_MIN,  FLT_TRUE_MIN,
                                88.7F, 88.73F, -69,     -87.3F,   -103,     1 - FLT_EPSILON / 2};

enum { SWEEP = 1 << 16, MOST_ULPS = 4 };

// The special values, then floats of every sign and exponent.
static const float *sweep(void) {
    static float x[SWEEP];
    for (uint32_t i = 0; i < SWEEP; i++) {
        uint32_t bits = i << 16 | (uint32_t)(wf_random(0, i) >> 48);
        memcpy(&x[i], &bits, sizeof bits);
    }
    return memcpy(x, special, sizeof special);
}

static bool is_accurate(float got, double exact) {
    float want = (float)exact;
    if (!isfinite(want))
        return isnan(want) ? isnan(got) : got == want;
    double ulp = fmax(ldexp(FLT_EPSILON, ilogbf(fmaxf(fabsf(want), FLT_MIN))), FLT_TRUE_MIN);
    return fabs(got - exact) <= MOST_ULPS * ulp;
}

static double relu(double x) {
    return x < 0 ? 0 : x;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double signed_log1p(double x) {
    return x < 0 ? -log1p(-x) : log1p(x);
}

TEST(functions_are_accurate_everywhere) {
    static const struct {
        wf_unary function;
        double (*exact)(double);
    } functions[] = {{WF_RELU, relu},
                     {WF_SIGMOID, sigmoid},
                     {WF_TANH, tanh},
                     {WF_EXP, exp},
                     {WF_LOG, log},
                     {WF_SQRT, sqrt},
                     {WF_SIGNED_LOG1P, signed_log1p}};
    static float y[SWEEP];
    const float *x = sweep();
    EACH_TABLE (k) {
        for (size_t f = 0; f < WF_COUNT(functions); f++) {
            k->unary(functions[f].function, x, y, SWEEP);
            for (size_t i = 0; i < SWEEP; i++)
                if (!is_accurate(y[i], functions[f].exact(x[i])))
                    FAIL("%s function %d of %.9g is %.9g, not %.9g", k->name, functions[f].function,
                         x[i], y[i], functions[f].exact(x[i]));
        }
    }
}

TEST(cross_entropy_is_accurate_at_any_finite_logit) {
    static float labels[SWEEP], losses[SWEEP];
    const float *x = sweep();
    for (size_t i = 0; i < SWEEP; i++)
        labels[i] = (float)(i % 2);
    EACH_TABLE (k) {
        k->sigmoid_cross_entropy(x, labels, losses, SWEEP);
        for (size_t i = 0; i < SWEEP; i++) {
            double against = i % 2 ? -x[i] : x[i];
            if (!isinf(against) &&
                !is_accurate(losses[i], against > 50 ? against : log1p(exp(against))))
                FAIL("%s loss at %.9g for label %g is %.9g", k->name, x[i], labels[i], losses[i]);
        }
    }
}

TEST(maximum_and_gradients_pass_nan_on) {
    const float a[] = {NAN, 1, -INFINITY, 3}, b[] = {1, NAN, -2, INFINITY};
    float y[4];
    EACH_TABLE (k) {
        k->binary(WF_MAXIMUM, a, 1, b, 1, y, 4);
        CHECK(isnan(y[0]) && isnan(y[1]) && y[2] == -2 && y[3] == INFINITY);
        for (wf_unary function = WF_RELU; function <= WF_SIGNED_LOG1P; function++) {
            k->unary_gradient(function, a, b, y, 2);
            CHECK((isnan(y[0]) || function == WF_NEG) && isnan(y[1]));
        }
    }
}

TEST(relu_has_no_slope_at_zero) {
    const float saved[] = {0, -0.0F, FLT_MIN}, dy[] = {2, 2, 2};
    float dx[3];
    EACH_TABLE (k) {
        k->unary_gradient(WF_RELU, saved, dy, dx, 3);
        CHECK(dx[0] == 0 && dx[1] == 0 && dx[2] == 2);
    }
}

TEST(all_finite_sees_every_place) {
    enum { COUNT = 127 };
    EACH_TABLE (k) {
        float *x = array_random(COUNT, -1, 1);
        CHECK(wf_all_finite(k, NULL, 0));
        for (size_t i = 0; i < COUNT; i++) {
            for (size_t s = 0; s < WF_COUNT(special); s++) {
                x[i] = special[s];
                CHECK(wf_all_finite(k, x, COUNT) == (isfinite(x[i]) != 0) &&
                      wf_all_finite(k, x, i));
            }
            x[i] = i % 2 ? 2 : -2;
            CHECK(k->all_within(x, COUNT, 2) && !k->all_within(x, COUNT, nextafterf(2, 0)));
            x[i] = NAN;
            CHECK(!k->all_within(x, COUNT, 2) && k->all_within(x, i, 2));
            x[i] = 0;
        }
        arrays_release();
    }
}

TEST(adagrad_leaves_a_weight_alone_without_a_gradient) {
    const wf_update update = {.rule = WF_ADAGRAD, .rate = 0.5F};
    const float g[] = {0, -3, NAN};
    EACH_TABLE (k) {
        float w[] = {1, 1, 1}, state[] = {0, 16, 0};
        k->update(&update, w, state, 0, g, 3);
        CHECK(w[0] == 1 && state[0] == 0 && state[1] == 25 && isnan(w[2]));
        CHECK_NEAR(w[1], 1.3, 1e-6);
    }
}

enum { KEYS = 4096, DIM = 16, DRAWS = KEYS * DIM };

static const float *draw(const wf_cpu_kernels *k, wf_distribution_kind kind, size_t dim) {
    static uint64_t keys[KEYS];
    static float z[DRAWS];
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = wf_random(7, i);
    k->random_rows(&(wf_distribution){kind, 0, 1}, keys, KEYS, dim, z);
    return z;
}

// The mean of ((z[i] - mean) * (z[i + lag] - mean))^power.
static double moment(const float *z, double mean, size_t lag, int power) {
    double sum = 0;
    for (size_t i = 0; i + lag < DRAWS; i++)
        sum += pow((z[i] - mean) * (z[i + lag] - mean), power);
    return sum / (double)(DRAWS - lag);
}

TEST(random_rows_have_their_distributions) {
    static const struct {
        wf_distribution_kind kind;
        double mean, variance, kurtosis, least, most;
    } kinds[] = {{WF_UNIFORM, 0.5, 1.0 / 12, 1.8, 0, 1 - 0x1p-24},
                 {WF_NORMAL, 0, 1, 3, -5.5, 5.5},
                 {WF_TRUNCATED_NORMAL, 0, 0.77374, 2.3655, -2, 2}};
    const double error = 4 / sqrt(DRAWS); // four standard errors
    EACH_TABLE (k) {
        for (size_t d = 0; d < WF_COUNT(kinds); d++) {
            const float *z = draw(k, kinds[d].kind, DIM);
            double sum = 0, mean = kinds[d].mean, variance = kinds[d].variance;
            for (size_t i = 0; i < DRAWS; i++) {
                if (!(z[i] >= kinds[d].least && z[i] <= kinds[d].most))
                    FAIL("%s drew %.9g from distribution %zu", k->name, z[i], d);
                sum += z[i];
            }
            CHECK_NEAR(sum / DRAWS, mean, error * sqrt(variance));
            CHECK_NEAR(moment(z, mean, 0, 1) / variance, 1, error * M_SQRT2);
            CHECK_NEAR(moment(z, mean, 0, 2) / (variance * variance), kinds[d].kurtosis,
                       error * 10);
            CHECK_NEAR(moment(z, mean, 1, 1) / variance, 0, error);
            CHECK_NEAR(moment(z, mean, DIM, 1) / variance, 0, error);
        }
    }
}

TEST(a_random_element_does_not_depend_on_the_width) {
    EACH_TABLE (k) {
        float first_column[KEYS];
        memcpy(first_column, draw(k, WF_NORMAL, 1), sizeof first_column);
        const float *wide = draw(k, WF_NORMAL, 3);
        for (size_t i = 0; i < KEYS; i++)
            CHECK(wide[3 * i] == first_column[i]);
    }
}

// Keys that share a half are the likeliest to collide.
TEST(related_keys_share_no_values) {
    const uint64_t key = wf_random(7, 0);
    const uint64_t keys[] = {key, key + 1, key + (1ULL << 32), key ^ (1ULL << 63)};
    float z[WF_COUNT(keys) * DIM];
    reference_table()->random_rows(&(wf_distribution){WF_UNIFORM, 0, 1}, keys, WF_COUNT(keys), DIM,
                                   z);
    for (size_t i = 0; i < WF_COUNT(z); i++)
        for (size_t j = 0; j < i; j++)
            CHECK(z[i] != z[j]);
}
