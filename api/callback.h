// What the forms of a `callback` node have in common.
#ifndef WF_API_CALLBACK_H
#define WF_API_CALLBACK_H

#include "api/invocation.h"
#include "api/registry.h"
#include "graph/builder.h"

extern const wf_op wf_callback_op;

typedef struct {
    const char *function;
    const wf_json *outputs, *arguments;
    int64_t prefetch;
    wf_argument *argument_list;
    const weft_registry *registry;
} wf_callback_attrs;

static inline const wf_callback_attrs *wf_callback_attrs_of(const wf_node *node) {
    return node->origin->attrs;
}

// One node's calls in one context.
typedef struct {
    const weft_function_definition *function; // NULL until the first call
    wf_callee callee;
    bool ended;
} wf_caller;

wf_error *wf_caller_call(wf_caller *self, const wf_run *run);
void wf_caller_destroy(void *state);

// Hooks for the nodes that stand for a callback.
wf_error *wf_callback_infer_as_declared(wf_node *node, wf_arena *arena);
wf_error *wf_callback_run(wf_run *run);

// These two return the first output of a node that has all of the callback's.
wf_port wf_emit_callback_ahead(wf_builder *builder);
wf_port wf_emit_callback_in_group(wf_builder *builder, size_t count);

// Whether the user's node needs that second form in a group.
bool wf_callback_gives_batches(const wf_node *node);
// For a rank whose data has ended.
wf_error *wf_callback_give_no_rows(wf_run *run, size_t output);

#endif
