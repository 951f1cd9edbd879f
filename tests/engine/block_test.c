// Blocks: expanding them, sharing variables, saving, and what is refused.
#include <stdlib.h>
#include <string.h>

#include "tests/engine/engine.h"

// A file whose blocks start on line 2, and whose nodes start on the line after they end.
#define GRAPH(blocks, nodes) "{'weft': 1, 'blocks': {\n" blocks "},\n'nodes': [" nodes "]}"
#define BLOCK(name, parameters, nodes)                                                             \
    "'" name "': {'inputs': ['x'], 'parameters': {" parameters "}, 'outputs': ['y'], "             \
    "'nodes': [" nodes "]}"
#define X NODE("x", "constant", "", ", 'value': [[1, -2], [3, 4]]")
#define LAYER                                                                                      \
    BLOCK("layer", "'width': 2, 'bias': true",                                                     \
          Y("dense", "'x'", ", 'units': '$width', 'bias': '$bias'"))
#define SCALE                                                                                      \
    BLOCK("scale", "'start': [2]",                                                                 \
          NODE("w", "variable", "", ", 'init': '$start'") Y("mul", "'x', 'w'", ""))
#define PASS "'pass': {'inputs': ['x'], 'nodes': [], 'outputs': ['x']}"

static void write_graph(const char *text) {
    char *json = engine_json(text);
    test_write_file("g.json", json);
    free(json);
}

static test_model open_graph(const char *text) {
    write_graph(text);
    return engine_open("g.json", NULL);
}

static weft_error *parse(const char *text, const char *setting, weft_graph **graph) {
    weft_graph_options options = {sizeof options, .settings = &setting,
                                  .setting_count = setting != NULL};
    char *json = engine_json(text);
    weft_error *error = weft_graph_parse(json, &options, graph);
    free(json);
    return error;
}

static void check_refused(const char *text, const char *message) {
    weft_graph *graph = NULL;
    CHECK_FAILS(parse(text, NULL, &graph), message);
}

// Results are written so that they read back exactly, so equal text means equal bits.
static void check_same(const test_model *a, const char *in_a, const test_model *b,
                       const char *in_b) {
    static char expected[sizeof engine_result];
    CHECK_OK(engine_run(b, NULL, NAMES(in_b)));
    memcpy(expected, engine_result, sizeof expected);
    CHECK_FETCH(a, in_a, expected);
}

static void train(const test_model *model, int steps) {
    for (int i = 0; i < steps; i++)
        CHECK_OK(engine_run(model, NULL, NAMES("loss", "y")));
}

#define DATA                                                                                       \
    X NODE("ids", "constant", "", ", 'value': [5, 9], 'dtype': 'int64'")                           \
        NODE("table", "embedding_table", "", ", 'dim': 2")
#define TRAINING(a, b)                                                                             \
    NODE("both", "mul", "'" a "', '" b "'", "")                                                    \
    NODE("loss", "reduce_sum", "'both'", "") Y("adagrad", "'loss'", ", 'learning_rate': 0.1")
#define TOWER                                                                                      \
    BLOCK("tower", "'width': 3",                                                                   \
          NODE("rows", "gather", "'table', 'ids'", "") NODE("sum", "add", "'x', 'rows'", "")       \
              NODE("h", "layer", "'sum'", ", 'width': '$width'") Y("tanh", "'h'", ""))
#define BY_HAND(use, x, width)                                                                     \
    NODE(use "/rows", "gather", "'table', 'ids'", "")                                              \
    NODE(use "/sum", "add", "'" x "', '" use "/rows'", "")                                         \
    NODE(use "/h/y", "dense", "'" use "/sum'", ", 'units': " width)                                \
    NODE(use "/y", "tanh", "'" use "/h/y'", "")

TEST(blocks_train_to_the_same_bits_as_their_expansion_by_hand) {
    test_model blocks = open_graph(
        GRAPH(LAYER "," TOWER, DATA NODE("a", "tower", "'x'", ", 'width': 2")
                                   NODE("b", "tower", "'a'", ", 'width': 1") TRAINING("a", "b:y")));
    test_model hand = open_graph(
        GRAPH("", DATA BY_HAND("a", "x", "2") BY_HAND("b", "a/y", "1") TRAINING("a/y", "b/y")));
    train(&blocks, 5);
    train(&hand, 5);
    const char *const *names =
        NAMES("loss", "a/h/y/kernel", "b/h/y/kernel", "b/h/y/bias", "a/rows");
    for (; *names; names++)
        check_same(&blocks, *names, &hand, *names);
    check_same(&blocks, "b", &hand, "b/y");
    test_model_close(&blocks);
    test_model_close(&hand);
}

TEST(a_name_is_the_blocks_own_node_then_its_input_then_the_top_levels) {
    test_model model = open_graph(
        GRAPH("'b': {'inputs': ['p', 'q'], 'outputs': ['p', 'q', 'r'], 'nodes': [{'name': 'p', "
              "'op': 'constant', 'value': 1}]}",
              NODE("p", "constant", "", ", 'value': 2") NODE("q", "constant", "", ", 'value': 3")
                  NODE("r", "constant", "", ", 'value': 4") Y("b", "'q', 'p'", "")));
    CHECK_FETCH(&model, "y", "1.0");
    CHECK_FETCH(&model, "y:q", "2.0");
    CHECK_FETCH(&model, "y:r", "4.0");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("y:s")), "node \"y\" has no output called \"s\"");
    test_model_close(&model);
}

TEST(a_uses_nodes_are_fed_and_chosen_for_training_by_name) {
    test_model model = open_graph(
        GRAPH(SCALE, X NODE("a", "scale", "'x'", "") NODE("b", "scale", "'a'", "")
                         NODE("loss", "reduce_sum", "'b'", "")
                             Y("sgd", "'loss'", ", 'learning_rate': 1, 'variables': 'b/*'")));
    for (const char *const *fed = NAMES("a", "a:y", "a/y"); *fed; fed++) {
        CHECK_OK(engine_run(&model, NAMES(*fed, "[[1, 1], [1, 2]]"), NAMES("loss")));
        CHECK_TEXT(engine_result, "10.0");
    }
    train(&model, 1);
    CHECK_FETCH(&model, "a/w", "[2.0]");
    CHECK_FETCH(&model, "b/w", "[-10.0]");
    test_model_close(&model);
}

TEST(parameters_stand_anywhere_in_a_value_and_other_dollar_names_stay_text) {
    test_model model = open_graph(GRAPH(
        BLOCK("inner", "'words': null",
              Y("constant", "",
                ", 'dtype': 'string', 'value': '$words'")) "," BLOCK("outer", "'word': 'plain'",
                                                                     Y("inner", "'x'",
                                                                       ", 'words': ['$word', "
                                                                       "'$label', '$words']")),
        X NODE("a", "outer", "'x'", "") Y("outer", "'x'", ", 'word': '$word'")));
    CHECK_FETCH(&model, "a", "[\"plain\", \"$label\", \"$words\"]");
    CHECK_FETCH(&model, "y", "[\"$word\", \"$label\", \"$words\"]");
    test_model_close(&model);
}

TEST(a_shared_variable_gets_the_sum_of_its_gradients) {
    test_model model = open_graph(
        GRAPH(SCALE, X NODE("c", "scale", "'x'", ", 'share': 'b'")
                         NODE("b", "scale", "'x'", ", 'share': 'a'") NODE("a", "scale", "'x'", "")
                             NODE("all", "concat", "'a', 'b', 'c'", ", 'axis': 0")
                                 NODE("loss", "reduce_sum", "'all'", "")
                                     Y("sgd", "'loss'", ", 'learning_rate': 1")));
    train(&model, 1);
    CHECK_FETCH(&model, "a/w", "[-16.0]");
    CHECK_FETCH(&model, "c/w", "[-16.0]");
    test_model_close(&model);
}

#define SHARED                                                                                     \
    GRAPH(LAYER "," BLOCK("tower", "",                                                             \
                          NODE("t", "embedding_table", "", ", 'dim': 2")                           \
                              NODE("rows", "gather", "'t', 'ids'", "")                             \
                                  NODE("sum", "add", "'x', 'rows'", "") Y("layer", "'sum'", "")),  \
          DATA NODE("b", "tower", "'x'", ", 'share': 'a'") NODE("a", "tower", "'x'", "")           \
              TRAINING("a", "b"))

TEST(sharing_reaches_tables_and_the_parts_of_nested_layers) {
    weft_graph *graph = NULL;
    CHECK_OK(parse(SHARED, NULL, &graph));
    size_t variables = 0;
    size_t tables = 0;
    for (size_t i = 0; i < weft_graph_node_count(graph); i++) {
        variables += strcmp(weft_graph_node_op(graph, i), "variable") == 0;
        tables += strcmp(weft_graph_node_op(graph, i), "embedding_table") == 0;
    }
    CHECK(variables == 2 && tables == 2); // One table is the top level's.
    weft_graph_free(graph);
    test_model model = open_graph(SHARED);
    train(&model, 3);
    check_same(&model, "b", &model, "a");
    check_same(&model, "b/y/y/kernel", &model, "a/y/y/kernel");
    test_model_close(&model);
}

TEST(a_model_with_blocks_trains_on_after_saving_and_loading) {
    test_model model = open_graph(SHARED);
    train(&model, 2);
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    test_model loaded = engine_open("model", NULL);
    train(&model, 2);
    train(&loaded, 2);
    check_same(&loaded, "b", &model, "b");
    test_model_close(&model);
    test_model_close(&loaded);
}

TEST(a_setting_sets_a_parameter_and_blocks_are_written_unexpanded) {
    weft_graph *graph = NULL;
    CHECK_OK(parse(
        GRAPH(BLOCK("b", "'n': 2", Y("variable", "", ", 'shape': ['$n']")), Y("b", "'y'", "")),
        "y.n=32", &graph));
    weft_type type;
    CHECK_OK(weft_graph_type(graph, "y", &type));
    CHECK(type.rank == 1 && type.shape[0] == 32);
    char *written = NULL;
    CHECK_OK(weft_graph_to_json(graph, &written));
    char *expected = engine_json(
        "{\n  'weft': 1,\n  'blocks': {\n    'b': {\n      'inputs': ['x'],\n"
        "      'parameters': {'n': 2},\n      'outputs': ['y'],\n      'nodes': [\n"
        "        {'name': 'y', 'op': 'variable', 'inputs': [], 'shape': ['$n']}\n      ]\n    }\n  "
        "},\n"
        "  'nodes': [\n    {'name': 'y', 'op': 'b', 'inputs': ['y'], 'n': 32}\n  ]\n}\n");
    CHECK_TEXT(written, expected);
    free(expected);
    weft_text_free(written);
    weft_graph_free(graph);
}

TEST(a_setting_cannot_reach_inside_a_use) {
    weft_graph *graph = NULL;
    CHECK_FAILS(parse(GRAPH(LAYER, X Y("layer", "'x'", "")), "y/y.units=3", &graph),
                "set an attribute or parameter of \"y\"");
}

TEST(a_setting_outdates_the_state_that_a_parameter_defines) {
    static const struct {
        const char *setting;
        size_t restarted;
    } cases[] = {{"y.n=8", 1}, {"y.n=4", 0}, {"y.other=8", 0}};
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_graph *graph = NULL;
        CHECK_OK(
            parse(GRAPH(BLOCK("inner", "'m': null",
                              Y("quantile_bucketize", "'x'",
                                ", 'buckets': '$m'")) "," BLOCK("outer", "'n': 4, 'other': 1",
                                                                Y("inner", "'x'", ", 'm': '$n'")),
                        X Y("outer", "'x'", "")),
                  cases[i].setting, &graph));
        CHECK(((const wf_graph *)graph)->restarted.count == cases[i].restarted);
        weft_graph_free(graph);
    }
}

TEST(a_uses_device_passes_to_the_nodes_that_name_none) {
    weft_graph *parsed = NULL;
    CHECK_OK(parse(GRAPH(LAYER "," BLOCK("b", "",
                                         NODE("h", "layer", "'x'", "")
                                             Y("relu", "'h'", ", 'device': 'cpu:2'")),
                         X Y("b", "'x'", ", 'device': 'cpu:1'")),
                   NULL, &parsed));
    const wf_graph *graph = (const wf_graph *)parsed;
    CHECK(wf_graph_find_node(graph, "y/h/y/kernel")->device.unit == 1);
    CHECK(wf_graph_find_node(graph, "y/y")->device.unit == 2);
    weft_graph_free(parsed);
}

TEST(a_bad_definition_is_refused) {
    static const char *const cases[][2] = {
        {"{'weft': 1, 'nodes': [], 'blocks': []}", "graph:1: \"blocks\": expected an object"},
        {GRAPH("'b': 3", ""), "graph:2: block \"b\": expected an object"},
        {GRAPH("'dense': {}", ""), "block \"dense\": an op has that name"},
        {GRAPH("'a b': {}", ""), "cannot be a block's name"},
        {GRAPH("'b': {'output': []}", ""), "did you mean \"outputs\"?"},
        {GRAPH("'b': {'nodes': [], 'outputs': []}", ""), "\"outputs\" must name at least one"},
        {GRAPH("'b': {'nodes': 1, 'outputs': ['y']}", ""), "\"nodes\": expected a list"},
        {GRAPH("'b': {'nodes': [], 'outputs': ['y', 'y']}", ""), "\"y\" is listed twice"},
        {GRAPH("'b': {'nodes': [], 'outputs': ['y'], 'inputs': ['a:b']}", ""),
         "cannot be an input's name"},
        {GRAPH("'b': {'nodes': [], 'outputs': ['y'], 'parameters': []}", ""),
         "expected an object of defaults"},
        {GRAPH(BLOCK("b", "'share': 1", ""), ""), "\"share\" cannot be a parameter's name"},
        {GRAPH(BLOCK("b", "", "\n3"), ""), "graph:3: block \"b\": expected a node"},
        {GRAPH(BLOCK("b", "", Y("relu", "'x'", "") ",\n" Y("relu", "'x'", "")), ""),
         "graph:3: block \"b\": there is already a node called \"y\", at line 2"},
        {GRAPH(BLOCK("b", "", Y("b", "'x'", "")), ""), "cannot use itself: b -> b"},
        {GRAPH(BLOCK("a", "", Y("b", "'x'", "")) ",\n" BLOCK("b", "", Y("a", "'x'", "")), ""),
         "graph:3: block \"b\": a block cannot use itself: a -> b -> a"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        check_refused(cases[i][0], cases[i][1]);
}

TEST(a_block_that_nothing_uses_is_checked) {
    static const char *const cases[][2] = {
        {GRAPH(BLOCK("b", "", Y("rleu", "'x'", "")), ""),
         "graph:2: node \"y\", in block \"b\": unknown op or block \"rleu\"; did you mean "
         "\"relu\"?"},
        {GRAPH(BLOCK("b", "'n': 1", Y("dense", "'x'", ", 'unit': '$n'")), ""),
         "did you mean \"units\"?"},
        {GRAPH(BLOCK("b", "'n': 1", Y("dense", "'x'", ", 'units': '$n', 'bias': 3")), ""),
         "expected true or false"},
        {GRAPH(BLOCK("b", "'n': 1", Y("dense", "'x'", ", 'units': '$m'")), ""), "got \"$m\""},
        {GRAPH(BLOCK("b", "", Y("relu", "", "")), ""), "has 0 inputs, but the op takes x"},
        {GRAPH(BLOCK("b", "", Y("relu", "'z'", "")), ""), "no node or input is called \"z\""},
        {GRAPH(BLOCK("b", "", ""), ""), "block \"b\": output 1: no node or input is called \"y\""},
        {GRAPH(LAYER "," BLOCK("b", "", Y("layer", "", "")), ""), "the block takes x"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        check_refused(cases[i][0], cases[i][1]);
    weft_graph *graph = NULL;
    CHECK_OK(parse(GRAPH(LAYER "," TOWER, DATA Y("relu", "'x'", "")), NULL, &graph));
    weft_graph_free(graph);
}

TEST(a_bad_use_is_refused_with_the_lines_that_led_to_it) {
    static const char *const cases[][2] = {
        {GRAPH(LAYER, X Y("layr", "'x'", "")),
         "graph:3: node \"y\": unknown op or block \"layr\"; did you mean \"layer\"?"},
        {GRAPH(LAYER, X Y("layer", "'x'", ", 'widht': 1")), "did you mean \"width\"?"},
        {GRAPH(BLOCK("b", "'n': null", Y("relu", "'x'", "")), X Y("b", "'x'", "")),
         "\"n\" is required"},
        {GRAPH(LAYER, X Y("layer", "'x', 'x'", "")), "has 2 inputs, but the block takes x"},
        {GRAPH(LAYER, X Y("layer", "'z'", "")),
         "graph:3: node \"y\" (layer): input 1: no node is called \"z\""},
        {GRAPH(PASS, X Y("pass", "'x:z'", "")),
         "node \"y\" (pass): input 1: node \"x\" has no output called \"z\""},
        {GRAPH(LAYER ",\n" TOWER, DATA Y("tower", "'x'", ", 'width': 'wide'")),
         "graph:2: node \"y/h/y\" (dense), in \"y/h\" (layer) at line 3, in \"y\" (tower) at line "
         "4: \"units\": expected"},
        {GRAPH(BLOCK("b", "", NODE("hidden", "relu", "'x'", "") Y("relu", "'hiden'", "")),
               X Y("b", "'x'", "")),
         "no node or input is called \"hiden\"; did you mean \"hidden\"?"},
        {GRAPH(BLOCK("b", "", ""), X NODE("u", "b", "'x'", "") "{'name': 'z', 'op': 'relu'}"),
         "graph:2, in \"u\" (b) at line 3: output 1: no node or input is called \"y\""},
        {GRAPH(LAYER, X NODE("y/y", "relu", "'x'", "") Y("layer", "'x'", "")),
         "there is already a node called \"y/y\", at line 3"},
        {GRAPH(LAYER, X NODE("y", "layer", "'x'", "") Y("relu", "'x'", "")),
         "there is already a node called \"y\""},
        {GRAPH(LAYER, X NODE("a", "layer", "'x'", "") Y("relu", "'a:z'", "")),
         "input 1: node \"a\" has no output called \"z\""},
        {GRAPH(LAYER, Y("layer", "'y'", "")), "a cycle: y/y -> y/y"},
        {GRAPH(PASS, NODE("a", "pass", "'y'", "") Y("pass", "'a'", "")), "a cycle of uses"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        check_refused(cases[i][0], cases[i][1]);
}

#define SHARING(op, first, second)                                                                 \
    GRAPH(LAYER "," SCALE, X NODE("a", op, "'x'", first) Y(op, "'x'", ", 'share': 'a'" second))

TEST(bad_sharing_is_refused) {
    static const char *const cases[][2] = {
        {SHARING("layer", "", ", 'width': 3"),
         "it shares \"a/y/kernel\", which is float32 [2, 2], but needs float32 [2, 3]"},
        {SHARING("layer", ", 'bias': false", ""), "\"a/y\", which has no \"bias\""},
        {SHARING("scale", "", ", 'start': [1, 2]"),
         "it shares \"a/w\", but \"init\" is [1, 2] here and [2] there"},
        {SHARING("layer", ", 'share': 'y'", ""), "sharing forms a cycle"},
        {SHARING("relu", "", ""), "unknown attribute \"share\""},
        {GRAPH(LAYER, X Y("layer", "'x'", ", 'share': 'y'")), "sharing forms a cycle"},
        {GRAPH(LAYER, X Y("layer", "'x'", ", 'share': 1")), "\"share\": expected a string"},
        {GRAPH(LAYER, X Y("layer", "'x'", ", 'share': 'x'")), "\"x\" is not a use of a block"},
        {GRAPH(LAYER, X NODE("user", "layer", "'x'", "") Y("layer", "'x'", ", 'share': 'usr'")),
         "did you mean \"user\"?"},
        {GRAPH(LAYER "," SCALE,
               X NODE("a", "scale", "'x'", "") Y("layer", "'x'", ", 'share': 'a'")),
         "\"a\" uses a different block, \"scale\""},
        {GRAPH(LAYER, X NODE("a", "layer", "'y'", "") Y("layer", "'x'", ", 'share': 'a'")),
         "put \"share\" on the later use"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        check_refused(cases[i][0], cases[i][1]);
}

// Each of `depth` blocks uses the one before it `uses` times, with `copies` copies of its
// parameter.
static weft_error *parse_nested(int depth, int uses, int copies) {
    wf_text text = {0};
    wf_text_append(&text, "{'weft': 1, 'blocks': {" BLOCK("b1", "'p': 0", Y("relu", "'x'", "")));
    for (int level = 2; level <= depth; level++) {
        wf_text_format(&text,
                       ", 'b%d': {'inputs': ['x'], 'outputs': ['u0'], 'parameters': {'p': "
                       "'%01000d'}, 'nodes': [",
                       level, 0);
        for (int use = 0; use < uses; use++) {
            wf_text_format(&text, "%s{'name': 'u%d', 'op': 'b%d', 'inputs': ['x'], 'p': [0",
                           use ? ", " : "", use, level - 1);
            for (int copy = 0; copy < copies; copy++)
                wf_text_append(&text, ", '$p'");
            wf_text_append(&text, "]}");
        }
        wf_text_append(&text, "]}");
    }
    wf_text_format(&text, "}, 'nodes': [" X Y("b%d", "'x'", "") "]}", depth);
    weft_graph *graph = NULL;
    weft_error *error = parse(text.bytes, NULL, &graph);
    weft_graph_free(graph);
    wf_text_free(&text);
    return error;
}

static void check_too_many(const char *start, const char *after_name, const char *end) {
    wf_text text = {0};
    wf_text_format(&text, "{'weft': 1, 'nodes': [], 'blocks': {'b': {'nodes': [], %s", start);
    for (int i = 0; i <= 1024; i++)
        wf_text_format(&text, "%s'n%d'%s", i ? ", " : "", i, after_name);
    wf_text_format(&text, "%s}}}", end);
    check_refused(text.bytes, "more than the limit of 1024");
    wf_text_free(&text);
}

TEST(expansion_has_limits) {
    check_too_many("'outputs': [", "", "]");
    check_too_many("'outputs': ['y'], 'inputs': [", "", "]");
    check_too_many("'outputs': ['y'], 'parameters': {", ": 0", "}");
    CHECK_OK(parse_nested(16, 1, 0));
    CHECK_FAILS(parse_nested(17, 1, 0), "deeper than the limit of 16");
    CHECK_FAILS(parse_nested(16, 30, 0), "more than the limit of 100000 nodes");
    CHECK_FAILS(parse_nested(5, 1, 1000), "more than the limit of 256 MiB");
}

TEST(fitted_statistics_cannot_be_shared) {
    // clang-format off
#define TWICE(op, more)                                                                            \
    GRAPH(BLOCK("fit", "", Y(op, "'x'", more)),                                                    \
          X NODE("a", "fit", "'x'", "") Y("fit", "'x'", ", 'share': 'a'"))
    // clang-format on
    weft_graph *graph = NULL;
    CHECK_FAILS(parse(TWICE("normalize", ""), NULL, &graph), "cannot share the statistics");
    CHECK_FAILS(parse(TWICE("quantile_bucketize", ", 'buckets': 2"), NULL, &graph), "\"a/y\"");
    CHECK_OK(parse(TWICE("normalize", ", 'mean': 1, 'variance': 2"), NULL, &graph));
    weft_graph_free(graph);
}
