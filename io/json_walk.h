// Stepping through one line of JSON, strictly, without building or allocating anything.
#ifndef WF_IO_JSON_WALK_H
#define WF_IO_JSON_WALK_H

#include "base/value.h"

typedef struct {
    const char *at, *end;
} wf_json_walk;

// The next byte that is not white space, which it moves to, or -1 at the end.
static inline int wf_json_peek(wf_json_walk *walk) {
    for (; walk->at < walk->end; walk->at++) {
        unsigned char c = (unsigned char)*walk->at;
        if (c > ' ' || (c != ' ' && c != '\t' && c != '\r' && c != '\n'))
            return c;
    }
    return -1;
}

static inline bool wf_json_take(wf_json_walk *walk, char c) {
    bool found = wf_json_peek(walk) == c;
    walk->at += found;
    return found;
}

// "expected <what>, got <what comes next>".
WF_FAILS wf_error *wf_json_unexpected(const wf_json_walk *walk, const char *what);

// These check what they step over, and give its text as it stands, with any quotes.
wf_error *wf_json_take_value(wf_json_walk *walk, wf_string *text);
// Takes the colon too.
wf_error *wf_json_take_key(wf_json_walk *walk, wf_string *text);

// The contents of a string that has been checked. If it has escapes, they are written to `room`.
wf_string wf_json_unquote(wf_string text, char *room);

#endif
