// "Did you mean ...?"
#ifndef WF_BASE_SUGGESTION_H
#define WF_BASE_SUGGESTION_H

#include <stddef.h>

#include "base/error.h"

// Finds, among the names offered, the one that a mistyped name most likely meant.
// Start with {.typed = name}.
typedef struct {
    const char *typed;
    const char *best;
    size_t distance;
} wf_suggestion;

void wf_suggestion_offer(wf_suggestion *suggestion, const char *name);
// `; did you mean "name"?`, or nothing if no name came close.
wf_phrase wf_suggestion_text(const wf_suggestion *suggestion);

#endif
