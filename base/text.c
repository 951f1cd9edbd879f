#include "base/text.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static bool make_room(wf_text *text, size_t more) {
    if (!text->error)
        text->error = WF_GROW(&text->bytes, &text->capacity, text->size + more + 1);
    return !text->error;
}

void wf_text_append_bytes(wf_text *text, const char *bytes, size_t size) {
    if (!make_room(text, size))
        return;
    if (size)
        memcpy(text->bytes + text->size, bytes, size);
    text->size += size;
    text->bytes[text->size] = '\0';
}

void wf_text_append(wf_text *text, const char *string) {
    wf_text_append_bytes(text, string, strlen(string));
}

void wf_text_format(wf_text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int size = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (size < 0 || !make_room(text, (size_t)size))
        return;
    va_start(args, format);
    (void)vsnprintf(text->bytes + text->size, (size_t)size + 1, format, args);
    va_end(args);
    text->size += (size_t)size;
}

wf_error *wf_text_finish(wf_text *text, char **string) {
    wf_text_append(text, "");
    wf_error *error = text->error;
    if (error)
        wf_free(text->bytes);
    *string = error ? NULL : text->bytes;
    *text = (wf_text){0};
    return error;
}

void wf_text_free(wf_text *text) {
    wf_free(text->bytes);
    wf_error_free(text->error);
    *text = (wf_text){0};
}

void wf_text_inherit_error(wf_text *text, const wf_text *part) {
    if (part->error && !text->error)
        text->error = wf_error_copy(part->error);
}

bool wf_is_name(const char *text) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-/";
    return text[0] && text[strspn(text, allowed)] == '\0';
}
