// Numbers to and from text, exactly, and whatever the process's locale is.
#ifndef WF_BASE_NUMBER_H
#define WF_BASE_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// The parsers read all of `size` bytes, which need no terminator, and return whether those are a
// decimal number in range. A sign is optional; spaces, hexadecimal, "inf" and "nan" are refused.

// Correctly rounded. A value too large for the type is out of range.
bool wf_parse_float(const char *text, size_t size, float *value);
bool wf_parse_double(const char *text, size_t size, double *value);

// Rounding to a double and then to a normal float can go wrong only where the double is midway
// between two floats.
static inline bool wf_is_float_midpoint(double x) {
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return (bits & 0x1FFFFFFF) == 0x10000000;
}

// An integer may end in a point and zeros ("3.0").
bool wf_parse_int64(const char *text, size_t size, int64_t *value);
// -2^63 to 2^64 - 1, as a 64-bit pattern.
bool wf_parse_id(const char *text, size_t size, uint64_t *value);

enum { WF_NUMBER_TEXT_SIZE = 32 };

// Writes the fewest digits that read back as `value`, always with a point or an exponent ("1.0",
// "0.1", "1e-30"), or "nan", "inf" or "-inf". Returns the length, without the terminator.
size_t wf_format_float(float value, char text[WF_NUMBER_TEXT_SIZE]);

#endif
