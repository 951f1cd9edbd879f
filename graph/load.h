// The stages of loading a graph, in order. Private to graph/.
#ifndef WF_GRAPH_LOAD_H
#define WF_GRAPH_LOAD_H

#include "graph/graph.h"

typedef struct wf_use wf_use; // graph/block.h

typedef enum { WF_UNVISITED, WF_VISITING, WF_RESOLVED } wf_progress;

// A node as its file gives it: with its op and attributes, but its inputs still names.
typedef struct wf_declaration {
    wf_node node; // first, so that a declared node's address is its declaration's
    const wf_json *written;
    const wf_json *json; // the same, with its parameters replaced
    wf_strings references;
    size_t resolved; // how many of the inputs are known
    wf_progress progress;
    wf_use *scope;                      // the use that it is inside, or NULL
    wf_use *use;                        // NULL unless it is a use
    struct wf_declaration *parts_owner; // the node whose parts it shares, or NULL
} wf_declaration;

// As wf_fields_read. After a failure, `line` is moved to the value at fault, if that has one.
wf_error *wf_graph_read_fields(wf_graph *graph, const wf_field *fields, const char *const *other,
                               const wf_json *object, void *out, int *line);
wf_error *wf_graph_read_string(const wf_json *object, const char *key, const char **text);
wf_error *wf_graph_read_references(wf_graph *graph, const wf_json *list, wf_strings *references);

// The node or use of that name, or NULL.
const wf_node *wf_graph_find_named(const wf_graph *graph, const char *name, size_t size);
// Replaces a reference to a use's output with one to the node that gives it.
wf_error *wf_graph_follow_use(const wf_graph *graph, const char **reference);

// Applies NODE.ATTRIBUTE=JSON to the document.
wf_error *wf_graph_apply_setting(wf_graph *graph, wf_registry registry, const char *setting);

// Whether the settings changed an attribute of a node in the document, which has this default.
bool wf_graph_setting_changed(const wf_graph *graph, const wf_json *node, const char *attribute,
                              const wf_json *fallback);

// Connects the declared nodes, orders them and infers their types.
wf_error *wf_graph_resolve(wf_graph *graph, wf_declaration *declarations, size_t count);

#endif
