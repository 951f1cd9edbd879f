// Ops that a program defines, in the form that graphs know.
#include <string.h>

#include "api/invocation.h"
#include "api/registry.h"
#include "graph/builder.h"

// A node's attrs are a wf_argument for each attribute, and then a pointer for each, to its JSON.

static size_t attribute_count(const wf_op *op) {
    return op->attrs_size / (sizeof(wf_argument) + sizeof(const wf_json *));
}

static const weft_op_definition *definition_of(const wf_node *node) {
    return &((const wf_custom_op *)node->origin->op)->definition;
}

static wf_callee callee_of(const wf_node *node, weft_function *function) {
    return (wf_callee){.function = function,
                       .user = definition_of(node)->user,
                       .node = node->origin,
                       .arguments = node->origin->attrs,
                       .argument_count = attribute_count(node->origin->op)};
}

// Only callbacks may end the data.
static wf_error *forbid_ending(wf_error *error) {
    bool ends = error && wf_error_code(error) == WF_END_OF_DATA;
    return ends ? wf_error_recode(error, WF_BAD_DATA) : error;
}

// ---- The op

// How each weft_attribute_kind is read.
static const struct {
    wf_field_kind field_kind;
    size_t offset;
} attribute_kinds[] = {
    [WEFT_ATTRIBUTE_BOOL] = {WF_FIELD_BOOL, offsetof(wf_argument, flag)},
    [WEFT_ATTRIBUTE_INT] = {WF_FIELD_INT, offsetof(wf_argument, integer)},
    [WEFT_ATTRIBUTE_FLOAT] = {WF_FIELD_FLOAT, offsetof(wf_argument, number)},
    [WEFT_ATTRIBUTE_STRING] = {WF_FIELD_STRING, offsetof(wf_argument, text)},
    [WEFT_ATTRIBUTE_JSON] = {WF_FIELD_JSON, 0},
};

static wf_error *complete_arguments(wf_node *node, wf_arena *arena) {
    wf_argument *arguments = node->attrs;
    size_t count = attribute_count(node->op);
    const wf_json *const *jsons = (const wf_json *const *)(arguments + count);
    for (size_t i = 0; i < count; i++) {
        const wf_field *field = &node->op->attrs[i];
        arguments[i].name = field->name;
        for (unsigned kind = 0; kind < WF_COUNT(attribute_kinds); kind++)
            if (attribute_kinds[kind].field_kind == field->kind)
                arguments[i].kinds = 1U << WF_MIN(kind, (unsigned)WEFT_ATTRIBUTE_STRING);
        if (jsons[i])
            WF_TRY(wf_argument_set_json(&arguments[i], jsons[i], arena));
        else if (field->kind == WF_FIELD_JSON)
            arguments[i].text = field->fallback;
    }
    return NULL;
}

static wf_error *infer_custom(wf_node *node, wf_arena *arena) {
    WF_TRY(complete_arguments(node, arena));
    wf_callee callee = callee_of(node, definition_of(node)->infer);
    if (callee.function)
        return wf_invoke_infer(&callee);
    for (size_t i = 0; i < node->output_count; i++)
        node->outputs[i].type = *wf_input_type(node, 0);
    return NULL;
}

static wf_error *run_custom(wf_run *run) {
    wf_callee callee = callee_of(run->node, definition_of(run->node)->run);
    return forbid_ending(wf_invoke_run(&callee, run));
}

// ---- Its gradient: one node, with an output for each of the op's inputs

static wf_error *infer_gradient(wf_node *node, wf_arena *arena) {
    node->output_count = node->origin->input_count;
    WF_TRY(WF_ARENA_NEW(arena, &node->outputs, node->output_count));
    for (size_t i = 0; i < node->output_count; i++)
        node->outputs[i].type = *wf_input_type(node, i);
    return NULL;
}

static wf_error *run_gradient(wf_run *run) {
    wf_callee callee = callee_of(run->node, definition_of(run->node)->gradient);
    return forbid_ending(wf_invoke_gradient(&callee, run));
}

static const wf_op gradient_op = {
    .name = "custom_gradient",
    .inputs = WF_INPUTS({"values", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .infer = infer_gradient,
    .run = run_gradient,
};

static wf_port differentiate_custom(wf_builder *builder, const wf_node *node, size_t input,
                                    wf_port upstream) {
    if (wf_input_type(node, input)->kind != WF_DENSE || node->outputs[0].type.kind != WF_DENSE)
        wf_builder_fail(builder, wf_fail(WF_BAD_GRAPH, "a custom op has no gradient by the weights "
                                                       "of a sparse input or output"));
    size_t count = node->input_count + node->output_count + 1;
    wf_port *values = wf_builder_alloc(builder, count, sizeof *values);
    if (!values)
        return WF_NO_PORT;
    memcpy(values, node->inputs, node->input_count * sizeof *values);
    for (size_t i = 0; i < node->output_count; i++)
        values[node->input_count + i] = wf_node_port(node, i);
    values[count - 1] = upstream;
    const wf_node *gradients = wf_emit(builder, &gradient_op, NULL, values, count).node;
    return gradients->op == &gradient_op ? wf_node_port(gradients, input) : WF_NO_PORT;
}

// ---- From a definition to an op

static size_t name_count(const char *const *names) {
    size_t count = 0;
    while (names && names[count])
        count++;
    return count;
}

static wf_error *define_inputs(wf_arena *arena, const weft_op_definition *given, wf_op *op) {
    size_t count = name_count(given->inputs);
    if (given->optional_inputs > count || (given->last_input_repeats && count == 0))
        return wf_fail(WF_INVALID_ARGUMENT, "it has too few inputs for those that are optional or "
                                            "repeat");
    if (!given->infer && given->optional_inputs == count)
        return wf_fail(WF_INVALID_ARGUMENT, "without a required input, it needs `infer`");
    wf_input_def *inputs = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &inputs, count + 1));
    for (size_t i = 0; i < count; i++) {
        bool optional = i >= count - given->optional_inputs;
        WF_TRY(wf_registry_copy_name(arena, given->inputs[i], "an input", &inputs[i].name));
        inputs[i].takes = WF_TAKES_DENSE | WF_TAKES_SPARSE;
        inputs[i].arity = optional ? WF_OPTIONAL : WF_ONE;
        if (given->last_input_repeats && i == count - 1)
            inputs[i].arity = optional ? WF_ANY_NUMBER : WF_ONE_OR_MORE;
    }
    op->inputs = inputs;
    return NULL;
}

static wf_error *define_outputs(wf_arena *arena, const char *const *given, wf_op *op) {
    size_t count = name_count(given);
    if (count == 0)
        return NULL;
    const char **names = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &names, count + 1));
    for (size_t i = 0; i < count; i++) {
        WF_TRY(wf_registry_copy_name(arena, given[i], "an output", &names[i]));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(names[earlier], names[i]) == 0)
                return wf_fail(WF_INVALID_ARGUMENT, "two outputs are called \"%s\"", names[i]);
    }
    op->outputs = names;
    return NULL;
}

static bool is_taken(const wf_field *fields, size_t count, const char *name) {
    static const char *const of_every_node[] = {
        "name", "op", "inputs", "device", "inference_device", "comment"};
    for (size_t i = 0; i < WF_COUNT(of_every_node); i++)
        if (strcmp(of_every_node[i], name) == 0)
            return true;
    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, name) == 0)
            return true;
    return false;
}

static wf_error *define_attribute(wf_arena *arena, const weft_attribute_definition *given,
                                  wf_field *field) {
    WF_TRY(wf_registry_copy_name(arena, given->name, "an attribute", &field->name));
    if ((unsigned)given->kind >= WF_COUNT(attribute_kinds))
        return wf_fail(WF_INVALID_ARGUMENT, "attribute \"%s\" cannot have kind %d", field->name,
                       (int)given->kind);
    field->kind = attribute_kinds[given->kind].field_kind;
    field->offset = attribute_kinds[given->kind].offset;
    field->required = !given->fallback;
    WF_TRY(wf_arena_format(arena, &field->doc, "%s", given->doc ? given->doc : ""));
    if (field->required)
        return NULL;
    WF_TRY(wf_arena_format(arena, &field->fallback, "%s", given->fallback));
    // A bad default is the fault of the op, and not of the first graph that relies on it.
    wf_argument trial = {0};
    return wf_error_recode(wf_fields_read(&(wf_field_reader){.arena = arena},
                                          (const wf_field[]){*field, {0}}, NULL, &trial),
                           WF_INVALID_ARGUMENT);
}

static wf_error *define_attributes(wf_arena *arena, const weft_attribute_definition *given,
                                   wf_op *op) {
    size_t count = 0;
    while (given && given[count].name)
        count++;
    wf_field *fields = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &fields, count + 1));
    for (size_t i = 0; i < count; i++) {
        WF_TRY(define_attribute(arena, &given[i], &fields[i]));
        if (is_taken(fields, i, fields[i].name))
            return wf_fail(WF_INVALID_ARGUMENT, "the attribute name \"%s\" is taken",
                           fields[i].name);
        fields[i].offset += fields[i].kind == WF_FIELD_JSON
                                ? count * sizeof(wf_argument) + i * sizeof(const wf_json *)
                                : i * sizeof(wf_argument);
    }
    op->attrs = fields;
    op->attrs_size = count * (sizeof(wf_argument) + sizeof(const wf_json *));
    return NULL;
}

static wf_error *define(wf_arena *arena, const weft_op_definition *given, wf_op *op) {
    if (!given->run)
        return wf_fail(WF_INVALID_ARGUMENT, "`run` is NULL");
    WF_TRY(wf_arena_format(arena, &op->doc, "%s", given->doc ? given->doc : ""));
    WF_TRY(define_inputs(arena, given, op));
    WF_TRY(define_outputs(arena, given->outputs, op));
    return define_attributes(arena, given->attributes, op);
}

wf_error *wf_custom_op_create(wf_arena *arena, const weft_op_definition *definition,
                              const wf_op **op) {
    wf_custom_op *custom = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &custom, 1));
    custom->op = (wf_op){.family = "Custom",
                         .flags = definition->pure ? 0 : WF_OP_VARIES,
                         .infer = infer_custom,
                         .gradient = definition->gradient ? differentiate_custom : NULL,
                         .run = run_custom};
    custom->definition = (weft_op_definition){.infer = definition->infer,
                                              .run = definition->run,
                                              .gradient = definition->gradient,
                                              .user = definition->user,
                                              .free_user = definition->free_user};
    WF_TRY(wf_registry_copy_name(arena, definition->name, "an op", &custom->op.name));
    WF_TRY(wf_error_wrap(define(arena, definition, &custom->op), "op \"%s\"", custom->op.name));
    *op = &custom->op;
    return NULL;
}
