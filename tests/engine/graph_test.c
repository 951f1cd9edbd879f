// Loading, checking and writing graphs.
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/engine/engine.h"

#define ONE NODE("one", "constant", "", ", 'value': 1")

static weft_error *parse(const char *text, const char *setting, weft_graph **graph) {
    weft_graph_options options = {sizeof options, .settings = &setting,
                                  .setting_count = setting != NULL};
    char *json = engine_json(text);
    weft_graph *parsed = NULL;
    weft_error *error = weft_graph_parse(json, &options, &parsed);
    free(json);
    if (graph)
        *graph = parsed;
    else
        weft_graph_free(parsed);
    return error;
}

TEST(a_bad_document_is_refused_with_its_line_and_cause) {
    static const char *const cases[][2] = {
        {"[]", "graph:1: expected an object"},
        {"{'nodes': []}", "not a graph file"},
        {"{'weft': 2, 'nodes': []}", "format version 2"},
        {"{'weft': 1}", "\"nodes\": expected a list"},
        {"{'weft': 1,\n'nodez': []}", "graph:2: "},
        {"{'weft': 1, 'nodes': [\n3]}", "graph:2: expected a node"},
        {"{'weft': 1, 'nodes': [{'op': 'relu'}]}", "\"name\": expected a string"},
        {"{'weft': 1, 'nodes': [{'name': 'a b'}]}", "\"a b\" cannot be a node's name"},
        {"{'weft': 1, 'nodes': [{'name': '__metadata__'}]}", "cannot be called \"__metadata__\""},
        {"{'weft': 1, 'nodes': [], 'collections': []}", "\"collections\": expected an object"},
        {"{'weft': 1, 'nodes': [" ONE Y("relu", "'one'",
                                        "") "],\n'collections': {'train': ['on']}}",
         "graph:2: collection \"train\": no node is called \"on\"; did you mean \"one\"?"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        CHECK_FAILS(parse(cases[i][0], NULL, NULL), cases[i][1]);
}

TEST(a_bad_node_is_refused_with_its_line_and_cause) {
    static const char *const cases[][2] = {
        {ONE "\n" Y("sigmod", "'one'", ""),
         "graph:2: node \"y\": unknown op \"sigmod\"; did you mean \"sigmoid\"?"},
        {ONE Y("reduce_sum", "'one'", ",\n\n'keepdims': true"),
         "graph:3: node \"y\" (reduce_sum): unknown attribute"},
        {ONE Y("relu", "'noe'", ""), "input 1: no node is called \"noe\"; did you mean \"one\"?"},
        {ONE Y("relu", "'one:rows'", ""), "node \"one\" has no output called \"rows\""},
        {ONE Y("relu", "1", ""), "\"inputs\": expected a name, got 1"},
        {ONE Y("relu", "'one', 'one'", ""), "has 2 inputs, but the op takes x"},
        {ONE Y("relu", "", ""), "has 0 inputs"},
        {ONE Y("gather", "'one', 'one'", ""),
         "input 1 (table) must be an embedding table, but \"one\" is float32 []"},
        {ONE Y("relu", "'one'", ", 'device': 'gpu'"), "\"gpu\" is not a device"},
        {ONE "\n" ONE Y("relu", "'one'", ""),
         "graph:2: there is already a node called \"one\", at line 1"},
        {NODE("a", "relu", "'y'", "") Y("relu", "'a'", ""), "a cycle: a -> y -> a"},
        {Y("relu", "'y'", ""), "a cycle: y -> y"},
        {INPUT("x", "[1, 2]") INPUT("y/bias", "[1]") Y("dense", "'x'", ", 'units': 1"),
         "it owns the name \"y/bias\""},
        {INPUT("x", "[1, 2]") NODE("h", "dense", "'x'", ", 'units': 1, 'bias': false")
             Y("relu", "'h/bias'", ""),
         "no node is called \"h/bias\""},
        {Y("variable", "", ", 'shape': [2000000, 2000000]"), "past the limit"},
        {ONE Y("sgd", "'one'", ", 'learning_rate': 1"), "\"one\" depends on no trainable variable"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_graph *graph = NULL;
        weft_error *error = test_model_parse(cases[i][0], &graph);
        CHECK(graph == NULL && weft_error_code(error) == WEFT_BAD_GRAPH);
        CHECK_FAILS(error, cases[i][1]);
    }
}

TEST(a_part_may_be_named_before_its_owner) {
    test_model model =
        test_model_open(NODE("twice", "add", "'y/bias', 'y/bias'", "") INPUT("x", "[-1, 3]")
                            Y("dense", "'x'", ", 'units': 2, 'bias_init': [1, 2]"),
                        (test_machine){0});
    CHECK_FETCH(&model, "twice", "[2.0, 4.0]");
    weft_type type;
    CHECK_OK(weft_graph_type(weft_session_graph(model.session), "y/kernel", &type));
    CHECK(type.rank == 2 && type.shape[0] == 3 && type.shape[1] == 2);
    test_model_close(&model);
}

TEST(a_numbered_part_may_be_named_before_its_owner) {
    test_model model = test_model_open(
        NODE("y", "exp", "'a/b/1/bias'", "")
            INPUT("x", "[-1, 3]") "{'name': 'a/b', 'op': 'mlp', 'inputs': ['x'], 'units': [4, 2]}",
        (test_machine){0});
    CHECK_FETCH(&model, "y", "[1.0, 1.0]");
    test_model_close(&model);
}

static char *written(const char *text, const char *setting) {
    weft_graph *graph = NULL;
    char *json = NULL;
    CHECK_OK(parse(text, setting, &graph));
    CHECK_OK(weft_graph_to_json(graph, &json));
    weft_graph_free(graph);
    return json;
}

TEST(writing_keeps_comments_and_exact_numbers_and_is_stable) {
    char *first = written(
        "{'$schema': 's', 'weft': 1, 'comment': 'top', 'nodes': [{'name': 'y', 'op': 'constant', "
        "'dtype': 'id', 'value': 18446744073709551615, 'comment': ['a']}], "
        "'collections': {'comment': 'c', 'predict': ['y']}}",
        NULL);
    CHECK(strstr(first, "\"value\": 18446744073709551615, \"comment\": [\"a\"]"));
    CHECK(strstr(first, "\"comment\": \"top\"") && strstr(first, "\"comment\": \"c\""));
    char *second = written(first, NULL);
    CHECK_TEXT(second, first);
    weft_text_free(first);
    weft_text_free(second);
}

TEST(settings_apply_before_the_checks_and_are_written_back) {
    const char *text =
        "{'weft': 1, 'nodes': [" INPUT("x", "[1, 2]") Y("dense", "'x'", ", 'units': 0") "]}";
    CHECK_FAILS(parse(text, NULL, NULL), "\"units\"");
    char *json = written(text, "y.units=7");
    CHECK(strstr(json, "\"units\": 7"));
    char *again = written(json, "y.activation=relu");
    CHECK(strstr(again, "\"activation\": \"relu\""));
    CHECK_FAILS(parse(json, "y.units=null", NULL), "\"units\" is required");
    CHECK_FAILS(parse(json, "y.units", NULL), "expected NODE.ATTRIBUTE=JSON");
    CHECK_FAILS(parse(json, "yy.units=1", NULL), "did you mean \"y\"?");
    CHECK_FAILS(parse(json, "y.unit=1", NULL), "did you mean \"units\"?");
    CHECK_FAILS(parse(json, "y.init=[1,", NULL), "setting \"y.init=[1,\"");
    weft_text_free(json);
    weft_text_free(again);
}

TEST(a_settings_dots_lead_into_objects_and_lists) {
    const char *text = "{'weft': 1, 'nodes': [{'name': 'log', 'op': 'read', 'files': ['a.csv'], "
                       "'columns': [{'name': 'n', 'type': 'int64'}]}]}";
    char *json = written(text, "log.columns.0.type=token");
    CHECK(strstr(json, "\"type\": \"token\"") && !strstr(json, "int64"));
    weft_text_free(json);
    CHECK_FAILS(parse(text, "log.columns.0.type=null", NULL), "\"type\"");
    CHECK_FAILS(parse(text, "log.columns.2.type=id", NULL), "a position from 0 to 1");
    CHECK_FAILS(parse(text, "log.files.0=b.csv", NULL), "only as a whole");
}

TEST(paths_start_at_the_graph_except_in_settings_and_a_models_own_are_not_read) {
    CHECK(mkdir("inner", 0777) == 0);
    test_write_file("rows.csv", "1\n");
    test_write_file("inner/rows.csv", "2\n");
    test_write_file("inner/graph.json", "{\"weft\": 1, \"nodes\": [{\"name\": \"data\", \"op\": "
                                        "\"read\", \"files\": [\"rows.csv\"], "
                                        "\"columns\": [{\"name\": \"n\", \"type\": \"int64\"}]}]}");
    test_model model = engine_open("inner/graph.json", NULL);
    CHECK_FETCH(&model, "data:n", "[[2]]");
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    test_model_close(&model);
    model = engine_open("model", NULL);
    CHECK_FAILS(engine_run(&model, NULL, NAMES("data:n")), "reads nothing outside its folder");
    CHECK(!weft_graph_node_path(weft_session_graph(model.session), 0, 0));
    test_model_close(&model);
    weft_session_options options = {sizeof options, .settings = NAMES("data.files=rows.csv"),
                                    .setting_count = 1};
    model = engine_open("inner/graph.json", &options);
    CHECK_FETCH(&model, "data:n", "[[1]]");
    test_model_close(&model);
    model = engine_open("model", &options);
    CHECK_FETCH(&model, "data:n", "[[1]]");
    test_model_close(&model);
}

TEST(a_models_path_may_be_given_through_a_blocks_parameter) {
    char *json = engine_json("{'weft': 1, 'blocks': {'b': {'parameters': {'path': 'rows.csv'}, "
                             "'outputs': ['r:n'], 'nodes': ["
                             "{'name': 'r', 'op': 'read', 'files': '$path', 'columns': [{'name': "
                             "'n', 'type': 'int64'}]}]}}, 'nodes': [{'name': 'data', 'op': 'b'}]}");
    test_write_file("graph.json", json);
    test_write_file("rows.csv", "1\n");
    free(json);
    test_model model = engine_open("graph.json", NULL);
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    test_model_close(&model);
    weft_session_options options = {sizeof options, .settings = NAMES("data.path=rows.csv")};
    model = engine_open("model", &options);
    CHECK_FAILS(engine_run(&model, NULL, NAMES("data/r:n")), "reads nothing outside its folder");
    test_model_close(&model);
    options.setting_count = 1;
    model = engine_open("model", &options);
    CHECK_FETCH(&model, "data/r:n", "[[1]]");
    test_model_close(&model);
}

TEST(a_very_long_chain_loads_trains_and_runs) {
    enum { LENGTH = 20000 };
    wf_text nodes = {0};
    wf_text_append(&nodes, NODE("step", "sgd", "'n0'", ", 'learning_rate': 1"));
    for (int i = 0; i < LENGTH;
         i++) // Readers come first, so the loader has to descend all the way.
        wf_text_format(&nodes, "{'name': 'n%d', 'op': 'neg', 'inputs': ['n%d']},", i, i + 1);
    wf_text_format(&nodes, "{'name': 'n%d', 'op': 'variable', 'init': 3}", LENGTH);
    CHECK(!nodes.error);
    test_model model = test_model_open(nodes.bytes, (test_machine){.threads = 2});
    CHECK_FETCH(&model, "step", "null");
    CHECK_FETCH(&model, "n1", "-2.0");
    test_model_close(&model);
    wf_text_free(&nodes);
}
