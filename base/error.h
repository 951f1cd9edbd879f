// Errors as values. A function that can fail returns wf_error *: NULL on success, or an error that
// the caller owns and must return, wrap or free.
#ifndef WF_BASE_ERROR_H
#define WF_BASE_ERROR_H

#include <stdarg.h>
#include <stddef.h>

// Mirrors weft_code in weft.h.
typedef enum {
    WF_INVALID_ARGUMENT = 1,
    WF_BAD_GRAPH,
    WF_BAD_DATA,
    WF_BAD_MODEL,
    WF_IO_FAILED,
    WF_NO_MEMORY,
    WF_NOT_FINITE,
    WF_UNAVAILABLE,
    WF_END_OF_DATA,
    WF_CANCELLED,
} wf_code;

typedef struct weft_error wf_error;

#define WF_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define WF_FAILS __attribute__((returns_nonnull, warn_unused_result, cold))

// Returns from the calling function if `call` fails.
#define WF_TRY(call)                                                                               \
    do {                                                                                           \
        wf_error *wf_tried = (call);                                                               \
        if (wf_tried)                                                                              \
            return wf_tried;                                                                       \
    } while (0)

WF_FAILS wf_error *wf_fail(wf_code code, const char *format, ...) WF_PRINTF(2, 3);
WF_FAILS wf_error *wf_fail_list(wf_code code, const char *format, va_list args) WF_PRINTF(2, 0);

// A WF_IO_FAILED error, or WF_NO_MEMORY for ENOMEM, that ends with the system's text for `errnum`.
WF_FAILS wf_error *wf_fail_errno(int errnum, const char *format, ...) WF_PRINTF(2, 3);

// Puts "<context>: " before the message. Consumes `error`; NULL passes through.
wf_error *wf_error_wrap(wf_error *error, const char *format, ...) WF_PRINTF(2, 3);

// Changes the code, unless it is WF_NO_MEMORY. NULL passes through.
wf_error *wf_error_recode(wf_error *error, wf_code code);

// The row of a batch that an error is about, so that the runtime can name that row's file and line.
typedef struct {
    size_t row, rows; // `rows` is 0 if no row is known
} wf_batch_row;

WF_FAILS wf_error *wf_error_set_row(wf_error *error, wf_batch_row row);
wf_batch_row wf_error_row(const wf_error *error);

// `first` unless that is NULL, and then `second`. The other is freed.
wf_error *wf_error_first(wf_error *first, wf_error *second);

WF_FAILS wf_error *wf_error_copy(const wf_error *error);
wf_code wf_error_code(const wf_error *error);
const char *wf_error_message(const wf_error *error);
void wf_error_free(wf_error *error);

// A short text returned by value, for use as `f(...).text` in the arguments of one call.
typedef struct {
    char text[256];
} wf_phrase;

// A user's text, made safe for a message: in double quotes, escaped, and cut if it is long.
wf_phrase wf_quote_bytes(const char *bytes, size_t size);
wf_phrase wf_quote(const char *text);

#endif
