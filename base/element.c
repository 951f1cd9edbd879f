#include "base/element.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"

int wf_element_compare(wf_element a, wf_element b) {
    int order = a.bytes && b.bytes ? memcmp(a.bytes, b.bytes, WF_MIN(a.word, b.word)) : 0;
    int64_t x = (int64_t)a.word;
    int64_t y = (int64_t)b.word;
    return order ? order : (x > y) - (x < y);
}

wf_phrase wf_element_text(wf_dtype dtype, wf_element element) {
    if (dtype == WF_STRING)
        return wf_quote_bytes(element.bytes, element.word);
    wf_phrase phrase;
    float real = 0;
    if (dtype == WF_FLOAT32) {
        wf_element_put(&(wf_value){.type.dtype = dtype, .data = &real}, 0, element);
        wf_format_float(real, phrase.text);
    } else if (dtype == WF_ID) {
        (void)snprintf(phrase.text, sizeof phrase.text, "%" PRIu64, element.word);
    } else {
        (void)snprintf(phrase.text, sizeof phrase.text, "%" PRId64, (int64_t)element.word);
    }
    return phrase;
}

bool wf_element_parse(wf_dtype dtype, const char *text, size_t size, wf_element *element) {
    *element = (wf_element){0};
    if (dtype == WF_ID)
        return wf_parse_id(text, size, &element->word);
    if (dtype == WF_FLOAT32) {
        float real = 0;
        bool parsed = wf_parse_float(text, size, &real);
        *element = wf_element_at(&(wf_value){.type.dtype = dtype, .data = &real}, 0);
        return parsed;
    }
    int64_t integer = 0;
    bool parsed = wf_parse_int64(text, size, &integer);
    element->word = (uint64_t)integer;
    return parsed && (dtype != WF_INT32 || (integer >= INT32_MIN && integer <= INT32_MAX));
}

size_t wf_value_string_bytes(const wf_value *value) {
    const wf_string *strings = value->data;
    size_t bytes = 0;
    for (size_t i = value->type.dtype == WF_STRING ? wf_value_entries(value) : 0; i-- > 0;)
        bytes += strings[i].size;
    return bytes;
}
