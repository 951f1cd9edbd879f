// A user's graph: loaded, validated, typed, and from then on immutable and safe to share.
#ifndef WF_GRAPH_GRAPH_H
#define WF_GRAPH_GRAPH_H

#include <stdatomic.h>

#include "base/json.h"
#include "base/map.h"
#include "graph/op.h"

enum { WF_GRAPH_FORMAT = 1 };

// The ops that graph files may name: lists that end with NULL, in a list that ends with NULL.
typedef const wf_op *const *const *wf_registry;

// The `index`th op, or NULL past the last.
const wf_op *wf_registry_at(wf_registry registry, size_t index);
wf_error *wf_registry_find(wf_registry registry, const char *name, const wf_op **found);

// The owner of the ops and functions that a program adds, which lasts while anything refers to it.
typedef struct wf_extension {
    atomic_size_t references;
    void (*destroy)(struct wf_extension *extension);
} wf_extension;

// Both take NULL.
wf_extension *wf_extension_retain(wf_extension *extension);
void wf_extension_release(wf_extension *extension);

typedef struct {
    const char *name;
    wf_strings references; // as written
    wf_port *ports;
} wf_collection;

struct wf_graph {
    atomic_size_t references;
    wf_extension *extension; // or NULL
    wf_arena arena;
    wf_json *document; // with the settings applied
    const char *file;  // what messages call it
    const char *folder;
    const char *working_folder; // as in its source
    wf_node **nodes;            // inputs first; parts included
    size_t node_count, node_capacity;
    wf_map by_name;   // a shared variable is also here under each sharer's name for it
    wf_map outputs;   // by "node:port", for the nodes that have many
    wf_map uses;      // of blocks, by name
    wf_json **copies; // the JSON of blocks' nodes, with their parameters replaced
    size_t copy_count, copy_capacity;
    wf_json *before_settings; // by name: the nodes that settings changed, as the file had them
    wf_map restarted;         // by name: the nodes whose state a setting has outdated
    bool in_model;            // as in its source
    wf_map allowed_paths;     // see graph/paths.h
    wf_collection *collections;
    size_t collection_count;
};

typedef struct {
    wf_registry registry;
    wf_extension *extension;    // what `registry` belongs to, if anything
    const char *file;           // names the graph in messages; relative paths start at its folder
    bool in_model;              // its paths then need a setting, and start at the working folder
    wf_strings settings;        // each NODE.ATTRIBUTE=JSON, applied before validation
    const char *folder;         // if not NULL, relative paths start here instead
    const char *working_folder; // if not NULL, it stands for the process's own
} wf_graph_source;

wf_error *wf_graph_parse(const char *text, size_t size, const wf_graph_source *source,
                         wf_graph **graph);
// Reads a graph file's text, which is for wf_free even after a failure.
wf_error *wf_graph_read_file(const char *file, char **text, size_t *size);
wf_graph *wf_graph_retain(wf_graph *graph);
void wf_graph_release(wf_graph *graph);

// The graph as a file, a node a line, with its comments.
void wf_graph_write(const wf_graph *graph, wf_text *out);
// The same for a graph's JSON that has not been loaded.
void wf_graph_write_document(const wf_json *document, wf_text *out);

// Finds the node that `reference` starts with, up to any colon; NULL if there is none.
wf_node *wf_graph_find_node(const wf_graph *graph, const char *reference);
// Finds "node" or "node:port", where the node may be a use of a block.
wf_error *wf_graph_find_port(const wf_graph *graph, const char *reference, wf_port *port);
wf_error *wf_graph_find_collection(const wf_graph *graph, const char *name,
                                   const wf_collection **collection);

// Whether a setting has outdated any saved state of the node's.
bool wf_graph_restarts(const wf_graph *graph, const wf_node *node);

// For wf_op.add_parts: adds the node OWNER/suffix, an `op` without inputs whose `attrs` are copied,
// and appends it to the owner's inputs.
wf_error *wf_graph_add_part(wf_graph *graph, wf_node *owner, const char *suffix, const wf_op *op,
                            const void *attrs);

#endif
