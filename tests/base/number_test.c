#include "base/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "tests/test.h"

static bool same_number(double a, double b) {
    return a == b && !signbit(a) == !signbit(b);
}

static void check_against_libc(const char *text) {
    float narrow = 0;
    double wide = 0;
    bool narrow_fits = wf_parse_float(text, strlen(text), &narrow);
    bool wide_fits = wf_parse_double(text, strlen(text), &wide);
    if (narrow_fits ? !same_number(narrow, strtof(text, NULL)) : !isinf(strtof(text, NULL)))
        FAIL("%s as a float", text);
    if (wide_fits ? !same_number(wide, strtod(text, NULL)) : !isinf(strtod(text, NULL)))
        FAIL("%s as a double", text);
    CHECK(!(narrow_fits && isinf(narrow)) && !(wide_fits && isinf(wide)));
}

TEST(floats_round_as_libc_does) {
    const char *edges[] = {"0",
                           "-0",
                           "+1.",
                           ".5",
                           "1E+2",
                           "16777217",
                           "1e-46",
                           "1.4e-45",
                           "1e309",
                           "3.4028235e38",
                           "3.4028236e38",
                           "9007199254740993",
                           "4.9e-324",
                           "7.038531e-26",
                           "1e23",
                           "0e999999999999999999999",
                           "1e-999999999999999999999",
                           "1e999999999999999999999"};
    for (size_t i = 0; i < WF_COUNT(edges); i++)
        check_against_libc(edges[i]);
    for (uint64_t i = 0; i < 20000; i++) {
        char text[80];
        unsigned long long whole = wf_random(1, i) >> wf_random(2, i) % 64;
        (void)snprintf(text, sizeof text, "%llu.%llue%d", whole,
                       (unsigned long long)(wf_random(3, i) % 1000), (int)(i % 90) - 60);
        check_against_libc(text);
    }
}

TEST(decimals_near_a_midpoint_are_not_rounded_twice) {
    for (uint64_t i = 0; i < 5000; i++) {
        float below = 1 + (float)(wf_random(4, i) % 8000000) * FLT_EPSILON;
        char text[40];
        (void)snprintf(text, sizeof text, "%.15f", 7.0 + below + 4.0 * FLT_EPSILON);
        check_against_libc(text);
    }
}

TEST(the_last_of_many_digits_breaks_a_tie) {
    char text[3000];
    float value = 0;
    for (int last = 0; last <= 1; last++) {
        int size = snprintf(text, sizeof text, "%0900d.%01900d", 16777217, last);
        CHECK(wf_parse_float(text, (size_t)size, &value));
        CHECK(value == (last ? 16777218.0F : 16777216.0F));
    }
}

TEST(other_text_is_not_a_number) {
    const char *texts[] = {"",    "-",   ".",   "e5",  "1e",  "1e+", " 1",   "1 ",
                           "inf", "nan", "0x1", "1,5", "--1", "1f",  "1.2.3"};
    for (size_t i = 0; i < WF_COUNT(texts); i++) {
        size_t size = strlen(texts[i]);
        CHECK(!wf_parse_float(texts[i], size, &(float){0}));
        CHECK(!wf_parse_double(texts[i], size, &(double){0}));
        CHECK(!wf_parse_int64(texts[i], size, &(int64_t){0}));
        CHECK(!wf_parse_id(texts[i], size, &(uint64_t){0}));
    }
}

TEST(integers_are_exact_to_their_limits) {
    int64_t value = 0;
    uint64_t id = 0;
    CHECK(wf_parse_int64("9223372036854775807", 19, &value) && value == INT64_MAX);
    CHECK(wf_parse_int64("-9223372036854775808", 20, &value) && value == INT64_MIN);
    CHECK(wf_parse_int64("+3.00", 5, &value) && value == 3);
    CHECK(wf_parse_int64("1234", 2, &value) && value == 12);
    CHECK(!wf_parse_int64("9223372036854775808", 19, &value));
    CHECK(!wf_parse_int64("3.01", 4, &value) && !wf_parse_int64("1e3", 3, &value));
    CHECK(wf_parse_id("18446744073709551615", 20, &id) && id == UINT64_MAX);
    CHECK(wf_parse_id("-2", 2, &id) && id == UINT64_MAX - 1);
    CHECK(!wf_parse_id("18446744073709551616", 20, &id));
    CHECK(!wf_parse_id("-9223372036854775809", 20, &id));
}

TEST(floats_are_written_plainly) {
    const struct {
        float value;
        const char *text;
    } cases[] = {
        {0.0F, "0.0"},
        {-0.0F, "-0.0"},
        {1, "1.0"},
        {0.1F, "0.1"},
        {-12.5F, "-12.5"},
        {1e-4F, "0.0001"},
        {1e-5F, "1e-05"},
        {1e-30F, "1e-30"},
        {16777215, "16777215.0"},
        {1e16F, "1e+16"},
        {FLT_TRUE_MIN, "1e-45"},
        {FLT_EPSILON, "1.1920929e-07"},
        {INFINITY, "inf"},
        {-INFINITY, "-inf"},
        {FLT_MAX, "3.4028235e+38"},
        {-NAN, "nan"},
        {33554448.0F, "33554450.0"},
        {-2147483648.0F, "-2147483600.0"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        char text[WF_NUMBER_TEXT_SIZE];
        CHECK(wf_format_float(cases[i].value, text) == strlen(cases[i].text));
        CHECK_TEXT(text, cases[i].text);
    }
}

static bool reads_back(const char *text, float value) {
    return strtof(text, NULL) == value && (float)strtod(text, NULL) == value;
}

static int significant_digits(const char *text) {
    int count = 0;
    int seen = 0;
    for (text += strspn(text, "0."); *text && *text != 'e'; text++) {
        seen += *text != '.';
        count = *text > '0' ? seen : count;
    }
    return count;
}

static void check_shortest(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    char text[WF_NUMBER_TEXT_SIZE];
    char shorter[WF_NUMBER_TEXT_SIZE] = "";
    wf_format_float(value, text);
    if (significant_digits(text) > 1)
        (void)snprintf(shorter, sizeof shorter, "%.*e", significant_digits(text) - 2, value);
    if (!reads_back(text, value) || reads_back(shorter, value))
        FAIL("%a is written as %s", value, text);
}

TEST(floats_read_back_from_the_fewest_digits) {
    const uint32_t infinity = 0x7F800000;
    for (uint32_t bits = 1 << 23; bits < infinity; bits += 1 << 23)
        for (uint32_t near = bits - 1; near <= bits + 1; near++)
            check_shortest(near);
    for (uint64_t i = 0; i < 20000; i++)
        check_shortest((uint32_t)(1 + wf_random(5, i) % (infinity - 1)));
    // Its shortest form, 7.038531e-26, reads as the next float by way of a double.
    check_shortest(0x15AE43FD);
}
