#include "cli/fetches.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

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
