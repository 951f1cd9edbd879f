#include "graph/node.h"

#include <stdint.h>

#include "base/text.h"
#include "graph/op.h"

wf_error *wf_node_blame(const wf_node *node, wf_error *error) {
    const wf_node *origin = node->origin;
    return wf_error_wrap(error, "%s:%d: node \"%s\" (%s)%s", origin->file, origin->line,
                         origin->name, origin->op->name, origin->within);
}

wf_error *wf_node_blame_run(const wf_node *node, wf_error *error) {
    bool about_files =
        error && (wf_error_code(error) == WF_BAD_DATA || wf_error_code(error) == WF_IO_FAILED);
    return about_files && (node->origin->op->flags & WF_OP_READS_FILES)
               ? error
               : wf_node_blame(node, error);
}

static bool accepts(unsigned takes, const wf_type *type) {
    if (takes == WF_TAKES_ANYTHING)
        return true;
    if (type->kind == WF_TABLE)
        return takes & WF_TAKES_TABLE;
    if (type->kind == WF_LOOKUP)
        return takes & WF_TAKES_LOOKUP;
    if (type->kind != WF_DENSE && !(type->kind == WF_SPARSE && (takes & WF_TAKES_SPARSE)))
        return false;
    switch (type->dtype) {
    case WF_FLOAT32:
        return takes & WF_TAKES_FLOAT;
    case WF_INT32:
    case WF_INT64:
        return takes & WF_TAKES_INTEGER;
    case WF_ID:
        return takes & WF_TAKES_ID;
    case WF_ID128:
        return takes & (WF_TAKES_ID128 | WF_TAKES_OTHER);
    default:
        return takes & WF_TAKES_OTHER;
    }
}

static const char *describe_accepted(unsigned takes) {
    switch (takes & ~(unsigned)WF_TAKES_SPARSE) {
    case WF_TAKES_FLOAT:
        return "float32";
    case WF_TAKES_INTEGER:
        return "int32 or int64";
    case WF_TAKES_NUMBER:
        return "float32, int32 or int64";
    case WF_TAKES_IDS:
        return "id, int32 or int64";
    case WF_TAKES_NUMBER | WF_TAKES_ID:
        return "float32, int32, int64 or id";
    case WF_TAKES_ANY_IDS:
        return "id, id128, int32 or int64";
    case WF_TAKES_TABLE:
        return "an embedding table";
    case WF_TAKES_LOOKUP:
        return "a lookup table or vocabulary";
    case WF_TAKES_TABLE | WF_TAKES_LOOKUP:
        return "a table or vocabulary";
    case WF_TAKES_FLOAT | WF_TAKES_TABLE:
        return "float32 or a table";
    default:
        return "a tensor";
    }
}

static wf_error *check_input_type(const wf_node *node, size_t input, const wf_input_def *def) {
    const wf_type *type = wf_input_type(node, input);
    if (accepts(def->takes, type))
        return NULL;
    bool must_be_dense = type->kind == WF_SPARSE && !(def->takes & WF_TAKES_SPARSE);
    return wf_fail(WF_BAD_GRAPH, "input %zu (%s) must be %s%s, but \"%s\" is %s", input + 1,
                   def->name, describe_accepted(def->takes), must_be_dense ? " and not sparse" : "",
                   node->inputs[input].node->origin->name, wf_type_text(type).text);
}

WF_FAILS static wf_error *wrong_input_count(const wf_node *node) {
    static const char *const marks[] = {[WF_ONE] = "",
                                        [WF_OPTIONAL] = " (optional)",
                                        [WF_ONE_OR_MORE] = "...",
                                        [WF_ANY_NUMBER] = "... (optional)"};
    wf_text names = {0};
    for (const wf_input_def *def = node->op->inputs; def && def->name; def++)
        wf_text_format(&names, "%s%s%s", names.size ? ", " : "", def->name, marks[def->arity]);
    wf_error *error =
        wf_fail(WF_BAD_GRAPH, "has %zu input%s, but the op takes %s", node->input_count,
                node->input_count == 1 ? "" : "s", names.size ? names.bytes : "none");
    wf_text_free(&names);
    return error;
}

wf_error *wf_node_check_input_count(const wf_node *node) {
    size_t least = 0;
    size_t most = 0;
    for (const wf_input_def *def = node->op->inputs; def && def->name; def++) {
        least += !wf_input_is_optional(def);
        most += wf_input_repeats(def) ? node->input_count : 1;
    }
    return node->input_count >= least && node->input_count <= most ? NULL : wrong_input_count(node);
}

wf_error *wf_node_check_inputs(const wf_node *node) {
    WF_TRY(wf_node_check_input_count(node));
    const wf_input_def *def = node->op->inputs;
    for (size_t input = 0; input < node->input_count; input++) {
        WF_TRY(check_input_type(node, input, def));
        def += !wf_input_repeats(def);
    }
    return NULL;
}

wf_error *wf_node_infer(wf_node *node, wf_arena *arena) {
    const char *const *names = node->op->outputs;
    node->output_count = 1;
    while (names && names[node->output_count])
        node->output_count++;
    WF_TRY(WF_ARENA_NEW(arena, &node->outputs, node->output_count));
    for (size_t i = 0; names && i < node->output_count; i++)
        node->outputs[i].name = names[i];
    WF_TRY(node->op->infer(node, arena));
    for (size_t i = 0; i < node->output_count; i++)
        WF_TRY(wf_shape_check_size(&node->outputs[i].type.shape));
    return NULL;
}

wf_error *wf_infer_same_type(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, 0);
    return NULL;
}

wf_error *wf_infer_given_type(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *(const wf_type *)node->attrs;
    return NULL;
}

const char *wf_phase_name(wf_phase phase) {
    return (const char *[]){"forward", "backward", "update"}[phase];
}
