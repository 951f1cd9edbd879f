#include "cli/guess.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool alike(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// A slip of the fingers spoils one short stretch of a word, and leaves both ends as they were.
void guess_offer(guess *self, const char *name) {
    enum { LONGEST_SLIP = 2, SHORTEST_STEM = 3 };
    const char *typed = self->typed;
    typed += strspn(typed, "-");
    const char *word = name + strspn(name, "-");
    size_t typed_size = strlen(typed), word_size = strlen(word);
    size_t shorter = typed_size < word_size ? typed_size : word_size;
    size_t head = 0, tail = 0;
    while (head < shorter && alike(typed[head], word[head]))
        head++;
    while (head + tail < shorter && alike(typed[typed_size - 1 - tail], word[word_size - 1 - tail]))
        tail++;

    size_t slip = typed_size + word_size - shorter - head - tail;
    bool slipped = slip <= LONGEST_SLIP && slip <= head + tail;
    bool same_stem = head == shorter && head >= SHORTEST_STEM; // as "evaluate" for "eval"
    if ((slipped || same_stem) && (!self->hint[0] || slip < self->slip)) {
        self->slip = slip;
        (void)snprintf(self->hint, sizeof self->hint, "; did you mean \"%s\"?", name);
    }
}
