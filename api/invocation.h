// Calling a user's function, and checking what it did.
#ifndef WF_API_INVOCATION_H
#define WF_API_INVOCATION_H

#include "api/internal.h"

// An attribute of a custom op, or an argument of a callback, in each form that it can be read in.
typedef struct {
    const char *name;
    unsigned kinds; // a bit for each weft_attribute_kind that it has, up to WEFT_ATTRIBUTE_STRING
    bool flag;
    int64_t integer;
    float number;
    const char *text;
} wf_argument;

// Makes the argument a string: the text of `json`.
wf_error *wf_argument_set_json(wf_argument *argument, const wf_json *json, wf_arena *arena);

// A user's function as one of the user's nodes calls it.
typedef struct {
    weft_function *function;
    void *user, *state;
    const wf_node *node;
    const wf_argument *arguments;
    size_t argument_count;
} wf_callee;

// Has the function set the types of the node's outputs.
wf_error *wf_invoke_infer(const wf_callee *callee);

// Has it set the outputs of `run`, which are those of the node. Of `run`, only `inputs`, `outputs`,
// `storage`, `scratch` and `wanted` are used, and a NULL `wanted` is all of them.
wf_error *wf_invoke_run(const wf_callee *callee, const wf_run *run);

// Has it set a gradient by each of the node's inputs. The inputs of `run` are those inputs, then
// the node's outputs, then the upstream gradient.
wf_error *wf_invoke_gradient(const wf_callee *callee, const wf_run *run);

#endif
