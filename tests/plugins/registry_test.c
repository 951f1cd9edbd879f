#include "base/memory.h"
#include "tests/engine/engine.h"

static weft_error *pass_on(weft_invocation *call) {
    return weft_invocation_set_output(call, 0, weft_invocation_input(call, 0));
}

static void count_free(void *user) {
    ++*(int *)user;
}

static weft_op_definition op_called(const char *name) {
    static const char *const inputs[] = {"x", NULL};
    return (weft_op_definition){
        .size = sizeof(weft_op_definition), .name = name, .inputs = inputs, .run = pass_on};
}

static weft_error *add_op(weft_registry *registry, weft_op_definition op) {
    return weft_registry_add_op(registry, &op);
}

static weft_registry *new_registry(void) {
    weft_registry *registry = NULL;
    CHECK_OK(weft_registry_create(&registry));
    return registry;
}

TEST(names_must_be_new_and_plain) {
    weft_registry *registry = new_registry();
    CHECK_OK(add_op(registry, op_called("mine")));
    CHECK_FAILS(add_op(registry, op_called("mine")), "already an op called \"mine\"");
    CHECK_FAILS(add_op(registry, op_called("relu")), "already a built-in op called \"relu\"");
    CHECK_FAILS(add_op(registry, op_called("a b")), "\"a b\" cannot be the name of an op");
    CHECK_FAILS(add_op(registry, op_called(NULL)), "an op needs a name");
    weft_function_definition function = {.size = sizeof function, .name = "mine"};
    CHECK_FAILS(weft_registry_add_function(registry, &function), "`run` is NULL");
    function.run = pass_on;
    CHECK_OK(weft_registry_add_function(registry, &function));
    CHECK_FAILS(weft_registry_add_function(registry, &function), "already a function");
    function.size = 0;
    CHECK_FAILS(weft_registry_add_function(registry, &function), "`size`");
    weft_registry_free(registry);
}

#define ATTRIBUTES(...) .attributes = ((const weft_attribute_definition[]){__VA_ARGS__, {0}})

TEST(bad_definitions_are_refused) {
    struct {
        weft_op_definition op;
        const char *message;
    } cases[] = {
        {{.optional_inputs = 2}, "too few inputs"},
        {{.optional_inputs = 1}, "it needs `infer`"},
        {{.outputs = NAMES("y", "y")}, "op \"mine\": two outputs are called \"y\""},
        {{ATTRIBUTES({.name = "device"})}, "\"device\" is taken"},
        {{ATTRIBUTES({.name = "a"}, {.name = "a"})}, "\"a\" is taken"},
        {{ATTRIBUTES({.name = "a", .kind = WEFT_ATTRIBUTE_JSON + 1})}, "cannot have kind 5"},
        {{ATTRIBUTES({"a", WEFT_ATTRIBUTE_INT, "", "true"})}, "the default of \"a\""},
        {{ATTRIBUTES({"a", WEFT_ATTRIBUTE_JSON, "", "[1"})}, "the default of \"a\""},
    };
    weft_registry *registry = new_registry();
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_op_definition op = op_called("mine");
        op.optional_inputs = cases[i].op.optional_inputs;
        op.outputs = cases[i].op.outputs;
        op.attributes = cases[i].op.attributes;
        CHECK_FAILS(add_op(registry, op), cases[i].message);
    }
    weft_registry_free(registry);
}

TEST(a_graph_freezes_its_registry_and_keeps_it_alive) {
    int freed = 0;
    char name[] = "mine";
    weft_op_definition op = op_called(name);
    op.user = &freed;
    op.free_user = count_free;
    weft_registry *registry = new_registry();
    const char *nodes = NODE("x", "constant", "", ", 'value': 7") Y("mine", "'x'", "");
    weft_graph *graph = NULL;
    CHECK_FAILS(test_model_parse_with(registry, nodes, &graph), "unknown op \"mine\"");
    CHECK_OK(add_op(registry, op));
    name[0] = '?';
    test_model model = test_model_open(nodes, (test_machine){.registry = registry});
    CHECK_FAILS(add_op(registry, op_called("other")), "cannot change while a graph");
    CHECK_FAILS(weft_registry_load_plugin(registry, "any.so"), "cannot change while a graph");
    weft_registry_free(registry);
    CHECK_FETCH(&model, "y", "7.0");
    CHECK(freed == 0);
    test_model_close(&model);
    CHECK(freed == 1);
}

TEST(a_registry_cannot_be_added_to_a_loaded_graph) {
    weft_graph *graph = NULL;
    weft_session *session = NULL;
    weft_session_options options = {.size = sizeof options, .registry = new_registry()};
    CHECK_OK(test_model_parse(Y("constant", "", ", 'value': 1"), &graph));
    CHECK_FAILS(weft_session_create(graph, &options, &session), "applies when a graph is loaded");
    weft_graph_free(graph);
    weft_registry_free(options.registry);
}

TEST(custom_ops_are_listed_last) {
    weft_registry *registry = new_registry();
    weft_op_definition op = op_called("mine");
    op.attributes =
        (const weft_attribute_definition[]){{"n", WEFT_ATTRIBUTE_INT, "Doc.", "2"}, {0}};
    CHECK_OK(add_op(registry, op));
    const weft_op_info *const *ops = NULL;
    CHECK_OK(weft_ops_list(registry, &ops));
    weft_registry_free(registry);
    const weft_op_info *const *last = ops;
    while (last[1])
        last++;
    CHECK(last > ops);
    CHECK_TEXT((*last)->name, "mine");
    CHECK_TEXT((*last)->inputs[0]->name, "x");
    CHECK_TEXT((*last)->attributes[0]->fallback, "2");
    weft_ops_free(ops);
}

TEST(a_file_that_is_no_library_is_refused) {
    weft_registry *registry = new_registry();
    test_write_file("text.so", "not a library");
    CHECK_FAILS(weft_registry_load_plugin(registry, "text.so"), "plugin \"text.so\": ./text.so");
    CHECK_FAILS(weft_registry_load_plugin(registry, "libm.so.6"), "plugin \"libm.so.6\": ./libm");
    weft_registry_free(registry);
}

TEST(an_error_keeps_its_code_and_message) {
    weft_error *error = weft_error_create(WEFT_BAD_DATA, "row %d", 3);
    CHECK(weft_error_code(error) == WEFT_BAD_DATA);
    CHECK_FAILS(error, "row 3");
    error = weft_error_create(WEFT_OK, "still an error");
    CHECK(weft_error_code(error) == WEFT_INVALID_ARGUMENT);
    weft_error_free(error);
}
