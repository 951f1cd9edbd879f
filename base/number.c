#include "base/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

// A double holds these powers of ten, and integers up to 2^53, exactly. One product or quotient of
// the two is therefore correctly rounded.
enum { MOST_EXACT_POWER = 22 };
#define MOST_EXACT_INTEGER (UINT64_C(1) << 53)
static const double powers_of_ten[MOST_EXACT_POWER + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
};

static inline double scale_by_ten(double x, int power) {
    return power < 0 ? x / powers_of_ten[-power] : x * powers_of_ten[power];
}

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

// Steps over a sign, and returns whether it was a minus.
static inline bool take_sign(const char **at, const char *end) {
    bool negative = *at < end && **at == '-';
    if (negative || (*at < end && **at == '+'))
        ++*at;
    return negative;
}

// Returns the end of what it wrote.
static char *write_digits(char *out, uint64_t number) {
    char *end = out + 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        end++;
    for (char *at = end; at > out; number /= 10)
        *--at = (char)('0' + number % 10);
    return end;
}

// Writes "e-07" and the like, with a terminator, and returns the terminator's place.
static char *write_exponent(char *out, int64_t exponent) {
    *out++ = 'e';
    *out++ = exponent < 0 ? '-' : '+';
    if (llabs(exponent) < 10)
        *out++ = '0';
    out = write_digits(out, (uint64_t)llabs(exponent));
    *out = '\0';
    return out;
}

// ---- Parsing floats

// The number is the integer that the digits spell, ignoring the point, times 10^exponent.
typedef struct {
    const char *begin, *end; // the digits and the point
    uint64_t digits;         // that integer, or some value past MOST_EXACT_INTEGER
    int64_t exponent;
    bool negative;
} decimal;

static inline const char *take_digits(const char *at, const char *end, uint64_t *digits) {
    uint64_t sum = *digits;
    for (; at < end && is_digit(*at); at++)
        sum = sum > MOST_EXACT_INTEGER ? sum : sum * 10 + (uint64_t)(*at - '0');
    *digits = sum;
    return at;
}

static inline bool scan_decimal(const char *at, size_t size, decimal *number) {
    if (size == 0)
        return false;
    const char *end = at + size;
    *number = (decimal){.negative = take_sign(&at, end)};
    number->begin = at;
    at = take_digits(at, end, &number->digits);
    bool has_digits = at > number->begin;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = take_digits(fraction, end, &number->digits);
        number->exponent = fraction - at;
        has_digits |= at > fraction;
    }
    number->end = at;
    if (at < end && (*at == 'e' || *at == 'E')) {
        at++;
        bool negative = take_sign(&at, end);
        has_digits &= at < end;
        uint64_t power = 0;
        at = take_digits(at, end, &power);
        number->exponent += negative ? -(int64_t)power : (int64_t)power;
    }
    return has_digits && at == end;
}

static inline bool round_quickly(const decimal *number, double *magnitude) {
    if (number->digits > MOST_EXACT_INTEGER || number->exponent < -MOST_EXACT_POWER ||
        number->exponent > MOST_EXACT_POWER)
        return false;
    *magnitude = scale_by_ten((double)(int64_t)number->digits, (int)number->exponent);
    return true;
}

// No double, and no midpoint of two, has more than 768 significant digits. Of the digits after
// those, it matters only whether all are zero.
enum { MOST_DIGITS = 768, SPELLING_SIZE = MOST_DIGITS + WF_NUMBER_TEXT_SIZE };

// Spells the magnitude for strtod, in bounded space and without a point, which is the one thing
// that locales disagree on.
static const char *spell(const decimal *number, char text[SPELLING_SIZE]) {
    size_t size = 0;
    int64_t exponent = number->exponent;
    char sticky = '0';
    for (const char *at = number->begin; at < number->end; at++) {
        if (*at == '.' || (*at == '0' && size == 0))
            continue;
        if (size < MOST_DIGITS) {
            text[size++] = *at;
            continue;
        }
        exponent++;
        if (*at != '0')
            sticky = '1';
    }
    text[size++] = sticky;
    write_exponent(text + size, exponent - 1);
    return text;
}

bool wf_parse_double(const char *text, size_t size, double *value) {
    decimal number;
    if (!scan_decimal(text, size, &number))
        return false;
    double magnitude = 0;
    char spelling[SPELLING_SIZE];
    if (!round_quickly(&number, &magnitude))
        magnitude = strtod(spell(&number, spelling), NULL);
    *value = number.negative ? -magnitude : magnitude;
    return isfinite(magnitude);
}

bool wf_parse_float(const char *text, size_t size, float *value) {
    decimal number;
    if (!scan_decimal(text, size, &number))
        return false;
    double wide = 0;
    char spelling[SPELLING_SIZE];
    float magnitude = round_quickly(&number, &wide) && !wf_is_float_midpoint(wide)
                          ? (float)wide
                          : strtof(spell(&number, spelling), NULL);
    *value = number.negative ? -magnitude : magnitude;
    return isfinite(magnitude);
}

// ---- Parsing integers

// Reads -2^63 to `most`, as a 64-bit pattern.
static inline bool parse_integer(const char *at, size_t size, uint64_t most, uint64_t *value) {
    if (size == 0)
        return false;
    const char *end = at + size;
    bool negative = take_sign(&at, end);
    const char *first = at;
    uint64_t sum = 0;
    for (; at < end && is_digit(*at); at++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *at - '0', &sum))
            return false;
    if (at == first)
        return false;
    if (at < end && *at == '.')
        for (at++; at < end && *at == '0';)
            at++;
    if (at != end || sum > (negative ? UINT64_C(1) << 63 : most))
        return false;
    *value = negative ? -sum : sum;
    return true;
}

bool wf_parse_int64(const char *text, size_t size, int64_t *value) {
    return parse_integer(text, size, INT64_MAX, (uint64_t *)value);
}

bool wf_parse_id(const char *text, size_t size, uint64_t *value) {
    return parse_integer(text, size, UINT64_MAX, value);
}

// ---- Formatting

// A positive float, and the midpoints between it and its neighbours.
typedef struct {
    double low, value, high;
    int ulp_power; // the next float is 2^ulp_power above
    uint32_t bits;
} interval;

// Works from the bits, because a thread that flushes denormals would convert them to zero.
static interval interval_of(uint32_t bits) {
    int biased = (int)(bits >> 23);
    uint32_t fraction = bits & 0x7FFFFF;
    int ulp_power = WF_MAX(biased, 1) - 150;
    uint64_t ulp_bits = (uint64_t)(ulp_power + 1023) << 52;
    double ulp = 0;
    memcpy(&ulp, &ulp_bits, sizeof ulp);
    double value = (biased ? fraction | 0x800000 : fraction) * ulp;
    double below = fraction == 0 && biased > 1 ? ulp / 2 : ulp;
    return (interval){value - below / 2, value, value + ulp / 2, ulp_power, bits};
}

// Whether digits * 10^power reads back as the float, both directly and by way of a double.
static bool reads_back(const interval *target, uint64_t digits, int power) {
    double wide = 0;
    bool quick = round_quickly(&(decimal){.digits = digits, .exponent = power}, &wide);
    if (quick && wide != target->low && wide != target->high)
        return wide > target->low && wide < target->high;
    char text[WF_NUMBER_TEXT_SIZE];
    write_exponent(write_digits(text, digits), power);
    wide = strtod(text, NULL);
    if (wide != target->low && wide != target->high)
        return wide > target->low && wide < target->high;
    // Midpoints round to the even neighbour.
    float narrow = strtof(text, NULL);
    uint32_t bits = 0;
    memcpy(&bits, &narrow, sizeof bits);
    return bits == target->bits && bits % 2 == 0;
}

static double divide_by_power_of_ten(double x, int power) {
    while (power != 0) {
        int step = WF_MAX(-MOST_EXACT_POWER, WF_MIN(power, MOST_EXACT_POWER));
        x = scale_by_ten(x, -step);
        power -= step;
    }
    return x;
}

// The search starts at the first power of ten that is wider than the interval. At most one of its
// multiples fits, so any shorter answer is that multiple without its trailing zeros.
static uint64_t shortest_digits(const interval *target, int *power) {
    const double log10_of_2 = 0.30102999566398120;
    const int bias = 64; // keeps the product positive, so that the cast rounds down
    for (*power = (int)(target->ulp_power * log10_of_2 + bias) - bias + 1;; --*power) {
        uint64_t digits = (uint64_t)llrint(divide_by_power_of_ten(target->value, *power));
        if (reads_back(target, digits, *power))
            return digits;
        // A power of two has more room above it than below.
        if ((target->bits & 0x7FFFFF) == 0 && reads_back(target, digits + 1, *power))
            return digits + 1;
    }
}

// Lays out digits * 10^power, and returns the terminator's place.
static char *write_decimal(char *out, uint64_t digits, int power) {
    enum { FIRST_PLAIN = -4, LAST_PLAIN = 15 };
    char figures[WF_NUMBER_TEXT_SIZE];
    int count = (int)(write_digits(figures, digits) - figures);
    int leading = power + count - 1; // the first figure's power of ten
    bool plain = leading >= FIRST_PLAIN && leading <= LAST_PLAIN;
    int units = plain ? leading : 0; // the figure before the point
    int last = plain ? WF_MAX(count - 1, units + 1) : count - 1;
    for (int i = WF_MIN(units, 0); i <= last; i++) {
        if (i == units + 1)
            *out++ = '.';
        *out++ = (char)(i >= 0 && i < count ? figures[i] : '0');
    }
    *out = '\0';
    return plain ? out : write_exponent(out, leading);
}

size_t wf_format_float(float value, char text[WF_NUMBER_TEXT_SIZE]) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits &= 0x7FFFFFFF;
    char *out = text;
    if (signbit(value) && !isnan(value))
        *out++ = '-';
    if (bits == 0 || !isfinite(value)) {
        const char *special = isnan(value) ? "nan" : "inf";
        return (size_t)(stpcpy(out, bits == 0 ? "0.0" : special) - text);
    }
    interval target = interval_of(bits);
    int power = 0;
    uint64_t digits = shortest_digits(&target, &power);
    for (; digits % 10 == 0; digits /= 10)
        power++;
    return (size_t)(write_decimal(out, digits, power) - text);
}
