#include "cli/fetches.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

// `seen` is a tree of the names so far.
static status add_fetch(fetch_list *self, void **seen, const char *name) {
    if (tfind(name, seen, compare_names))
        return STATUS_DONE;
    return tsearch(name, seen, compare_names) ? word_list_append(&self->names, name)
                                              : OUT_OF_MEMORY();
}

static status add_fetches(fetch_list *self, void **seen, const weft_graph *graph,
                          const char *argument) {
    char *rest = self->text = strdup(argument);
    if (!rest)
        return OUT_OF_MEMORY();
    while (rest) {
        const char *name = strsep(&rest, ",");
        if (!name[0])
            return MISUSE("the fetches \"%s\" have an empty name", argument);
        const char *const *outputs = &name;
        size_t count = 1;
        if (name[0] == '@')
            TRY(checked(weft_graph_collection(graph, name + 1, &outputs, &count)));
        for (size_t i = 0; i < count; i++) {
            TRY(checked(weft_graph_type(graph, outputs[i], &(weft_type){0})));
            TRY(add_fetch(self, seen, outputs[i]));
        }
    }
    return STATUS_DONE;
}

static void keep_name(void *name) {
    (void)name;
}

status fetch_list_read(fetch_list *self, const weft_graph *graph, const char *argument) {
    void *seen = NULL;
    status outcome = add_fetches(self, &seen, graph, argument);
    tdestroy(seen, keep_name);
    return outcome;
}

void fetch_list_free(fetch_list *self) {
    free(self->text);
    free(self->names.items);
}

bool fetch_list_could_be(const char *word) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789_-/:$,@";
    return !word[strspn(word, allowed)] && strcmp(word, "-") != 0 && access(word, F_OK) != 0;
}

status fetch_list_check_files(const word_list *files, const weft_graph *graph) {
    for (size_t i = 1; i < files->count; i++) {
        weft_type type;
        weft_error *error = weft_graph_type(graph, files->items[i], &type);
        if (!error)
            return MISUSE("\"%s\" is both a file and an output: put fetches before --data, or "
                          "write ./%s for the file",
                          files->items[i], files->items[i]);
        weft_error_free(error);
    }
    return STATUS_DONE;
}
