// Decimal commas and thousands separators.
#ifndef WF_IO_DECIMAL_H
#define WF_IO_DECIMAL_H

#include "base/value.h"

// How a file writes its numbers. Thousands separators are read only where the user has said.
typedef enum {
    WF_DECIMAL_PLAIN, // points, in a format that knows nothing else
    WF_DECIMAL_POINT,
    WF_DECIMAL_COMMA,
    WF_DECIMAL_EITHER, // so each number must leave no doubt
    WF_DECIMAL_POINT_GIVEN,
    WF_DECIMAL_COMMA_GIVEN,
} wf_decimal;

// Whether a point is sure to be the decimal mark.
static inline bool wf_decimal_has_points(wf_decimal rule) {
    return rule <= WF_DECIMAL_POINT || rule == WF_DECIMAL_POINT_GIVEN;
}

enum { WF_DECIMAL_ROOM = 128 };

// The point or comma that is beyond doubt the text's decimal mark, or 0: "1,5" has one, and "15",
// "1,500" and "a,b" have none.
char wf_decimal_mark(wf_string text);

// Rewrites a number in `room`, if need be, with a decimal point and no separators. It fails where
// that takes a guess, and leaves what is no number at all as it is.
wf_error *wf_decimal_rewrite(wf_decimal rule, wf_string *text, char room[WF_DECIMAL_ROOM]);

#endif
