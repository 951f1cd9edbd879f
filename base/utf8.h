// Recognizing UTF-8.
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

// Whether a well-formed character is a C0 or C1 control, which a terminal might act on.
static inline bool wf_utf8_is_control(const char *bytes, size_t length) {
    const unsigned char *b = (const unsigned char *)bytes;
    return length == 1 ? b[0] < 0x20 || b[0] == 0x7F : b[0] == 0xC2 && b[1] < 0xA0;
}

// The length of the byte-order mark that starts `bytes`, or 0.
static inline size_t wf_utf8_bom(const char *bytes, size_t size) {
    return size >= 3 && bytes[0] == '\xEF' && bytes[1] == '\xBB' && bytes[2] == '\xBF' ? 3 : 0;
}

#endif
