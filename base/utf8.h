// Reading and writing UTF-8.
#ifndef WF_BASE_UTF8_H
#define WF_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>

// The length of the well-formed character that starts `bytes`, or 0. `size` is at least 1.
static inline size_t wf_utf8_length(const char *bytes, size_t size) {
    const unsigned char *b = (const unsigned char *)bytes;
    if (b[0] < 0x80)
        return 1;
    size_t length = b[0] < 0xC2 ? 0 : b[0] < 0xE0 ? 2 : b[0] < 0xF0 ? 3 : b[0] < 0xF5 ? 4 : 0;
    if (length == 0 || length > size)
        return 0;
    // These bounds on the second byte exclude overlong forms, surrogates and values past U+10FFFF.
    unsigned low = b[0] == 0xE0 ? 0xA0 : b[0] == 0xF0 ? 0x90 : 0x80;
    unsigned high = b[0] == 0xED ? 0x9F : b[0] == 0xF4 ? 0x8F : 0xBF;
    if (b[1] < low || b[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((b[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

// The code point of a well-formed character.
static inline unsigned wf_utf8_code(const char *bytes, size_t length) {
    unsigned code = (unsigned char)bytes[0] & (length == 1 ? 0x7FU : 0x7FU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((unsigned char)bytes[i] & 0x3FU);
    return code;
}

// The reverse, which returns the length.
static inline size_t wf_utf8_write(unsigned code, char *out) {
    static const unsigned char leads[] = {0, 0x00, 0xC0, 0xE0, 0xF0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(leads[length] | code);
    return length;
}

// Whether a terminal might act on a well-formed character: a C0 or C1 control, or one that breaks
// the line or reorders what follows it.
static inline bool wf_utf8_is_control(const char *bytes, size_t length) {
    unsigned code = wf_utf8_code(bytes, length);
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

// Puts a question mark for each byte of a control, and for each that is not UTF-8.
static inline void wf_utf8_sanitize(char *bytes, size_t size) {
    for (size_t at = 0; at < size;) {
        size_t length = wf_utf8_length(bytes + at, size - at);
        if (length && !wf_utf8_is_control(bytes + at, length))
            at += length;
        else
            bytes[at++] = '?';
    }
}

// The length of the byte-order mark that starts `bytes`, or 0.
static inline size_t wf_utf8_bom(const char *bytes, size_t size) {
    return size >= 3 && bytes[0] == '\xEF' && bytes[1] == '\xBB' && bytes[2] == '\xBF' ? 3 : 0;
}

#endif
