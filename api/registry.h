// The functions and ops that a program adds to the built-in ones.
#ifndef WF_API_REGISTRY_H
#define WF_API_REGISTRY_H

#include "api/internal.h"

typedef struct {
    wf_op op; // first, so that a node's op leads here
    // Its strings and lists are those of `op`, and are not kept here.
    weft_op_definition definition;
} wf_custom_op;

struct weft_registry {
    wf_extension extension; // first, so that a graph's extension leads here
    wf_arena arena;
    const wf_op *const **families; // the built-in ones, then `ops`
    size_t builtin_families;
    const wf_op **ops; // each is a wf_custom_op; ends with NULL, or is NULL
    size_t op_count, op_capacity;
    weft_function_definition *functions;
    size_t function_count, function_capacity;
    void **plugins;
    size_t plugin_count, plugin_capacity;
};

extern const wf_op *const wf_callback_ops[];

// In these, `registry` may be NULL.

// Makes `source` load graphs that may name the registry's functions and ops.
void wf_registry_offer(weft_registry *registry, wf_graph_source *source);
wf_error *wf_registry_find_function(const weft_registry *registry, const char *name,
                                    const weft_function_definition **found);

// Copies a name into the arena, if it is one that a graph file could give a node.
wf_error *wf_registry_copy_name(wf_arena *arena, const char *name, const char *what,
                                const char **copy);

// Checks a definition, and makes an op of it in the arena.
wf_error *wf_custom_op_create(wf_arena *arena, const weft_op_definition *definition,
                              const wf_op **op);

#endif
