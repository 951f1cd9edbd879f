// FETCHES on the command line: outputs and @collections, joined by commas.
#ifndef CLI_FETCHES_H
#define CLI_FETCHES_H

#include "cli/options.h"

// A zeroed struct is empty.
typedef struct {
    char *text;      // a copy of the argument, cut at its commas
    word_list names; // each once, with collections spelled out
} fetch_list;

// Call fetch_list_free whatever it returns.
status fetch_list_read(fetch_list *self, const weft_graph *graph, const char *argument);
void fetch_list_free(fetch_list *self);

#endif
