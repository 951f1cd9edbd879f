// Several files as one input. The first has no name, and each other follows "\n#### NAME\n".
#ifndef WF_TESTS_FUZZ_BUNDLE_H
#define WF_TESTS_FUZZ_BUNDLE_H

#include "api/weft.h"

typedef struct {
    char name[96];
    weft_string bytes;
    weft_string rest; // of the bundle
} bundle_part;

// Takes what precedes the mark, or everything, and leaves what follows it.
weft_string bundle_take_until(weft_string *rest, const char *mark);

bundle_part bundle_first(weft_string input);
// Returns false after the last part.
bool bundle_next(bundle_part *part);

// Writes the part into the working folder, if it has a plain file's name.
void bundle_write(const bundle_part *part);
// The first part that has such a name, or else one without any.
bundle_part bundle_first_file(weft_string input);

#endif
