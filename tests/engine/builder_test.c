// Graphs from code, and what a graph says of itself.
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/engine/engine.h"

static weft_builder *start(const weft_graph *base) {
    weft_builder *b = NULL;
    CHECK_OK(weft_builder_create(base, &b));
    return b;
}

// Frees the builder.
static weft_graph *finish(weft_builder *b) {
    weft_graph *graph = NULL;
    CHECK_OK(weft_builder_finish(b, NULL, &graph));
    weft_builder_free(b);
    return graph;
}

// Likewise.
static void check_refused(weft_builder *b, const char *message) {
    weft_graph *graph = NULL;
    weft_error *error = weft_builder_finish(b, NULL, &graph);
    weft_builder_free(b);
    CHECK(!graph && weft_error_code(error) == WEFT_BAD_GRAPH);
    CHECK_FAILS(error, message);
}

static weft_graph *parse(const char *quoted) {
    char *text = engine_json(quoted);
    weft_graph *graph = NULL;
    CHECK_OK(weft_graph_parse(text, NULL, &graph));
    free(text);
    return graph;
}

// Frees both.
static void check_same_file(weft_graph *a, weft_graph *b) {
    char *got = NULL, *want = NULL;
    CHECK_OK(weft_graph_to_json(a, &got));
    CHECK_OK(weft_graph_to_json(b, &want));
    CHECK_TEXT(got, want);
    weft_text_free(got);
    weft_text_free(want);
    weft_graph_free(a);
    weft_graph_free(b);
}

// Frees the graph.
static test_model open_model(weft_graph *graph) {
    test_model model = {0};
    CHECK_OK(weft_session_create(graph, NULL, &model.session));
    CHECK_OK(weft_context_create(model.session, NULL, &model.context));
    weft_graph_free(graph);
    return model;
}

// Has one node, x.
static weft_builder *start_with_x(void) {
    weft_builder *b = start(NULL);
    weft_builder_set_int(b, weft_builder_add(b, "x", "constant", NULL), "value", 1);
    return b;
}

TEST(a_built_graph_is_the_file_that_one_would_write) {
    weft_builder *b = start(NULL);
    const char *sum = weft_builder_add(b, "sum", "add", "h", NULL);
    weft_builder_add_input(b, sum, "w");
    const char *log = weft_builder_add(b, "log", "read", NULL);
    weft_builder_set_string(b, log, "columns.0.name", "x");
    weft_builder_set_string(b, log, "columns.0.type", "float32");
    weft_builder_set_strings(b, log, "columns.0.from", NAMES("a", "c"), 2);
    weft_builder_set_string(b, log, "columns.0.from.1", "b");
    weft_builder_set_json(b, log, "columns.1", "{\"name\": \"t\", \"type\": \"token\"}");
    const char *h = weft_builder_add(b, "h", "dense", "log:x", NULL);
    weft_builder_set_int(b, h, "units", 7);
    weft_builder_set_bool(b, h, "bias", false);
    weft_builder_set_int(b, h, "units", 2);
    weft_builder_set_string(b, h, "activation", "relu");
    weft_builder_set_json(b, h, "activation", "null");
    weft_builder_set_json(b, h, "init.type", "null");
    const char *w = weft_builder_add(b, "w", "variable", NULL);
    weft_builder_set_ints(b, w, "shape", (const int64_t[]){2}, 1);
    weft_builder_set_string(b, w, "init.type", "normal");
    weft_builder_set_float(b, w, "init.stddev", 0.1F);
    weft_builder_collect(b, "predict", sum);
    weft_builder_collect(b, "predict", "log:t");
    check_same_file(
        finish(b),
        parse("{'weft': 1, 'nodes': [{'name': 'sum', 'op': 'add', 'inputs': ['h', 'w']},"
              " {'name': 'log', 'op': 'read', 'columns': [{'name': 'x', 'type': 'float32',"
              "   'from': ['a', 'b']}, {'name': 't', 'type': 'token'}]},"
              " {'name': 'h', 'op': 'dense', 'inputs': ['log:x'], 'units': 2, 'bias': false},"
              " {'name': 'w', 'op': 'variable', 'shape': [2],"
              "  'init': {'type': 'normal', 'stddev': 0.1}}],"
              " 'collections': {'predict': ['sum', 'log:t']}}"));
}

// Builds a constant whose "value" is then to be set.
static weft_builder *start_constant(const char *dtype) {
    weft_builder *b = start(NULL);
    weft_builder_set_string(b, weft_builder_add(b, "c", "constant", NULL), "dtype", dtype);
    return b;
}

// Frees the builder. The value lasts as long as the model.
static const void *run_constant(weft_builder *b, test_model *model) {
    *model = open_model(finish(b));
    weft_call *call = test_model_prepare(model, NULL, NAMES("c"));
    CHECK_OK(weft_call_run(call, NULL, NULL));
    return weft_call_result(call, 0)->data;
}

TEST(built_numbers_read_back_exactly) {
    const float floats[] = {0.1F, 1 / 3.0F, -0.0F, FLT_MAX, FLT_MIN, 16777215};
    const int64_t ints[] = {INT64_MIN, INT64_MAX, (INT64_C(1) << 53) + 1};
    test_model model;
    weft_builder *b = start_constant("float32");
    weft_builder_set_floats(b, "c", "value", floats, WF_COUNT(floats));
    CHECK(memcmp(run_constant(b, &model), (const void *)floats, sizeof floats) == 0);
    test_model_close(&model);

    b = start_constant("int64");
    weft_builder_set_ints(b, "c", "value", ints, WF_COUNT(ints));
    CHECK(memcmp(run_constant(b, &model), ints, sizeof ints) == 0);
    test_model_close(&model);
}

TEST(built_strings_stay_text) {
    const char *const texts[] = {"null", "\"], \"op\": \"", "a\\n\n\x01", "$width", "é", ""};
    test_model model;
    weft_builder *b = start_constant("string");
    weft_builder_set_strings(b, "c", "value", texts, WF_COUNT(texts));
    weft_builder_set_string(b, "c", "value.0", "null");
    const weft_string *got = run_constant(b, &model);
    for (size_t i = 0; i < WF_COUNT(texts); i++)
        CHECK(got[i].size == strlen(texts[i]) && memcmp(got[i].bytes, texts[i], got[i].size) == 0);
    test_model_close(&model);
}

TEST(a_builder_reports_its_first_error) {
    weft_builder *b = start_with_x();
    weft_builder_set_float(b, "x", "value", NAN);
    CHECK_TEXT(weft_builder_add(b, "x", "relu", NULL), "");
    weft_builder_set_int(b, "absent", "value", 1);
    weft_graph *graph = NULL;
    CHECK_FAILS(weft_builder_finish(b, NULL, &graph), "not finite");
    check_refused(b, "node \"x\": \"value\": a number is not finite");
}

// Makes a call on `b`, which has the node x.
#define CHECK_REFUSED(call, message)                                                               \
    (b = start_with_x(), (void)weft_builder_##call, check_refused(b, message))

TEST(a_builder_names_the_place_of_a_mistake) {
    weft_builder *b = NULL;
    CHECK_REFUSED(add(b, "x", "relu", NULL), "node \"x\": there is already a node of that name");
    CHECK_REFUSED(add(b, NULL, "relu", NULL), "a node's name is NULL");
    CHECK_REFUSED(add(b, "y", NULL, NULL), "node \"y\": the op is NULL");
    CHECK_REFUSED(add(b, "a b", "relu", "x", NULL), "\"a b\" cannot be a node's name");
    CHECK_REFUSED(add(b, "y", "rellu", "x", NULL), "node \"y\": unknown op \"rellu\"; did you");
    CHECK_REFUSED(add(b, "y", "relu", "z", NULL), "node \"y\" (relu): input 1");
    CHECK_REFUSED(add_input(b, "x", NULL), "node \"x\": \"inputs\": a string is NULL");
    CHECK_REFUSED(set_int(b, "z", "value", 1), "node \"z\": the builder has no such node");
    CHECK_REFUSED(set_int(b, "x", "valeu", 1), "node \"x\" (constant): unknown attribute");
    CHECK_REFUSED(set_int(b, "x", NULL, 1), "node \"x\": an attribute's name is NULL");
    CHECK_REFUSED(set_string(b, "x", "name", "y"), "cannot be renamed");
    CHECK_REFUSED(set_string(b, "x", "value", "\xFF"), "\"value\": a string is not UTF-8");
    CHECK_REFUSED(set_ints(b, "x", "value", NULL, 1), "the list is NULL");
    CHECK_REFUSED(set_strings(b, "x", "value", NAMES("a"), 2), "item 1: a string is NULL");
    CHECK_REFUSED(set_json(b, "x", "value", "1, \"dtype\": \"id\""), "node \"x\": \"value\": ");
    CHECK_REFUSED(set_json(b, "x", "value", ""), "node \"x\": \"value\": ");
    CHECK_REFUSED(set_int(b, "x", "value.a", 1), "1 has no member \"a\"");
    CHECK_REFUSED(set_int(b, "x", "comment.1", 1), "expected a position from 0 to 0, got \"1\"");
    CHECK_REFUSED(set_int(b, "x", "comment.", 1), "a step of the path is empty");
    CHECK_REFUSED(set_int(b, "x", "a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a", 1), "more than 16 steps");
    CHECK_REFUSED(collect(b, "train", "z"), "collection \"train\"");
    CHECK_REFUSED(collect(b, "comment", "x"), "kept for comments");
    CHECK_REFUSED(remove_collection(b, NULL), "a collection's name is NULL");

    weft_graph *graph = NULL;
    CHECK_TEXT(weft_builder_add(NULL, "x", "constant", NULL), "");
    weft_builder_set_int(NULL, "x", "value", 1);
    CHECK_FAILS(weft_builder_finish(NULL, NULL, &graph), "builder is NULL");
}

TEST(a_builder_can_be_mended_and_finished_again) {
    weft_builder *b = start_with_x();
    const char *y = weft_builder_add(b, "y", "add", "x", "z", NULL);
    weft_graph *graph = NULL;
    CHECK_FAILS(weft_builder_finish(b, NULL, &graph), "node \"y\"");
    weft_builder_set_string(b, y, "inputs.1", "x");
    weft_graph_options options = {sizeof options, NAMES("x.value=4"), .setting_count = 1};
    CHECK_OK(weft_builder_finish(b, &options, &graph));
    test_model with_setting = open_model(graph), plain = open_model(finish(b));
    CHECK_FETCH(&with_setting, "y", "8.0");
    CHECK_FETCH(&plain, "y", "2.0");
    test_model_close(&with_setting);
    test_model_close(&plain);
}

#define TWICE                                                                                      \
    "'comment': 'kept', 'blocks': {'twice': {'inputs': ['a'], 'outputs': ['b'],"                   \
    " 'nodes': [{'name': 'b', 'op': 'add', 'inputs': ['a', 'a']}]}},"

TEST(extending_a_graph_keeps_it_whole_and_unchanged) {
    const char *text = "{'weft': 1, " TWICE " 'nodes': [{'name': 'x', 'op': 'constant',"
                       " 'value': 1}], 'collections': {'predict': ['x'], 'metrics': ['x']}}";
    weft_graph *base = parse(text);
    weft_builder *b = start(base);
    weft_builder_set_int(b, "x", "value", 3);
    const char *y = weft_builder_add(b, "y", "twice", "x", NULL);
    weft_builder_collect(b, "predict", y);
    weft_builder_remove_collection(b, "metrics");
    check_same_file(base, parse(text));
    check_same_file(finish(b),
                    parse("{'weft': 1, " TWICE " 'nodes': [{'name': 'x', 'op': 'constant',"
                          " 'value': 3}, {'name': 'y', 'op': 'twice', 'inputs': ['x']}],"
                          " 'collections': {'predict': ['x', 'y']}}"));
}

TEST(an_extended_graph_keeps_its_folder) {
    CHECK(mkdir("away", 0777) == 0);
    test_write_file("away/rows.csv", "x\n2\n");
    char *text = engine_json("{'weft': 1, 'nodes': [{'name': 'log', 'op': 'read', 'files':"
                             " 'rows.csv', 'columns': [{'name': 'x', 'type': 'float32'}]}]}");
    test_write_file("away/graph.json", text);
    free(text);
    weft_graph *base = NULL;
    CHECK_OK(weft_graph_load("away/graph.json", NULL, &base));
    weft_builder *b = start(base);
    weft_graph_free(base);
    weft_builder_add(b, "y", "relu", "log:x", NULL);
    test_model model = open_model(finish(b));
    CHECK_FETCH(&model, "y", "[[2.0]]");
    test_model_close(&model);
}

TEST(an_extended_graph_keeps_its_registry) {
    weft_graph *base = NULL;
    CHECK_OK(test_model_parse(Y("constant", "", ", 'value': [5]"), &base));
    weft_builder *b = start(base);
    weft_graph_free(base);
    const char *echo = weft_builder_add(b, "echo", "callback", "y", NULL);
    weft_builder_set_string(b, echo, "function", "echo");
    weft_builder_set_json(b, echo, "outputs", "[{\"name\": \"same\", \"shape\": [1]}]");
    test_model model = open_model(finish(b));
    CHECK_FETCH(&model, "echo", "[5.0]");
    test_model_close(&model);
}

static const char layered[] =
    NODE("log", "read", "",
         ", 'columns': [{'name': 'x', 'type': 'float32'}, {'name': 'ad', 'type': 'token'}]")
        NODE("t", "embedding_table", "", ", 'dim': 3") NODE("e", "embedding", "'t', 'log:ad'", "")
            NODE("h", "dense", "'e'", ", 'units': 2, 'bias': false")
                NODE("loss", "reduce_sum", "'h'", "") Y("adam", "'loss'", ", 'learning_rate': 1");

static void check_input(const weft_graph *graph, const char *name, size_t input,
                        const char *want_node, const char *want_output) {
    size_t node = 0, from = 0, output = 0;
    while (strcmp(weft_graph_node_name(graph, node), name) != 0)
        node++;
    CHECK(weft_graph_node_input_count(graph, node) == 2);
    CHECK(!weft_graph_node_input(graph, node, 2, &from, &output));
    CHECK(weft_graph_node_input(graph, node, input, &from, &output));
    CHECK_TEXT(weft_graph_node_name(graph, from), want_node);
    CHECK_TEXT(weft_graph_node_output_name(graph, from, output), want_output);
}

TEST(a_graph_lists_each_nodes_inputs) {
    weft_graph *graph = NULL;
    CHECK_OK(test_model_parse(layered, &graph));
    check_input(graph, "e", 0, "t", "");
    check_input(graph, "e", 1, "log", "ad");
    check_input(graph, "h", 1, "h/kernel", "");
    CHECK(!weft_graph_node_input(graph, weft_graph_node_count(graph), 0, NULL, NULL));
    weft_graph_free(graph);
}

TEST(a_graph_lists_its_states_without_a_session) {
    weft_graph *graph = NULL;
    const weft_state_info *const *states = NULL;
    CHECK_OK(test_model_parse(layered, &graph));
    CHECK_OK(weft_graph_list_states(graph, &states));
    weft_graph_free(graph);
    CHECK(states[0] && states[1] && !states[2]);
    const weft_type *table = &states[0]->type, *kernel = &states[1]->type;
    CHECK_TEXT(states[0]->op, "embedding_table");
    CHECK(table->kind == WEFT_TABLE && table->shape[0] == -1 && table->shape[1] == 3);
    CHECK_TEXT(states[1]->name, "h/kernel");
    CHECK(kernel->kind == WEFT_DENSE && kernel->shape[0] == 3 && kernel->shape[1] == 2);
    weft_states_free(states);
}
