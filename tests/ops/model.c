#include "tests/ops/model.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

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
    weft_session_options options = {
        .size = sizeof options, .threads = WF_MAX(machine.threads, 1), .kernels = machine.kernels};
    test_model model = {0};
    CHECK_OK(weft_session_create(graph, &options, &model.session));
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

weft_call *test_model_prepare(const test_model *model, const char *const *feeds,
                              const char *const *fetches) {
    weft_call *call = NULL;
    CHECK_OK(weft_call_prepare(model->context, feeds, name_count(feeds), fetches,
                               name_count(fetches), &call));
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
    test_model model = test_model_open(nodes, (test_machine){0});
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
    if (!error)
        error = weft_call_run(call, values, NULL);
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

double test_uniform(uint64_t *state) {
    *state += UINT64_C(0x9E3779B97F4A7C15);
    uint64_t bits = (*state ^ *state >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    bits = (bits ^ bits >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return (double)(bits >> 11) * 0x1p-53;
}
