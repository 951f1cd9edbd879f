// callback: what a registered function returns. It lowers to a node that calls the function in each
// run or, with `prefetch`, to a source that calls it and a pure node that unpacks its batches.
#include <string.h>

#include "api/invocation.h"
#include "api/registry.h"
#include "base/value_copy.h"
#include "graph/builder.h"
#include "graph/feed.h"
#include "runtime/exchange.h"
#include "runtime/replicas.h"
#include "runtime/source.h"
#include "runtime/state.h"

typedef struct {
    const char *function;
    const wf_json *outputs, *arguments;
    int64_t prefetch;
    wf_argument *argument_list;
    const weft_registry *registry;
} callback_attrs;

static const callback_attrs *attrs_of(const wf_node *node) {
    return node->origin->attrs;
}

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

static wf_error *add_output(wf_node *node, const wf_json *json, wf_arena *arena) {
    declared_output declared = {.dtype = WF_FLOAT32};
    wf_output *output = &node->outputs[node->output_count];
    WF_TRY(wf_fields_read(&(wf_field_reader){.arena = arena}, output_fields, json, &declared));
    WF_TRY(wf_registry_copy_name(arena, declared.name, "an output", &output->name));
    for (size_t i = 0; i < node->output_count; i++)
        if (strcmp(node->outputs[i].name, output->name) == 0)
            return wf_fail(WF_BAD_GRAPH, "there is already an output called \"%s\"", output->name);
    output->type =
        (wf_type){declared.sparse ? WF_SPARSE : WF_DENSE, declared.dtype, declared.shape};
    return wf_type_check_declared(&output->type);
}

static wf_error *read_outputs(wf_node *node, const wf_json *list, wf_arena *arena) {
    if (!wf_json_is(list, WF_JSON_LIST) || !wf_json_first(list))
        return wf_fail(WF_BAD_GRAPH, "\"outputs\" must be a list of at least one output");
    WF_TRY(WF_ARENA_NEW(arena, &node->outputs, wf_json_count(list)));
    node->output_count = 0;
    WF_JSON_EACH (json, list) {
        WF_TRY(wf_error_wrap(add_output(node, json, arena), "output %zu", node->output_count + 1));
        node->output_count++;
    }
    return NULL;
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
    callback_attrs *attrs = node->attrs;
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
    ((callback_attrs *)node->attrs)->registry = (const weft_registry *)graph->extension;
    return NULL;
}

// ---- One node's calls in one context

typedef struct {
    const weft_function_definition *function; // NULL until the first call
    wf_callee callee;
    bool ended;
} caller;

static wf_error *caller_start(caller *self, const wf_node *node) {
    const callback_attrs *attrs = attrs_of(node);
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

static wf_error *caller_call(caller *self, const wf_run *run) {
    if (self->ended)
        return wf_fail(WF_END_OF_DATA, "the data has ended");
    if (!self->function)
        WF_TRY(caller_start(self, run->node));
    wf_error *error = wf_invoke_run(&self->callee, run);
    self->ended = error && wf_error_code(error) == WF_END_OF_DATA;
    return error;
}

static void destroy_caller(void *state) {
    caller *self = state;
    if (self->callee.state && self->function->free_state)
        self->function->free_state(self->callee.state);
    wf_free(self->callee.state);
}

// ---- Calling in each run

static wf_error *infer_as_declared(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs = node->origin->outputs;
    node->output_count = node->origin->output_count;
    return NULL;
}

static wf_error *run_call(wf_run *run) {
    wf_run whole = *run;
    whole.wanted = NULL;
    return caller_call(run->local, &whole);
}

static const wf_op call_op = {
    .name = "callback",
    .inputs = WF_INPUTS({"inputs", WF_TAKES_ANYTHING, WF_ANY_NUMBER}),
    .flags = WF_OP_VARIES | WF_OP_MAY_END,
    .infer = infer_as_declared,
    .run = run_call,
};

// ---- Calling ahead

// The outputs of one call. Each of the stream's batches keeps one, and the cursor owns them all.
typedef struct parcel {
    struct parcel *next;
    wf_value *values;
    wf_storage **storage;
} parcel;

typedef struct {
    const wf_node *node;
    caller caller;
    wf_storage scratch;
    wf_arena arena;
    parcel *parcels;
} cursor;

static wf_error *open_cursor(const wf_node *node, const wf_source_options *options,
                             const wf_source_position *start, void **opened) {
    (void)options, (void)start;
    cursor *self = NULL;
    WF_TRY(WF_NEW(&self, 1));
    self->node = node->origin;
    *opened = self;
    return NULL;
}

static wf_error *give_parcel(cursor *self, wf_batch *batch) {
    size_t count = self->node->output_count;
    parcel *made = NULL;
    WF_TRY(WF_ARENA_NEW(&self->arena, &made, 1));
    WF_TRY(WF_ARENA_NEW(&self->arena, &made->values, count));
    WF_TRY(WF_ARENA_NEW(&self->arena, &made->storage, count));
    for (size_t i = 0; i < count; i++)
        WF_TRY(WF_ARENA_NEW(&self->arena, &made->storage[i], 1));
    made->next = self->parcels;
    self->parcels = made;
    batch->value = (wf_value){.type.kind = WF_RECORDS, .data = made};
    return NULL;
}

static wf_error *call_ahead(void *opened, wf_batch *batch) {
    cursor *self = opened;
    if (!batch->value.data)
        WF_TRY(give_parcel(self, batch));
    const parcel *filled = batch->value.data;
    wf_error *error = caller_call(&self->caller, &(wf_run){.node = self->node,
                                                           .outputs = filled->values,
                                                           .storage = filled->storage,
                                                           .scratch = &self->scratch});
    if (self->caller.ended) {
        wf_error_free(error);
        return NULL;
    }
    WF_TRY(error);
    batch->rows = wf_value_rows(&filled->values[0]);
    batch->is_empty = batch->rows == 0;
    batch->progress = -1;
    batch->bytes = 0;
    for (size_t i = 0; i < self->node->output_count; i++)
        batch->bytes += filled->storage[i]->data.capacity + filled->storage[i]->extra.capacity;
    return NULL;
}

static void close_cursor(void *opened) {
    cursor *self = opened;
    destroy_caller(&self->caller);
    for (const parcel *each = self->parcels; each; each = each->next)
        for (size_t i = 0; i < self->node->output_count; i++)
            wf_storage_free(each->storage[i]);
    wf_storage_free(&self->scratch);
    wf_arena_free(&self->arena);
    wf_free(self);
}

static wf_value no_parcel(const wf_node *node) {
    (void)node;
    return (wf_value){.type.kind = WF_RECORDS};
}

static size_t batches_ahead(const wf_node *node) {
    return (size_t)attrs_of(node)->prefetch;
}

static wf_error *infer_source(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = (wf_type){.kind = WF_RECORDS};
    return NULL;
}

static const wf_op source_op = {
    .name = "callback_source",
    .infer = infer_source,
    .source = &(const wf_source_def){.open = open_cursor,
                                     .next = call_ahead,
                                     .close = close_cursor,
                                     .no_rows = no_parcel,
                                     .prefetch = batches_ahead},
};

static wf_error *give_no_rows(wf_run *run, size_t output) {
    const wf_output *declared = &run->node->outputs[output];
    wf_shape shape = declared->type.shape;
    if (shape.rank == 0 || shape.dims[0] != WF_RUNTIME_DIM)
        return wf_fail(WF_BAD_DATA,
                       "its data has ended before that of other ranks, which needs the shape of "
                       "output %s to start with -1",
                       wf_quote(declared->name).text);
    shape.dims[0] = 0;
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] == WF_RUNTIME_DIM ? 1 : shape.dims[axis];
    if (declared->type.kind != WF_SPARSE)
        return wf_run_alloc(run, output, &shape);
    WF_TRY(wf_value_alloc_sparse(&run->outputs[output], run->storage[output], &shape, 0, false));
    run->outputs[output].offsets[0] = 0;
    return NULL;
}

// Copies, because a run's results outlive its batch.
static wf_error *run_unpack(wf_run *run) {
    const parcel *filled = run->inputs[0]->data;
    for (size_t i = 0; i < run->node->output_count; i++)
        if (run->wanted[i])
            WF_TRY(filled ? wf_value_copy(&filled->values[i], &run->outputs[i], run->storage[i])
                          : give_no_rows(run, i));
    return NULL;
}

static const wf_op unpack_op = {
    .name = "callback_unpack",
    .inputs = WF_INPUTS({"batch", WF_TAKES_ANYTHING, WF_ONE}),
    .infer = infer_as_declared,
    .run = run_unpack,
};

// ---- Calling in each run of a group. A rank whose data has ended gives no rows until all's has.

static wf_error *run_call_or_rest(wf_run *run) {
    wf_error *error = run_call(run);
    if (!((const caller *)run->local)->ended)
        return error;
    wf_error_free(error);
    for (size_t i = 0; i < run->node->output_count; i++)
        WF_TRY(give_no_rows(run, i));
    return NULL;
}

static const wf_op call_or_rest_op = {
    .name = "callback",
    .flags = WF_OP_VARIES | WF_OP_MAY_END,
    .infer = infer_as_declared,
    .run = run_call_or_rest,
};

static wf_error *infer_flag(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_INT32, WF_SCALAR);
    return NULL;
}

static wf_error *run_has_ended(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    *(int32_t *)run->outputs[0].data = ((const caller *)run->local)->ended;
    return NULL;
}

static const wf_op has_ended_op = {
    .name = "callback_has_ended",
    .inputs = WF_INPUTS({"after", WF_TAKES_ANYTHING, WF_ONE}),
    .flags = WF_OP_VARIES | WF_OP_STOPS_GRADIENT,
    .infer = infer_flag,
    .run = run_has_ended,
};

// Its inputs are the callback's outputs, and then whether each rank has ended.
static wf_error *run_unless_ended(wf_run *run) {
    const wf_value *flags = run->inputs[run->node->output_count];
    bool all = true;
    for (size_t r = 0; r < wf_value_count(flags); r++)
        all &= wf_integer_at(flags, r) != 0;
    if (all)
        return wf_fail(WF_END_OF_DATA, "the data has ended");
    for (size_t i = 0; i < run->node->output_count; i++)
        if (run->wanted[i])
            WF_TRY(wf_value_copy(run->inputs[i], &run->outputs[i], run->storage[i]));
    return NULL;
}

static const wf_op unless_ended_op = {
    .name = "callback_unless_ended",
    .inputs = WF_INPUTS({"parts", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_as_declared,
    .run = run_unless_ended,
};

static bool gives_batches(const wf_node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (!wf_type_has_rows(&node->outputs[i].type))
            return false;
    return node->input_count == 0;
}

static wf_port emit_call_in_group(wf_builder *builder, size_t count) {
    wf_port own = wf_emit_own(builder, &call_or_rest_op, NULL, NULL, 0);
    wf_port ended = wf_emit_own(builder, &has_ended_op, NULL, &own, 1);
    wf_port *parts = wf_builder_alloc(builder, count + 1, sizeof *parts);
    for (size_t i = 0; parts && i <= count; i++)
        parts[i] = i < count
                       ? wf_node_port(own.node, i)
                       : wf_node_port(wf_emit_exchange_with_all(builder, ended), WF_EXCHANGE_ROWS);
    return wf_emit_own(builder, &unless_ended_op, NULL, parts, count + 1);
}

// ---- The op

static void lower_callback(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                           wf_port *outputs) {
    const callback_attrs *attrs = node->attrs;
    const weft_function_definition *function = NULL;
    wf_builder_fail(builder,
                    wf_registry_find_function(attrs->registry, attrs->function, &function));
    wf_port first;
    if (attrs->prefetch) {
        wf_port batch = wf_emit_own(builder, &source_op, NULL, NULL, 0);
        first = wf_emit_own(builder, &unpack_op, NULL, WF_PORTS(batch));
    } else if (wf_builder_ranks(builder) > 1 && gives_batches(node)) {
        first = emit_call_in_group(builder, node->output_count);
    } else {
        first = wf_emit_own(builder, &call_op, NULL, inputs, node->input_count);
    }
    for (size_t i = 0; i < node->output_count; i++)
        outputs[i] = wf_node_port(first.node, i);
}

static const wf_op callback_op = {
    .name = "callback",
    .family = "Inputs",
    .doc = "What a registered C function returns. It is called once a run, and may end the data.",
    .inputs = WF_INPUTS({"inputs", WF_TAKES_DENSE | WF_TAKES_SPARSE, WF_ANY_NUMBER}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(callback_attrs, function, STRING, "The name that it was registered under.",
                     .required = true),
            WF_FIELD(callback_attrs, outputs, JSON,
                     "A list of objects, each with a `name`, a `shape`, and optionally a `dtype` "
                     "(float32) and `sparse` (false).",
                     .required = true, .form = &outputs_form),
            WF_FIELD(callback_attrs, arguments, JSON, "An object, for the function to read."),
            WF_FIELD(callback_attrs, prefetch, INT,
                     "How many batches to make ahead, on a thread of its own. Only without inputs.",
                     .fallback = "0"),
            {0},
        },
    .attrs_size = sizeof(callback_attrs),
    .flags = WF_OP_BATCHES | WF_OP_MAY_END,
    .infer = infer_callback,
    .link = link_callback,
    .lower = lower_callback,
    .local = &(const wf_state_def){.size = sizeof(caller), .destroy = destroy_caller},
};

const wf_op *const wf_callback_ops[] = {&callback_op, NULL};

// A function that no rank has is missed only by a call that needs it, as in one process.
wf_error *wf_callbacks_check_ranks(const wf_graph *graph, wf_group *group) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const wf_node *node = graph->nodes[i];
        if (node->op != &callback_op)
            continue;
        const callback_attrs *attrs = node->attrs;
        const weft_function_definition *function = NULL;
        size_t other = 0;
        wf_error *missing = wf_registry_find_function(attrs->registry, attrs->function, &function);
        wf_error *error = wf_replicas_compare(group, node->name, missing != NULL, &other);
        if (error || other)
            return wf_error_first(error, wf_node_blame(node, missing));
        wf_error_free(missing);
    }
    return NULL;
}
