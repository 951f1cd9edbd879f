#include "api/invocation.h"

#include <string.h>

#include "base/value_copy.h"

typedef enum { INFER, RUN, GRADIENT } purpose;

typedef struct {
    weft_type type; // what it must fit
    bool is_set;
} output_slot;

struct weft_invocation {
    const wf_callee *callee;
    purpose purpose;
    const wf_run *run; // NULL while inferring
    weft_value *values;
    output_slot *outputs;
    size_t output_count;
    wf_error *misuse; // the first, which fails the invocation
};

wf_error *wf_argument_set_json(wf_argument *argument, const wf_json *json, wf_arena *arena) {
    wf_text text = {0};
    char *written = NULL;
    wf_json_write(&text, json);
    WF_TRY(wf_text_finish(&text, &written));
    wf_error *error = wf_arena_format(arena, &argument->text, "%s", written);
    wf_free(written);
    argument->kinds = 1U << WEFT_ATTRIBUTE_STRING;
    return error;
}

// ---- Calling

static wf_error *blame_output(const weft_invocation *call, size_t output, wf_error *error) {
    const wf_node *node = call->callee->node;
    if (!error)
        return NULL;
    if (call->purpose == GRADIENT)
        return wf_error_wrap(error, "the gradient by \"%s\"", node->inputs[output].node->name);
    const char *name = node->outputs[output].name;
    return name ? wf_error_wrap(error, "output \"%s\"", name) : wf_error_wrap(error, "the output");
}

static wf_error *make_room(weft_invocation *call, wf_storage *scratch, size_t value_count) {
    WF_TRY(wf_buffer_reserve(&scratch->data, value_count, sizeof *call->values));
    WF_TRY(wf_buffer_reserve(&scratch->extra, call->output_count, sizeof *call->outputs));
    call->values = scratch->data.data;
    call->outputs = scratch->extra.data;
    memset(call->outputs, 0, call->output_count * sizeof *call->outputs);
    return NULL;
}

static wf_error *invoke(weft_invocation *call) {
    wf_error *error = call->callee->function(call);
    if (call->misuse) {
        wf_error_free(error);
        return call->misuse;
    }
    WF_TRY(error);
    for (size_t i = 0; i < call->output_count; i++)
        if (!call->outputs[i].is_set && weft_invocation_wants_output(call, i))
            return blame_output(call, i,
                                wf_fail(WF_INVALID_ARGUMENT, "%s was not set",
                                        call->purpose == INFER ? "its type" : "it"));
    return NULL;
}

wf_error *wf_invoke_infer(const wf_callee *callee) {
    const wf_node *node = callee->node;
    weft_invocation call = {callee, INFER, .output_count = node->output_count};
    wf_storage scratch = {0};
    wf_error *error = make_room(&call, &scratch, node->input_count);
    for (size_t i = 0; i < node->input_count && !error; i++)
        call.values[i] = (weft_value){.type = wf_to_public_type(wf_input_type(node, i))};
    if (!error)
        error = invoke(&call);
    wf_storage_free(&scratch);
    return error;
}

static wf_error *show_values(weft_invocation *call, size_t count) {
    WF_TRY(make_room(call, call->run->scratch, count));
    for (size_t i = 0; i < count; i++)
        call->values[i] = wf_to_public_value(call->run->inputs[i]);
    return NULL;
}

wf_error *wf_invoke_run(const wf_callee *callee, const wf_run *run) {
    const wf_node *node = callee->node;
    weft_invocation call = {callee, RUN, run, .output_count = node->output_count};
    WF_TRY(show_values(&call, node->input_count));
    for (size_t i = 0; i < call.output_count; i++)
        call.outputs[i].type = wf_to_public_type(&node->outputs[i].type);
    return invoke(&call);
}

wf_error *wf_invoke_gradient(const wf_callee *callee, const wf_run *run) {
    const wf_node *node = callee->node;
    weft_invocation call = {callee, GRADIENT, run, .output_count = node->input_count};
    WF_TRY(show_values(&call, node->input_count + node->output_count + 1));
    for (size_t i = 0; i < call.output_count; i++)
        call.outputs[i].type = call.values[i].type;
    return invoke(&call);
}

// Keeps a copy of the error, so that a function which ignores it fails all the same.
static wf_error *remember(weft_invocation *call, wf_error *error) {
    if (error && !call->misuse)
        call->misuse = wf_error_copy(error);
    return error;
}

// ---- Inputs

void *weft_invocation_user(const weft_invocation *invocation) {
    return invocation ? invocation->callee->user : NULL;
}

void *weft_invocation_state(const weft_invocation *invocation) {
    return invocation ? invocation->callee->state : NULL;
}

const char *weft_invocation_node_name(const weft_invocation *invocation) {
    return invocation ? invocation->callee->node->name : NULL;
}

size_t weft_invocation_input_count(const weft_invocation *invocation) {
    return invocation ? invocation->callee->node->input_count : 0;
}

const weft_value *weft_invocation_input(const weft_invocation *invocation, size_t input) {
    return input < weft_invocation_input_count(invocation) ? &invocation->values[input] : NULL;
}

const weft_value *weft_invocation_result(const weft_invocation *invocation, size_t output) {
    if (!invocation || invocation->purpose != GRADIENT)
        return NULL;
    const wf_node *node = invocation->callee->node;
    return output < node->output_count ? &invocation->values[node->input_count + output] : NULL;
}

const weft_value *weft_invocation_upstream(const weft_invocation *invocation) {
    const weft_value *results = weft_invocation_result(invocation, 0);
    return results ? results + invocation->callee->node->output_count : NULL;
}

// ---- Attributes

static const wf_argument *find_argument(const weft_invocation *call, const char *name) {
    for (size_t i = 0; call && name && i < call->callee->argument_count; i++)
        if (strcmp(call->callee->arguments[i].name, name) == 0)
            return &call->callee->arguments[i];
    return NULL;
}

static const wf_argument *require_argument(weft_invocation *call, const char *name,
                                           weft_attribute_kind kind, wf_field_kind described) {
    static const wf_argument none = {.text = ""};
    const wf_argument *found = find_argument(call, name);
    if (found && (found->kinds & 1U << kind))
        return found;
    if (call && !call->misuse)
        call->misuse = wf_fail(WF_BAD_GRAPH, "its code asks for %s as %s, but it is %s",
                               wf_quote(name ? name : "").text, wf_field_kind_text(described),
                               found ? "of another kind" : "not given");
    return &none;
}

bool weft_invocation_has(const weft_invocation *invocation, const char *name) {
    return find_argument(invocation, name) != NULL;
}

bool weft_invocation_bool(weft_invocation *invocation, const char *name) {
    return require_argument(invocation, name, WEFT_ATTRIBUTE_BOOL, WF_FIELD_BOOL)->flag;
}

int64_t weft_invocation_int(weft_invocation *invocation, const char *name) {
    return require_argument(invocation, name, WEFT_ATTRIBUTE_INT, WF_FIELD_INT)->integer;
}

float weft_invocation_float(weft_invocation *invocation, const char *name) {
    return require_argument(invocation, name, WEFT_ATTRIBUTE_FLOAT, WF_FIELD_FLOAT)->number;
}

const char *weft_invocation_string(weft_invocation *invocation, const char *name) {
    return require_argument(invocation, name, WEFT_ATTRIBUTE_STRING, WF_FIELD_STRING)->text;
}

// ---- Outputs

size_t weft_invocation_output_count(const weft_invocation *invocation) {
    return invocation ? invocation->output_count : 0;
}

const weft_type *weft_invocation_output_type(const weft_invocation *invocation, size_t output) {
    bool known = output < weft_invocation_output_count(invocation) && invocation->run;
    return known ? &invocation->outputs[output].type : NULL;
}

bool weft_invocation_wants_output(const weft_invocation *invocation, size_t output) {
    if (output >= weft_invocation_output_count(invocation))
        return false;
    return !invocation->run || !invocation->run->wanted || invocation->run->wanted[output];
}

// Gives an output what the user passed: a type while inferring, and otherwise a value.
typedef wf_error *output_setter(const weft_invocation *call, size_t output, const void *given);

static wf_error *set_with(output_setter *setter, weft_invocation *call, size_t output,
                          const void *given) {
    if (output >= call->output_count)
        return remember(call, wf_fail(WF_INVALID_ARGUMENT, "its code sets output %zu, of only %zu",
                                      output, call->output_count));
    wf_error *error = setter(call, output, given);
    call->outputs[output].is_set = !error;
    return remember(call, blame_output(call, output, error));
}

static wf_error *set_type(const weft_invocation *call, size_t output, const void *given) {
    if (call->purpose != INFER)
        return wf_fail(WF_INVALID_ARGUMENT, "only `infer` may set its type");
    wf_type *type = &call->callee->node->outputs[output].type;
    WF_TRY(wf_from_public_type(given, type));
    return wf_type_check_declared(type);
}

static wf_error *check_fit(const weft_invocation *call, size_t output, const wf_type *given) {
    if (call->purpose == INFER)
        return wf_fail(WF_INVALID_ARGUMENT, "`infer` may set only its type");
    wf_type wanted;
    WF_TRY(wf_from_public_type(&call->outputs[output].type, &wanted));
    if (given->kind != wanted.kind || given->dtype != wanted.dtype ||
        !wf_shape_compatible(&given->shape, &wanted.shape))
        return wf_fail(WF_INVALID_ARGUMENT, "it must be %s, not %s", wf_type_text(&wanted).text,
                       wf_type_text(given).text);
    return NULL;
}

static wf_error *copy_value(const weft_invocation *call, size_t output, const void *given) {
    wf_value value;
    WF_TRY(wf_from_public_value(given, &value));
    WF_TRY(check_fit(call, output, &value.type));
    return wf_value_copy(&value, &call->run->outputs[output], call->run->storage[output]);
}

static wf_error *allocate_value(const weft_invocation *call, size_t output, const void *given) {
    wf_type type;
    WF_TRY(wf_from_public_type(given, &type));
    WF_TRY(check_fit(call, output, &type));
    if (type.kind != WF_DENSE || type.dtype == WF_STRING || !wf_shape_is_static(&type.shape))
        return wf_fail(WF_INVALID_ARGUMENT,
                       "%s cannot be allocated: only dense numbers or ids of a known shape can",
                       wf_type_text(&type).text);
    wf_value *value = &call->run->outputs[output];
    value->type.dtype = type.dtype;
    return wf_value_alloc_dense(value, call->run->storage[output], &type.shape);
}

weft_error *weft_invocation_set_output_type(weft_invocation *invocation, size_t output,
                                            const weft_type *type) {
    WF_REQUIRE(invocation);
    WF_REQUIRE(type);
    return set_with(set_type, invocation, output, type);
}

weft_error *weft_invocation_set_output(weft_invocation *invocation, size_t output,
                                       const weft_value *value) {
    WF_REQUIRE(invocation);
    WF_REQUIRE(value);
    return set_with(copy_value, invocation, output, value);
}

weft_error *weft_invocation_allocate_output(weft_invocation *invocation, size_t output,
                                            const weft_type *type, void **data) {
    WF_REQUIRE(invocation);
    WF_REQUIRE(type);
    WF_REQUIRE(data);
    *data = NULL;
    WF_TRY(set_with(allocate_value, invocation, output, type));
    *data = invocation->run->outputs[output].data;
    return NULL;
}
