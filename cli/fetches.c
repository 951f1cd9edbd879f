#include "cli/fetches.h"

#include <stdlib.h>
#include <string.h>

static status add_fetch(fetch_list *self, const char *name) {
    for (size_t i = 0; i < self->names.count; i++)
        if (strcmp(self->names.items[i], name) == 0)
            return STATUS_DONE;
    return word_list_append(&self->names, name);
}

status fetch_list_read(fetch_list *self, const weft_graph *graph, const char *argument) {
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
            TRY(add_fetch(self, outputs[i]));
        }
    }
    return STATUS_DONE;
}

void fetch_list_free(fetch_list *self) {
    free(self->text);
    free(self->names.items);
}
