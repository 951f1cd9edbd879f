// Blocks, and the stages that turn a file's nodes into declarations. Private to graph/.
#ifndef WF_GRAPH_BLOCK_H
#define WF_GRAPH_BLOCK_H

#include "base/limits.h"
#include "graph/load.h"

typedef struct {
    // First, so that the op's address is the block's. A use is read as a node of this op, whose
    // attributes are the parameters: an array of JSON values.
    wf_op op;
    int line;
    wf_strings inputs, outputs;
    const wf_json *nodes;
    wf_map by_name; // the members of `nodes`
    const wf_json **defaults;
    size_t parameter_count;
    size_t size;  // how many nodes a use expands to; past the limit, any number that is past it
    size_t depth; // 1 if it uses no block
    wf_progress progress;
    bool is_used;
} wf_block;

struct wf_use {
    wf_declaration *declaration;
    const wf_block *block;
    const char *within;   // for its nodes' wf_node.within
    const char **outputs; // one for each of the block's, as the top level would name it
    bool *changed;        // for each parameter, whether a setting changed it
    wf_use *owner;        // the use whose variables it takes, or NULL
};

typedef struct {
    wf_graph *graph;
    wf_registry registry;
    wf_block *blocks;
    size_t block_count;
    wf_map blocks_by_name;
    wf_declaration *declarations; // in the file's order, with each use before its nodes
    size_t count;
    size_t expanded_bytes;
} wf_loader;

// ---- block.c: definitions

wf_error *wf_blocks_read(wf_loader *loader);
void wf_blocks_free(wf_loader *loader);
// The block that a node's JSON uses, or NULL.
wf_block *wf_block_of(const wf_loader *loader, const wf_json *node);
// The op or block that a node's JSON names.
wf_error *wf_block_find_op(const wf_loader *loader, const wf_json *node, const wf_op **op);
// How many declarations the graph needs. Refuses too many.
wf_error *wf_blocks_count_nodes(const wf_loader *loader, size_t *count);

// ---- substitute.c: parameters

// Whether `json`, which may be NULL, holds one of the block's parameters.
bool wf_substitute_is_needed(const wf_block *block, const wf_json *json);
// Counts memory that expanding is about to take, and refuses too much.
wf_error *wf_substitute_charge(wf_loader *loader, size_t bytes);
// Replaces the parameters in the JSON of a node that is inside a use.
wf_error *wf_substitute(wf_loader *loader, wf_declaration *declaration);
// Follows what settings changed, through parameters too, to the nodes whose state it outdates.
wf_error *wf_substitute_note_changes(wf_loader *loader, const wf_declaration *declaration);

// ---- declare.c

// The keys of a use that are not parameters, then NULL.
extern const char *const wf_use_keys[];

// `whose` is such as "a node's".
wf_error *wf_declare_check_name(const char *name, const char *whose);
wf_error *wf_declare_read_name(const wf_json *json, const char **name);
WF_FAILS wf_error *wf_declare_name_taken(const char *name, int line);
// Declares every node, and expands every use.
wf_error *wf_declare_nodes(wf_loader *loader);
wf_error *wf_declare_check_unused(wf_loader *loader, const wf_block *block);

// ---- scope.c: names

// The name that a use's own node has at the top level.
wf_error *wf_scope_name(wf_loader *loader, const wf_use *scope, const char *own, const char **name);
// Turns a reference inside `scope`, which is NULL for the top level, into one of the top level.
wf_error *wf_scope_bind(wf_loader *loader, const wf_use *scope, const char **reference);
wf_error *wf_scope_bind_inputs(wf_loader *loader, wf_declaration *declaration);
wf_error *wf_scope_bind_outputs(wf_loader *loader, wf_use *use);
// Binds every reference, after which no use's output names a use.
wf_error *wf_scope_bind_all(wf_loader *loader);
// Once the nodes are resolved: checks the inputs and outputs of uses, which nothing may have read.
wf_error *wf_scope_check_uses(const wf_loader *loader);

// ---- share.c

// The use that a use's "share" names, as the top level would; NULL without that key.
wf_error *wf_share_read(wf_loader *loader, const wf_declaration *declaration, const char **name);
// Points the variables, tables and layers of uses that share at their owners'.
wf_error *wf_share_all(wf_loader *loader);

#endif
