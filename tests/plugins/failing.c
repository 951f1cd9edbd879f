// A plugin that fails after adding a function, whose memory must then be given back.
#include <stdlib.h>

#include "api/weft.h"

static weft_error *end_at_once(weft_invocation *call) {
    return weft_error_create(WEFT_END_OF_DATA, "%s has no data", weft_invocation_node_name(call));
}

static void free_user(void *user) {
    free(user);
}

weft_error *weft_plugin_init(weft_registry *registry) {
    weft_function_definition function = {.size = sizeof function,
                                         .name = "nothing",
                                         .run = end_at_once,
                                         .user = malloc(1),
                                         .free_user = free_user};
    weft_error *error = weft_registry_add_function(registry, &function);
    if (error)
        free(function.user);
    return error ? error : weft_error_create(WEFT_UNAVAILABLE, "the queue is down");
}
