// callback: what a registered function returns.
#include "api/callback.h"

#include <string.h>

#include "base/map.h"
#include "runtime/state.h"

// ---- Loading

typedef struct {
    const char *name;
    wf_dtype dtype;
    wf_shape shape;
    bool sparse;
} declared_output;

static const wf_field output_fields[] = {
    WF_FIELD(declared_output, name, STRING, "", .required = true),
    WF_FIELD(declared_output, dtype, CHOICE, "", .choices = wf_dtype_names),
    WF_FIELD(declared_output, shape, SHAPE, "", .required = true),
    WF_FIELD(declared_output, sparse, BOOL, ""),
    {0},
};

static const wf_form outputs_form = {output_fields, .is_list = true};

static wf_error *add_output(wf_node *node, const wf_json *json, wf_map *by_name, wf_arena *arena) {
    declared_output declared = {.dtype = WF_FLOAT32};
    wf_output *output = &node->outputs[node->output_count];
    WF_TRY(wf_fields_read(&(wf_field_reader){.arena = arena}, output_fields, json, &declared));
    WF_TRY(wf_registry_copy_name(arena, declared.name, "an output", &output->name));
    if (wf_map_get(by_name, output->name, strlen(output->name)))
        return wf_fail(WF_BAD_GRAPH, "there is already an output called \"%s\"", output->name);
    WF_TRY(wf_map_put(by_name, output->name, strlen(output->name), output));
    output->type =
        (wf_type){declared.sparse ? WF_SPARSE : WF_DENSE, declared.dtype, declared.shape};
    return wf_type_check_declared(&output->type);
}

static wf_error *read_outputs(wf_node *node, const wf_json *list, wf_arena *arena) {
    if (!wf_json_is(list, WF_JSON_LIST) || !wf_json_first(list))
        return wf_fail(WF_BAD_GRAPH, "\"outputs\" must be a list of at least one output");
    WF_TRY(WF_ARENA_NEW(arena, &node->outputs, wf_json_count(list)));
    node->output_count = 0;
    wf_map by_name = {0};
    wf_error *error = NULL;
    for (const wf_json *json = wf_json_first(list); json && !error; json = wf_json_next(json)) {
        error = wf_error_wrap(add_output(node, json, &by_name, arena), "output %zu",
                              node->output_count + 1);
        node->output_count += !error;
    }
    wf_map_free(&by_name);
    return error;
}

static unsigned kind_unless(wf_error *error, weft_attribute_kind kind) {
    unsigned bit = error ? 0 : 1U << kind;
    wf_error_free(error);
    return bit;
}

// Nothing declares an argument's kind, so it has every kind that its JSON can be read as.
static wf_error *read_argument(const wf_json *json, wf_argument *argument, wf_arena *arena) {
    *argument = (wf_argument){.name = wf_json_key(json), .text = wf_json_string(json)};
    if (wf_json_is(json, WF_JSON_LIST) || wf_json_is(json, WF_JSON_OBJECT))
        return wf_argument_set_json(argument, json, arena);
    argument->kinds = kind_unless(wf_json_bool(json, &argument->flag), WEFT_ATTRIBUTE_BOOL) |
                      kind_unless(wf_json_int64(json, &argument->integer), WEFT_ATTRIBUTE_INT) |
                      kind_unless(wf_json_float(json, &argument->number), WEFT_ATTRIBUTE_FLOAT) |
                      (argument->text ? 1U << WEFT_ATTRIBUTE_STRING : 0);
    return NULL;
}

static wf_error *infer_callback(wf_node *node, wf_arena *arena) {
    wf_callback_attrs *attrs = node->attrs;
    if (attrs->prefetch < 0)
        return wf_fail(WF_BAD_GRAPH, "\"prefetch\" cannot be negative");
    if (attrs->prefetch && node->input_count)
        return wf_fail(WF_BAD_GRAPH, "a callback that has inputs cannot have \"prefetch\"");
    if (attrs->arguments && !wf_json_is(attrs->arguments, WF_JSON_OBJECT))
        return wf_error_wrap(wf_json_expected("an object", attrs->arguments), "\"arguments\"");
    WF_TRY(WF_ARENA_NEW(arena, &attrs->argument_list, wf_json_count(attrs->arguments)));
    wf_argument *next = attrs->argument_list;
    WF_JSON_EACH (json, attrs->arguments)
        WF_TRY(read_argument(json, next++, arena));
    return read_outputs(node, attrs->outputs, arena);
}

static wf_error *link_callback(wf_graph *graph, wf_node *node) {
    ((wf_callback_attrs *)node->attrs)->registry = (const weft_registry *)graph->extension;
    return NULL;
}

// ---- One node's calls in one context

static wf_error *caller_start(wf_caller *self, const wf_node *node) {
    const wf_callback_attrs *attrs = wf_callback_attrs_of(node);
    const weft_function_definition *function = NULL;
    WF_TRY(wf_registry_find_function(attrs->registry, attrs->function, &function));
    self->callee = (wf_callee){.function = function->run,
                               .user = function->user,
                               .node = node->origin,
                               .arguments = attrs->argument_list,
                               .argument_count = wf_json_count(attrs->arguments)};
    if (function->state_size)
        WF_TRY(wf_alloc(&self->callee.state, 1, function->state_size));
    self->function = function;
    return NULL;
}

wf_error *wf_caller_call(wf_caller *self, const wf_run *run) {
    if (self->ended)
        return wf_fail(WF_END_OF_DATA, "the data has ended");
    if (!self->function)
        WF_TRY(caller_start(self, run->node));
    wf_error *error = wf_invoke_run(&self->callee, run);
    self->ended = error && wf_error_code(error) == WF_END_OF_DATA;
    return error;
}

void wf_caller_destroy(void *state) {
    wf_caller *self = state;
    if (self->callee.state && self->function->free_state)
        self->function->free_state(self->callee.state);
    wf_free(self->callee.state);
}

// ---- Calling in each run

wf_error *wf_callback_infer_as_declared(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs = node->origin->outputs;
    node->output_count = node->origin->output_count;
    return NULL;
}

wf_error *wf_callback_run(wf_run *run) {
    wf_run whole = *run;
    whole.wanted = NULL;
    return wf_caller_call(run->local, &whole);
}

static const wf_op call_op = {
    .name = "callback",
    .inputs = WF_INPUTS({"inputs", WF_TAKES_ANYTHING, WF_ANY_NUMBER}),
    .flags = WF_OP_VARIES | WF_OP_MAY_END,
    .infer = wf_callback_infer_as_declared,
    .run = wf_callback_run,
};

// ---- The op

static void lower_callback(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                           wf_port *outputs) {
    const wf_callback_attrs *attrs = node->attrs;
    const weft_function_definition *function = NULL;
    wf_builder_fail(builder,
                    wf_registry_find_function(attrs->registry, attrs->function, &function));
    wf_port first;
    if (attrs->prefetch) {
        first = wf_emit_callback_ahead(builder);
    } else if (wf_builder_ranks(builder) > 1 && wf_callback_gives_batches(node)) {
        first = wf_emit_callback_in_group(builder, node->output_count);
    } else {
        first = wf_emit_own(builder, &call_op, NULL, inputs, node->input_count);
    }
    for (size_t i = 0; i < node->output_count; i++)
        outputs[i] = wf_node_port(first.node, i);
}

const wf_op wf_callback_op = {
    .name = "callback",
    .family = "Inputs",
    .doc = "What a registered C function returns. It is called once a run, and may end the data.",
    .inputs = WF_INPUTS({"inputs", WF_TAKES_DENSE | WF_TAKES_SPARSE, WF_ANY_NUMBER}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(wf_callback_attrs, function, STRING, "The name that it was registered under.",
                     .required = true),
            WF_FIELD(wf_callback_attrs, outputs, JSON,
                     "A list of objects, each with a `name`, a `shape`, and optionally a `dtype` "
                     "(float32) and `sparse` (false).",
                     .required = true, .form = &outputs_form),
            WF_FIELD(wf_callback_attrs, arguments, JSON, "An object, for the function to read."),
            WF_FIELD(wf_callback_attrs, prefetch, INT,
                     "How many batches to make ahead, on a thread of its own. Only without inputs.",
                     .fallback = "0"),
            {0},
        },
    .attrs_size = sizeof(wf_callback_attrs),
    .flags = WF_OP_BATCHES | WF_OP_MAY_END,
    .infer = infer_callback,
    .link = link_callback,
    .lower = lower_callback,
    .local = &(const wf_state_def){.size = sizeof(wf_caller), .destroy = wf_caller_destroy},
};

const wf_op *const wf_callback_ops[] = {&wf_callback_op, NULL};
