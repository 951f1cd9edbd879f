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

// For verbs whose fetches may follow --data. A word that could be fetches is one more file only if
// there is such a file, and is refused if it is both.
bool fetch_list_could_be(const char *word);
status fetch_list_check_files(const word_list *files, const weft_graph *graph);

#endif
