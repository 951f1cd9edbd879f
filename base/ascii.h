// Comparing text without regard to the case of A to Z. strcasecmp will not do, since in a Turkish
// locale it tells I from i.
#ifndef WF_BASE_ASCII_H
#define WF_BASE_ASCII_H

#include <stdbool.h>
#include <string.h>

static inline bool wf_same_letter(char a, char b) {
    bool letter = (a | 0x20) >= 'a' && (a | 0x20) <= 'z';
    return letter ? (a | 0x20) == (b | 0x20) : a == b;
}

static inline bool wf_bytes_are_alike(const char *a, const char *b, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (!wf_same_letter(a[i], b[i]))
            return false;
    return true;
}

static inline bool wf_text_is_alike(const char *bytes, size_t size, const char *word) {
    return size == strlen(word) && wf_bytes_are_alike(bytes, word, size);
}

#endif
