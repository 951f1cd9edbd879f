// The command's verbs. Each is defined in the file of its name and listed in main.c.
#ifndef CLI_VERBS_H
#define CLI_VERBS_H

#include "cli/options.h"
#include "cli/output.h"

typedef struct {
    syntax syntax;
    const char *summary;  // one line, for the general help
    const char *usage;    // what follows the verb
    const char *details;  // whole lines
    const char *examples; // whole lines
    status (*perform)(const options *given, output *out);
} verb;

extern const verb init_verb, train_verb, eval_verb, predict_verb, export_verb, peek_verb,
    inspect_verb, run_verb, check_verb, draw_verb, profile_verb, ops_verb;

#endif
