#include "tests/ops/model.h"

#include <math.h>
#include <string.h>

#include "api/call.h"
#include "base/memory.h"
#include "base/text.h"
#include "tests/cuda/use.h"
#include "tests/kernels/arrays.h"

// For wf_free.
static char *as_json(const char *before, const char *text, const char *after) {
    wf_text joined = {0};
    char *json = NULL;
    wf_text_format(&joined, "%s%s%s", before, text, after);
    CHECK_OK(wf_text_finish(&joined, &json));
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    return json;
}

static weft_error *echo(weft_invocation *call) {
    return weft_invocation_set_output(call, 0, weft_invocation_input(call, 0));
}

weft_error *test_model_parse(const char *nodes, weft_graph **graph) {
    weft_function_definition function = {.size = sizeof function, .name = "echo", .run = echo};
    weft_registry *registry = NULL;
    CHECK_OK(weft_registry_create(&registry));
    CHECK_OK(weft_registry_add_function(registry, &function));
    weft_error *error = test_model_parse_with(registry, nodes, graph);
    weft_registry_free(registry);
    return error;
}

weft_error *test_model_parse_with(weft_registry *registry, const char *nodes, weft_graph **graph) {
    weft_graph_options options = {.size = sizeof options, .registry = registry};
    char *json = as_json("{'weft': 1, 'nodes': [", nodes, "]}");
    weft_error *error = weft_graph_parse(json, &options, graph);
    wf_free(json);
    return error;
}

test_model test_model_open(const char *nodes, test_machine machine) {
    weft_graph *graph = NULL;
    CHECK_OK(machine.registry ? test_model_parse_with(machine.registry, nodes, &graph)
                              : test_model_parse(nodes, &graph));
    bool emulated = machine.kernels && strcmp(machine.kernels, wf_cpu_kernels_emulated.name) == 0;
    weft_session_options options = {.size = sizeof options,
                                    .threads = WF_MAX(machine.threads, 1),
                                    .kernels = emulated ? NULL : machine.kernels,
                                    .device = machine.on_gpu ? "cuda" : NULL};
    if (machine.on_gpu)
        test_use_cuda();
    test_model model = {.on_gpu = machine.on_gpu};
    CHECK_OK(weft_session_create(graph, &options, &model.session));
    if (emulated)
        model.session->env.cpu = &wf_cpu_kernels_emulated;
    weft_graph_free(graph);
    CHECK_OK(weft_context_create(model.session, NULL, &model.context));
    return model;
}

void test_model_close(test_model *model) {
    weft_context_free(model->context);
    weft_session_free(model->session);
    *model = (test_model){0};
}

static size_t name_count(const char *const *names) {
    size_t count = 0;
    while (names && names[count])
        count++;
    return count;
}

static bool is_dense_numbers(const wf_type *type) {
    return type->kind == WF_DENSE && type->dtype != WF_STRING && type->dtype != WF_POINTER;
}

// Views go where their data is, and what takes no input only hands a value over.
static bool is_dense_work(const wf_node *node) {
    bool is_dense = node->input_count > 0 && !(node->op->flags & WF_OP_ALWAYS_VIEWS);
    for (size_t i = 0; i < node->input_count; i++)
        is_dense &= is_dense_numbers(wf_input_type(node, i));
    for (size_t i = 0; i < node->output_count; i++)
        is_dense &= is_dense_numbers(&node->outputs[i].type);
    return is_dense;
}

// What only a metric reads may be kept beside it, to save copies.
static bool serves_a_metric(const wf_plan *plan, size_t step) {
    const wf_step_list *readers = &plan->steps[step].readers;
    return plan->steps[step].node->op->metric ||
           (readers->count == 1 && plan->steps[readers->items[0]].node->op->metric);
}

static bool has_no_kernel(const wf_op *op) {
    static const char *const names[] = {"bucketize", "by_field", "callback",
                                        "chosen_entries_gradient", "unique"};
    bool is_listed = false;
    for (size_t i = 0; i < WF_COUNT(names); i++)
        is_listed |= strcmp(op->name, names[i]) == 0;
    return is_listed;
}

static void check_placement(const test_model *model, const weft_call *call) {
    const wf_plan *plan = call->bound->call.plan;
    for (size_t i = 0; model->on_gpu && i < plan->program.node_count; i++) {
        const wf_node *node = plan->steps[i].node;
        if (wf_node_gpu(node) == WF_HOST && plan->steps[i].stage != WF_STAGE_FOLDED &&
            is_dense_work(node) && !serves_a_metric(plan, i) && !has_no_kernel(node->op))
            FAIL("the %s of \"%s\" stayed on the host", node->op->name, node->origin->name);
    }
}

weft_call *test_model_prepare(const test_model *model, const char *const *feeds,
                              const char *const *fetches) {
    weft_call *call = NULL;
    CHECK_OK(weft_call_prepare(model->context, feeds, name_count(feeds), fetches,
                               name_count(fetches), &call));
    check_placement(model, call);
    return call;
}

static weft_value *read_feed(const test_model *model, const char *name, const char *text) {
    weft_type type;
    weft_value *value = NULL;
    char *json = as_json("", text, "");
    CHECK_OK(weft_graph_type(weft_session_graph(model->session), name, &type));
    CHECK_OK(weft_value_from_json(json, &type, &value));
    wf_free(json);
    return value;
}

weft_error *test_model_run_json(const char *nodes, const char *const *feeds, const char *fetch,
                                char **result) {
    return test_machine_run_json((test_machine){0}, nodes, feeds, fetch, result);
}

weft_error *test_machine_run_json(test_machine machine, const char *nodes, const char *const *feeds,
                                  const char *fetch, char **result) {
    test_model model = test_model_open(nodes, machine);
    size_t count = name_count(feeds) / 2;
    const char *names[TEST_MOST_NAMES] = {0};
    weft_value *owned[TEST_MOST_NAMES];
    weft_value values[TEST_MOST_NAMES];
    for (size_t i = 0; i < count; i++) {
        names[i] = feeds[2 * i];
        owned[i] = read_feed(&model, names[i], feeds[2 * i + 1]);
        values[i] = *owned[i];
    }
    weft_call *call = NULL;
    *result = NULL;
    weft_error *error = weft_call_prepare(model.context, names, count, &fetch, 1, &call);
    if (!error) {
        check_placement(&model, call);
        error = weft_call_run(call, values, NULL);
    }
    if (!error)
        error = weft_value_to_json(weft_call_result(call, 0), result);
    for (size_t i = 0; i < count; i++)
        weft_value_free(owned[i]);
    test_model_close(&model);
    return error;
}

size_t test_element_count(const weft_type *type) {
    size_t count = 1;
    for (int axis = 0; axis < type->rank; axis++)
        count *= (size_t)type->shape[axis];
    return count;
}

bool test_same_bits(const weft_value *a, const weft_value *b) {
    size_t count = test_element_count(&a->type);
    return a->type.rank == b->type.rank &&
           memcmp(a->type.shape, b->type.shape, (size_t)a->type.rank * sizeof(int64_t)) == 0 &&
           (count == 0 || memcmp(a->data, b->data, count * sizeof(float)) == 0);
}

bool test_is_close(const weft_value *got, const weft_value *want) {
    const float *found = got->data;
    const float *wanted = want->data;
    size_t count = test_element_count(&want->type);
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmaxf(largest, fabsf(wanted[i]));
    bool close = test_element_count(&got->type) == count;
    for (size_t i = 0; close && i < count; i++)
        close =
            fabsf(found[i] - wanted[i]) <= 2e-5F * largest || (isnan(found[i]) && isnan(wanted[i]));
    return close;
}

double test_uniform(uint64_t *state) {
    *state += UINT64_C(0x9E3779B97F4A7C15);
    uint64_t bits = (*state ^ *state >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    bits = (bits ^ bits >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return (double)(bits >> 11) * 0x1p-53;
}
