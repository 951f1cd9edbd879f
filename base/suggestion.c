#include "base/suggestion.h"

#include <stdio.h>
#include <string.h>

#include "base/ascii.h"
#include "base/memory.h"

enum { LONGEST_NAME = 96 };

// Insertions, deletions, replacements and swaps of neighbours, ignoring case.
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    size_t rows[3][LONGEST_NAME + 1] = {{0}};
    for (size_t j = 0; j <= b_size; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_size; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_size; j++) {
            size_t replace = above[j - 1] + !wf_same_letter(a[i - 1], b[j - 1]);
            row[j] = WF_MIN(replace, WF_MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = WF_MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_size % 3][b_size];
}

void wf_suggestion_offer(wf_suggestion *suggestion, const char *name) {
    size_t typed_size = strlen(suggestion->typed);
    size_t name_size = strlen(name);
    if (typed_size > LONGEST_NAME || name_size > LONGEST_NAME)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_size, name, name_size);
    size_t longer = WF_MAX(typed_size, name_size);
    bool close = distance < longer && distance <= (longer + 2) / 3;
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

wf_phrase wf_suggestion_text(const wf_suggestion *suggestion) {
    wf_phrase phrase = {""};
    if (suggestion->best)
        (void)snprintf(phrase.text, sizeof phrase.text, "; did you mean %.200s?",
                       wf_quote(suggestion->best).text);
    return phrase;
}
