// Finds which of the names offered a mistyped word meant.
#ifndef CLI_GUESS_H
#define CLI_GUESS_H

#include <stddef.h>

// Start with {.typed = word}.
typedef struct {
    const char *typed;
    size_t slip;   // of the best name so far
    char hint[96]; // `; did you mean "name"?`, or empty
} guess;

void guess_offer(guess *self, const char *name);

#endif
