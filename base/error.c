#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"

struct weft_error {
    wf_code code;
    const char *message;
    wf_batch_row row;
    bool is_static; // not told by its address, since a module has its own copy of this file
};

// Stands in when there is no memory even for an error. Never written or freed.
static wf_error no_memory = {WF_NO_MEMORY, "out of memory", {0}, true};

// Makes "<formatted>: <cause>", or just "<formatted>" without a cause.
WF_PRINTF(3, 0)
static wf_error *compose(wf_code code, const char *cause, const char *format, va_list args) {
    va_list measured;
    va_copy(measured, args);
    int head = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    size_t size = (size_t)head + (cause ? strlen(cause) + 2 : 0) + 1;
    wf_error *error = head < 0 ? NULL : malloc(sizeof *error + size);
    if (!error)
        return &no_memory;
    char *message = (char *)(error + 1);
    (void)vsnprintf(message, size, format, args);
    if (cause)
        (void)snprintf(message + head, size - (size_t)head, ": %s", cause);
    wf_utf8_sanitize(message, (size_t)head); // Paths come unquoted.
    *error = (wf_error){code, message, {0}, false};
    return error;
}

wf_error *wf_fail_list(wf_code code, const char *format, va_list args) {
    return compose(code, NULL, format, args);
}

wf_error *wf_fail(wf_code code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    wf_error *error = compose(code, NULL, format, args);
    va_end(args);
    return error;
}

wf_error *wf_fail_errno(int errnum, const char *format, ...) {
    char buffer[128];
    va_list args;
    va_start(args, format);
    wf_code code = errnum == ENOMEM ? WF_NO_MEMORY : WF_IO_FAILED;
    wf_error *error = compose(code, strerror_r(errnum, buffer, sizeof buffer), format, args);
    va_end(args);
    return error;
}

wf_error *wf_error_wrap(wf_error *error, const char *format, ...) {
    if (!error)
        return NULL;
    va_list args;
    va_start(args, format);
    wf_error *wrapped = compose(error->code, error->message, format, args);
    va_end(args);
    if (wrapped->is_static)
        return error;
    wrapped->row = error->row;
    wf_error_free(error);
    return wrapped;
}

wf_error *wf_error_recode(wf_error *error, wf_code code) {
    if (error && error->code != WF_NO_MEMORY)
        error->code = code;
    return error;
}

wf_error *wf_error_set_row(wf_error *error, wf_batch_row row) {
    if (!error->is_static)
        error->row = row;
    return error;
}

wf_batch_row wf_error_row(const wf_error *error) {
    return error->row;
}

wf_error *wf_error_first(wf_error *first, wf_error *second) {
    if (!first)
        return second;
    wf_error_free(second);
    return first;
}

wf_error *wf_error_copy(const wf_error *error) {
    return wf_error_set_row(wf_fail(error->code, "%s", error->message), error->row);
}

wf_code wf_error_code(const wf_error *error) {
    return error->code;
}

const char *wf_error_message(const wf_error *error) {
    return error->message;
}

void wf_error_free(wf_error *error) {
    if (error && !error->is_static)
        free(error);
}

// Writes the character at `bytes` to `out`, escaped if a terminal could act on it.
// Returns the bytes consumed.
static size_t escape_character(const char *bytes, size_t size, char **out) {
    unsigned char first = (unsigned char)bytes[0];
    size_t length = wf_utf8_length(bytes, size);
    const char *named = first ? strchr("\"\\\n\r\t", first) : NULL;
    if (named) {
        *(*out)++ = '\\';
        *(*out)++ = (char)(first == '\n' ? 'n' : first == '\r' ? 'r' : first == '\t' ? 't' : first);
        return 1;
    }
    if (length == 0 || wf_utf8_is_control(bytes, length)) {
        *out += snprintf(*out, 5, "\\x%02x", first);
        return 1;
    }
    memcpy(*out, bytes, length);
    *out += length;
    return length;
}

wf_phrase wf_quote_bytes(const char *bytes, size_t size) {
    enum { LONGEST = 120 };
    wf_phrase phrase = {"\""};
    char *out = phrase.text + 1;
    size_t done = 0;
    while (done < size && out - phrase.text < LONGEST)
        done += escape_character(bytes + done, size - done, &out);
    (void)snprintf(out, 5, "%s\"", done < size ? "..." : "");
    return phrase;
}

wf_phrase wf_quote(const char *text) {
    return wf_quote_bytes(text, strlen(text));
}
