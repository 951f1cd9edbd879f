// Short, plain numbers, read eight digits at a time. Each function refuses some texts that its
// counterpart in base/number.h reads, and agrees with it on the rest. They load whole words, so
// the text must be followed by WF_RECORD_SLACK.
#ifndef WF_IO_DIGITS_H
#define WF_IO_DIGITS_H

#include "base/number.h"
#include "base/value.h"
#include "io/byte_masks.h"

enum { WF_WORD_DIGITS = 8 };

// Up to eight digits. None give 0.
static inline bool wf_digits_word(wf_string text, uint64_t *value) {
    const uint64_t each_byte = 0x0101010101010101U;
    uint64_t word = 0;
    memcpy(&word, text.bytes, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    // Two shifts, as one cannot be by 64. The bytes shifted in are leading zeros.
    unsigned half_shift = (unsigned)(32 - 4 * text.size) & 63;
    word = (word ^ each_byte * '0') << half_shift << half_shift;
    bool digits = ((word | (word + each_byte * (0x80 - 10))) & each_byte * 0x80) == 0;
    word = (word * (1 + (10 << 8))) >> 8 & 0x00FF00FF00FF00FFU;
    word = (word * (1 + (100 << 16))) >> 16 & 0x0000FFFF0000FFFFU;
    *value = (word * (1 + (UINT64_C(10000) << 32))) >> 32;
    return digits & (text.size <= WF_WORD_DIGITS);
}

// Any number of digits that fits in 64 bits. None give 0.
static inline bool wf_digits_integer(wf_string text, uint64_t *value) {
    if (text.size <= WF_WORD_DIGITS)
        return wf_digits_word(text, value);
    size_t at = text.size % WF_WORD_DIGITS;
    bool sound = wf_digits_word((wf_string){text.bytes, at}, value);
    for (uint64_t word = 0; sound && at < text.size; at += WF_WORD_DIGITS)
        sound = wf_digits_word((wf_string){text.bytes + at, WF_WORD_DIGITS}, &word) &&
                !__builtin_mul_overflow(*value, 100000000, value) &&
                !__builtin_add_overflow(*value, word, value);
    return sound;
}

// Perhaps a minus, then up to eight digits on each side of an optional point. No bytes give 0.
// Signs and points come at random, so they take no branches.
__attribute__((always_inline)) static inline bool wf_digits_float(wf_string text, float *value) {
    static const uint32_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    size_t minus = (text.size > 0) & (text.bytes[0] == '-');
    const char *digits = text.bytes + minus;
    size_t size = text.size - minus;
    if (size >= sizeof(wf_bytes)) // so there are at most 15 digits, which a double holds
        return false;
    size_t point =
        (size_t)__builtin_ctzll(wf_bytes_mask(wf_bytes_load(digits) == '.') | UINT64_C(1) << size);
    size_t places = size - point - (point < size);
    uint64_t whole = 0, fraction = 0;
    bool sound = wf_digits_word((wf_string){digits, point}, &whole);
    sound &= wf_digits_word((wf_string){digits + point + 1, places}, &fraction);
    sound &= (point + places > 0) | (text.size == 0);
    if (!sound)
        return false;
    static const double signs[] = {1, -1};
    double wide = (double)(int64_t)(whole * scales[places] + fraction) / scales[places];
    *value = (float)(wide * signs[minus]);
    return !wf_is_float_midpoint(wide);
}

#endif
