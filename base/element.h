// One element of a tensor of any dtype but id128, for code that treats them all alike.
#ifndef WF_BASE_ELEMENT_H
#define WF_BASE_ELEMENT_H

#include <string.h>

#include "base/value.h"

typedef struct {
    uint64_t word;     // an integer with its sign extended, a float's bits, or a string's size
    const char *bytes; // a string's, which it does not own; NULL for a number
} wf_element;

static inline wf_element wf_element_at(const wf_value *value, size_t i) {
    if (value->type.dtype == WF_STRING) {
        wf_string string = ((const wf_string *)value->data)[i];
        return (wf_element){string.size, string.size ? string.bytes : ""};
    }
    if (value->type.dtype != WF_FLOAT32)
        return (wf_element){(uint64_t)wf_integer_at(value, i), NULL};
    uint32_t bits = 0;
    memcpy(&bits, (const float *)value->data + i, sizeof bits);
    return (wf_element){bits, NULL};
}

static inline void wf_element_put(const wf_value *value, size_t i, wf_element element) {
    uint32_t low = (uint32_t)element.word;
    if (value->type.dtype == WF_STRING)
        ((wf_string *)value->data)[i] = (wf_string){element.bytes, element.word};
    else if (value->type.dtype == WF_FLOAT32 || value->type.dtype == WF_INT32)
        memcpy((uint32_t *)value->data + i, &low, sizeof low);
    else
        ((uint64_t *)value->data)[i] = element.word;
}

// For two strings or two numbers.
static inline bool wf_element_equal(wf_element a, wf_element b) {
    return a.word == b.word && (!a.bytes || !b.bytes || memcmp(a.bytes, b.bytes, a.word) == 0);
}

// Orders two strings by their bytes, or two signed integers.
int wf_element_compare(wf_element a, wf_element b);

// The element as a message shows it.
wf_phrase wf_element_text(wf_dtype dtype, wf_element element);

// Reads a number of `dtype` as base/number.h does.
bool wf_element_parse(wf_dtype dtype, const char *text, size_t size, wf_element *element);

// The sum of the sizes of a value's strings; 0 for numbers.
size_t wf_value_string_bytes(const wf_value *value);

#endif
