// Raw fields, shared feeds, and the list of feeds. tests/cli/test_scoring.py has the sample models.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/feeds.h"
#include "api/internal.h"
#include "ops/row_wise.h"
#include "tests/engine/engine.h"

#define READ(more, columns) "{'name': 'r', 'op': 'read'" more ", 'columns': [" columns "]}"
#define VECTOR(dtype, rows, elements)                                                              \
    { .type = {WEFT_DENSE, dtype, 1, {rows}}, .data = (elements) }
#define TEXT(text)                                                                                 \
    { (text), sizeof(text) - 1 }

static const char shop[] =
    READ("", "{'name': 'y', 'type': 'float32', 'map': {'-1': 0}},"
             "{'name': 'n', 'type': 'int64', 'from': ['a', 'b'], 'default': 7, 'missing': ['?']},"
             "{'name': 'seen', 'type': 'id', 'split': ';', 'cutoff': 2, 'keep': 'last'},"
             "{'name': 'city', 'type': 'token', 'integers': true},"
             "{'name': 'note', 'type': 'string', 'from': ['note', 'city']}");

// ---- Fields

// Each output must be the same from both lists of feeds.
static void check_same(const char *nodes, const char *const *a, const char *const *b,
                       const char *const *outputs) {
    test_model model = test_model_open(nodes, (test_machine){0});
    for (; *outputs; outputs++) {
        CHECK_OK(engine_run(&model, a, NAMES(*outputs)));
        char *first = strdup(engine_result);
        CHECK_OK(engine_run(&model, b, NAMES(*outputs)));
        CHECK_TEXT(engine_result, first);
        free(first);
    }
    test_model_close(&model);
}

TEST(csv_fields_convert_as_records_do) {
    check_same(shop, NAMES("r:$records", "['-1,?,3,1;2;3,3.0,\\\"a, b\\\"', '0.5,4,,,Tromsø,']"),
               NAMES("r[y]", "['-1', '0.5']", "r[A]", "['?', '4']", "r[b]", "['3', '']", "r[seen]",
                     "['1;2;3', '']", "r[city]", "['3.0', 'Tromsø']", "r[note]", "['a, b', '']"),
               NAMES("r:y", "r:n", "r:seen", "r:city", "r:note"));
}

TEST(fields_of_other_formats_convert_as_records_do) {
#define LABEL_AND_BAG(label, bag)                                                                  \
    "{'name': 'y', 'type': 'float32', 'count': 2, 'from': '" label "'},"                           \
    "{'name': 'x', 'type': 'id', 'from': '" bag "'"
    static const char *const cases[][6] = {
        {READ(", 'format': 'multislot'", LABEL_AND_BAG("y", "x") "}"), "['2 1 0 2 3 7']", "r[y]",
         "['1 0']", "r[x]", "['3 7']"},
        {READ(", 'format': 'slot'", LABEL_AND_BAG("y", "x") "}"), "['y:1 y:0 x:3 x:7']", "r[y]",
         "['1 0']", "r[x]", "['3 7']"},
        {READ(", 'format': 'xdl'", LABEL_AND_BAG("$label", "x") "}"), "['k|g|x@3:0.5,7||1,0|9']",
         "r[$label]", "['1,0']", "r[x]", "['3:0.5,7']"},
        {READ(", 'format': 'libsvm'", LABEL_AND_BAG("$label", "$features") "}"),
         "['1,0 3:0.5 7:1', '0,0 qid:1 2:1']", "r[$label]", "['1,0', '0,0']", "r[$features]",
         "['qid:2 3:0.5 7:1', 'qid:1 2:1']"},
        {READ(", 'format': 'libffm'", LABEL_AND_BAG("$label", "$features") ", 'count': 3}"),
         "['1,0 0:3:0.5 2:7:1', '0,0 1:4:1']", "r[$label]", "['1,0', '0,0']", "r[$features]",
         "['0:3:0.5 2:7:1', '1:4:1']"},
        {READ(", 'format': 'jsonl'", LABEL_AND_BAG("y", "x") "}"),
         "['{\\\"y\\\": [1, 0], \\\"x\\\": 3}']", "r[y]", "[['1', '0']]", "r[x]", "['3']"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        check_same(cases[i][0], NAMES("r:$records", cases[i][1]),
                   NAMES(cases[i][2], cases[i][3], cases[i][4], cases[i][5]), NAMES("r:y", "r:x"));
}

static void check_run(weft_call *call, const weft_value *feeds, const char *want) {
    char *json = NULL;
    CHECK_OK(weft_call_run(call, feeds, NULL));
    CHECK_OK(weft_value_to_json(weft_call_result(call, 0), &json));
    CHECK_TEXT(json, want);
    weft_text_free(json);
}

static void check_field(const test_model *model, const char *feed, weft_value value,
                        const char *fetch, const char *want) {
    check_run(test_model_prepare(model, NAMES(feed), NAMES(fetch)), &value, want);
}

// The value must give what the texts do.
static void check_like_text(const test_model *model, const char *feed, weft_value value,
                            const char *fetch, const char *texts) {
    CHECK_OK(engine_run(model, NAMES(feed, texts), NAMES(fetch)));
    check_field(model, feed, value, fetch, engine_result);
}

TEST(numbers_and_bags_stand_for_their_text) {
    test_model model = test_model_open(shop, (test_machine){0});
    const float reals[] = {-1, 0.1F, -0.0F, 3e38F};
    const int64_t integers[] = {INT64_MIN, 0, 12};
    const uint64_t ids[] = {UINT64_MAX, 5, 6, 7};
    check_like_text(&model, "r[y]", (weft_value)VECTOR(WEFT_FLOAT32, 4, reals), "r:y",
                    "['-1', '0.1', '-0', '3e38']");
    check_field(&model, "r[a]", (weft_value)VECTOR(WEFT_INT64, 3, integers), "r:n",
                "[[-9223372036854775808, 7], [0, 7], [12, 7]]");
    check_like_text(&model, "r[city]", (weft_value)VECTOR(WEFT_INT32, 1, &(int32_t){-3}), "r:city",
                    "['-3']");
    weft_value bags = {{WEFT_SPARSE, WEFT_ID, 1, {3}}, ids, (int32_t[]){0, 1, 1, 4}, NULL, NULL};
    check_like_text(&model, "r[seen]", bags, "r:seen", "['18446744073709551615', '', '5;6;7']");
    bags.type.dtype = WEFT_STRING;
    bags.data = (weft_string[]){TEXT("1"), TEXT("2"), TEXT(""), TEXT("3")};
    check_like_text(&model, "r[seen]", bags, "r:seen", "['1', '', '2;3']");
    test_model_close(&model);

    model = test_model_open(READ(", 'decimal': ','", "{'name': 'y', 'type': 'float32'}"),
                            (test_machine){0});
    check_like_text(&model, "r[y]", (weft_value)VECTOR(WEFT_FLOAT32, 1, &(float){1.125F}), "r:y",
                    "['1,125']");
    test_model_close(&model);
}

TEST(fed_rows_are_groups_of_their_own) {
    test_model model = test_model_open(
        READ(", 'group_by': 'user'",
             "{'name': 'age', 'type': 'int64', 'shared': true},"
             "{'name': 'ad', 'type': 'id'}") "," Y("take", "'r:age', 'r:$indicator'", ""),
        (test_machine){0});
    CHECK_OK(engine_run(&model, NAMES("r[age]", "['30', '40']"), NAMES("y")));
    CHECK_TEXT(engine_result, "[[30], [40]]");
    CHECK_OK(
        engine_run(&model, NAMES("shared r[age]", "['30']", "r[ad]", "['1', '2']"), NAMES("y")));
    CHECK_TEXT(engine_result, "[[30], [30]]");
    test_model_close(&model);
}

static void check_refused(const char *nodes, const char *const *feeds, const char *fetch,
                          const char *message) {
    test_model model = test_model_open(nodes, (test_machine){0});
    size_t count = 0;
    while (feeds[count])
        count++;
    weft_call *call = NULL;
    CHECK_FAILS(weft_call_prepare(model.context, feeds, count, &fetch, 1, &call), message);
    test_model_close(&model);
}

TEST(wrong_names_are_refused) {
    check_refused(shop, NAMES("r[a]"), "r:y", "needs the feed \"r[y]\"");
    check_refused(shop, NAMES("r[citty]"), "r:n", "\"citty\"; did you mean \"city\"?");
    check_refused(shop, NAMES("r[]"), "r:n", "no field called \"\"");
    check_refused(shop, NAMES("r[a"), "r:n", "no node is called \"r[a\"");
    check_refused(shop, NAMES("r[a]", "shared r[A]"), "r:n", "\"a\" is fed twice");
    check_refused(shop, NAMES("r[a]", "r:$records"), "r:n", "cannot feed or use $records");
    check_refused(shop, NAMES("r[a]"), "r:$records", "cannot feed or use $records");
    check_refused(shop, NAMES("shared r[a]"), "r:n", "needs a feed that is not shared");
    check_refused(READ("", "{'name': 'x', 'type': 'id', 'from': ['ab', 'AB']}"), NAMES("r[Ab]"),
                  "r:x", "could be the field \"ab\" or \"AB\"");
    static const char line[] = INPUT("x", "[-1, 1]") INPUT("k", "[1]") INPUT("label", "[-1, 1]")
        NODE("d", "dense", "'x'", ", 'units': 1")
            NODE("loss", "mean_squared_error", "'d', 'label'", "")
                Y("sgd", "'loss'", ", 'learning_rate': 1");
    check_refused(line, NAMES("x[a]"), "d", "only a `read` node has fields");
    check_refused(line, NAMES("x", "shared k"), "d", "cannot be shared");
    check_refused(line, NAMES("shared x", "label"), "y", "a run that updates takes no shared feed");
}

TEST(wrong_values_name_their_feed_and_leave_the_call_working) {
    test_model model = test_model_open(shop, (test_machine){0});
    weft_call *call =
        test_model_prepare(&model, NAMES("r[a]", "r[seen]", "shared r[b]"), NAMES("r:n", "r:seen"));
    const weft_string two[] = {TEXT("1"), TEXT("2")};
    const weft_value good[] = {VECTOR(WEFT_STRING, 2, two), VECTOR(WEFT_STRING, 2, two),
                               VECTOR(WEFT_STRING, 1, two)};
    const weft_type bags = {WEFT_SPARSE, WEFT_STRING, 1, {2}};
    const int32_t offsets[] = {0, 1, 2};
    const weft_string words[] = {TEXT("1"), TEXT("x")}, nulls[] = {TEXT("1"), {NULL, 1}};
    const weft_string endless[] = {TEXT("1"), {"2", SIZE_MAX}};
    const float reals[] = {1, 2};
    const struct {
        size_t feed;
        weft_value value;
        const char *message;
    } cases[] = {
        {1, VECTOR(WEFT_STRING, 1, two), "\"r[seen]\": it has 1 row, but \"r[a]\" has 2"},
        {2, VECTOR(WEFT_STRING, 2, two), "\"shared r[b]\": a shared feed has one row, not 2"},
        {2, VECTOR(WEFT_STRING, 0, two), "\"shared r[b]\": a shared feed has one row, not 0"},
        {1, VECTOR(WEFT_STRING, 2, NULL), "\"r[seen]\": the value's data is NULL"},
        {1, VECTOR(WEFT_STRING, 2, nulls), "\"r[seen]\": the bytes of string 1 are NULL"},
        {1, VECTOR(WEFT_STRING, 2, endless),
         "row 2 fed to \"r\": field \"seen\": the row is longer"},
        {1, VECTOR(WEFT_ID128, 2, two), "\"r[seen]\": it must be fed strings or numbers"},
        {0, {.type = {WEFT_DENSE, WEFT_STRING, 0, {0}}, .data = two}, "\"r[a]\": it must be fed"},
        {1, VECTOR(WEFT_FLOAT32, 2, reals), "\"r[seen]\": the column \"seen\" takes strings or"},
        {1, {bags, two, NULL, NULL, NULL}, "\"r[seen]\": a sparse value needs offsets"},
        {1, {bags, two, (int32_t[]){0, 2, 1}, NULL, NULL}, "\"r[seen]\": offsets[2] is 1"},
        {1, {bags, two, offsets, reals, NULL}, "\"r[seen]\": the column \"seen\" takes no weights"},
        {0, VECTOR(WEFT_STRING, 2, words), "row 2 fed to \"r\": field \"a\": expected an integer"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_value feeds[] = {good[0], good[1], good[2]};
        feeds[cases[i].feed] = cases[i].value;
        CHECK_FAILS(weft_call_run(call, feeds, NULL), cases[i].message);
        CHECK_OK(weft_call_run(call, good, NULL));
        CHECK(memcmp(weft_call_result(call, 0)->data, (int64_t[]){1, 1, 2, 1}, 32) == 0);
    }
    CHECK_FAILS(engine_run(&model, NAMES("r:y", "[[1]]", "r:n", "[[1, 2], [3, 4]]"), NAMES("r:n")),
                "\"r:n\": it has 2 rows, but \"r:y\" has 1");
    test_model_close(&model);
}

TEST(wrong_records_leave_the_call_working) {
    test_model model = test_model_open(shop, (test_machine){0});
    weft_call *call = test_model_prepare(&model, NAMES("r:$records"), NAMES("r:n"));
    const weft_string lines[] = {TEXT("1,2,3,4,a,b"), TEXT("1,x,3,4,a,b")};
    const weft_string nulls[] = {lines[0], {NULL, 1}}, endless[] = {{lines[0].bytes, SIZE_MAX}};
    const struct {
        weft_value value;
        const char *message;
    } cases[] = {
        {VECTOR(WEFT_STRING, 2, lines), "$records:2: field \"a\": expected an integer"},
        {VECTOR(WEFT_STRING, 2, NULL), "\"r:$records\": the value's data is NULL"},
        {VECTOR(WEFT_STRING, 2, nulls), "\"r:$records\": the bytes of string 1 are NULL"},
        {VECTOR(WEFT_STRING, 1, endless), "longer than the limit"},
        {VECTOR(WEFT_STRING, -1, lines), "\"r:$records\": "},
        {VECTOR(WEFT_INT64, 1, lines), "it must be fed string"},
        {{.type = {WEFT_DENSE, WEFT_STRING, 2, {1, 1}}, .data = lines}, "it must be fed string"},
    };
    const weft_value good = VECTOR(WEFT_STRING, 1, lines);
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        CHECK_FAILS(weft_call_run(call, &cases[i].value, NULL), cases[i].message);
        CHECK(!weft_call_result(call, 0));
        check_run(call, &good, "[[2, 3]]");
    }
    CHECK_FAILS(weft_call_run(call, NULL, NULL), "`feeds` is NULL");
    check_run(call, &(weft_value)VECTOR(WEFT_STRING, 0, NULL), "[]");
    check_run(call, &good, "[[2, 3]]");
    test_model_close(&model);
}

TEST(empty_values_need_no_memory) {
    test_model model = test_model_open(shop, (test_machine){0});
    const weft_string nothing = {NULL, 0};
    const weft_value blank = VECTOR(WEFT_STRING, 1, &nothing);
    const weft_value no_rows[] = {
        VECTOR(WEFT_STRING, 0, NULL),
        {{WEFT_SPARSE, WEFT_ID, 1, {0}}, NULL, &(int32_t){0}, NULL, NULL}};
    const weft_value no_values = {.type = {WEFT_DENSE, WEFT_INT64, 2, {1, 0}}};
    weft_call *call = test_model_prepare(&model, NAMES("shared r[a]", "r[b]"),
                                         NAMES("r:n", "r:seen", "r:city", "r:note"));
    for (size_t i = 0; i < WF_COUNT(no_rows); i++) {
        check_run(call, (weft_value[]){blank, no_rows[i]}, "[]");
        check_run(call, (weft_value[]){blank, no_values}, "[[7, 7]]");
        check_run(call, (weft_value[]){no_values, blank}, "[[7, 7]]");
    }
    test_model_close(&model);
}

// ---- Shared feeds

TEST(a_column_mixes_shared_fields_with_others) {
    check_same(shop,
               NAMES("r[a]", "['5', '5', '5']", "r[b]", "['1', '', '2']", "r[city]",
                     "['Oslo', 'Oslo', 'Oslo']", "r[note]", "['a', '', 'bc']"),
               NAMES("shared r[a]", "['5']", "r[b]", "['1', '', '2']", "shared r[city]", "['Oslo']",
                     "r[note]", "['a', '', 'bc']"),
               NAMES("r:n", "r:seen", "r:city", "r:note"));
    check_same(READ(", 'format': 'xdl'", "{'name': 'x', 'type': 'token', 'from': 'C1..C4'}"),
               NAMES("r[C1]", "['a,b', '']", "r[C3]", "['c:2,d', 'c:2,d']", "r[C4]", "['', 'e']"),
               NAMES("r[C1]", "['a,b', '']", "shared r[C3]", "['c:2,d']", "r[C4]", "['', 'e']"),
               NAMES("r:x"));
}

TEST(shared_records_and_bags_are_repeated) {
    check_same(READ("", "{'name': 'x', 'type': 'id'}") "," INPUT("rows", "[-1]")
                   Y("neg", "'rows'", ""),
               NAMES("r:$records", "['4', '4']"),
               NAMES("shared r:$records", "['4']", "rows", "[0, 0]"), NAMES("r:x"));
    check_same(NODE("x", "placeholder", "", ", 'shape': [-1], 'dtype': 'id', 'sparse': true")
                   INPUT("rows", "[-1]") Y("neg", "'rows'", ""),
               NAMES("x", "{'values': [[3, 4], [3, 4]], 'weights': [[2, 1], [2, 1]],"
                          " 'positions': [[1, 5], [1, 5]]}"),
               NAMES("shared x", "{'values': [[3, 4]], 'weights': [[2, 1]], 'positions': [[1, 5]]}",
                     "rows", "[0, 0]"),
               NAMES("x"));
}

// A node whose name starts with "once" is row-wise, and one that starts with "each" is not.
// clang-format off
static const char *const many_ops[] = {
    INPUT("x", "[-1, 40]") INPUT("rows", "[-1]")
    NODE("bags", "placeholder", "", ", 'shape': [-1], 'dtype': 'id', 'sparse': true")
    NODE("table", "embedding_table", "", ", 'dim': 8")
    NODE("w", "variable", "", ", 'shape': [40, 3], 'init': {'type': 'glorot_uniform'}")
    NODE("two", "constant", "", ", 'value': 2")
    NODE("once/pooled", "embedding", "'table', 'bags'", ", 'combiner': 'mean'")
    NODE("once/steps", "sequence_embedding", "'table', 'bags'", ", 'max_length': 5")
    NODE("once/cross", "cross", "'bags', 'bags'", "")
    NODE("once/scaled", "mul", "'x', 'two'", "")
    NODE("once/tanh", "tanh", "'x'", "")
    NODE("once/cube", "reshape", "'x'", ", 'shape': [-1, 5, 8]")
    NODE("once/turned", "transpose", "'once/cube'", ", 'perm': [0, 2, 1]")
    NODE("once/squares", "matmul", "'once/cube', 'once/turned'", "")
    NODE("once/product", "matmul", "'x', 'w'", "")
    NODE("once/dot", "dense", "'x'", ", 'units': 1")
    NODE("once/wide", "dense", "'x'", ", 'units': 150, 'activation': 'sigmoid'")
    NODE("once/mlp", "mlp", "'x'", ", 'units': [33, 4], 'activation': 'dice', 'dropout': 0.5")
    NODE("once/crossed", "cross_layer", "'x'", ", 'layers': 2")
    NODE("once/sum", "reduce_sum", "'x'", ", 'axis': 1")
    NODE("once/mean", "reduce_mean", "'once/cube'", ", 'axis': 1")
    NODE("once/soft", "softmax", "'x'", "")
    NODE("once/unit", "l2_normalize", "'x'", ""),

    NODE("once/layer", "layer_norm", "'x'", "")
    NODE("once/batch", "batch_norm", "'x'", "")
    NODE("once/fm", "fm", "'once/cube'", "")
    NODE("once/pairs", "dot_interaction", "'once/cube'", "")
    NODE("once/self", "self_attention", "'once/cube', 'once/steps:mask'", ", 'heads': 2")
    NODE("once/target", "target_attention", "'once/pooled', 'once/cube', 'once/steps:mask'", ", 'units': [4]")
    NODE("once/joined", "concat", "'x', 'once/pooled'", "")
    NODE("once/cut", "slice", "'x'", ", 'axis': 1, 'stop': 3")
    NODE("each/entry", "gather", "'table', 'bags'", "")
    NODE("each/sum", "reduce_sum", "'x'", ", 'axis': 0")
    NODE("each/soft", "softmax", "'x'", ", 'axis': 0")
    NODE("each/unit", "l2_normalize", "'x'", ", 'axis': -2")
    NODE("each/stacked", "concat", "'x', 'x'", ", 'axis': 0")
    NODE("each/cut", "slice", "'x'", ", 'start': 1")
    NODE("each/halves", "reshape", "'x'", ", 'shape': [-1, 20]")
    NODE("each/turned", "transpose", "'once/cut'", "")
    NODE("each/gram", "matmul", "'x', 'x'", ", 'transpose_b': true")
    NODE("each/slope", "gradient", "'once/mlp', 'x'", "")
    Y("add", "'once/sum', 'rows'", "")};
// clang-format on

static char *fetch_json(const test_model *model, const char *const *feeds, const weft_value *values,
                        const char *fetch) {
    weft_call *call = test_model_prepare(model, feeds, NAMES(fetch));
    char *json = NULL;
    CHECK_OK(weft_call_run(call, values, NULL));
    CHECK_OK(weft_value_to_json(weft_call_result(call, 0), &json));
    weft_call_free(call);
    return json;
}

static void check_every_node(const test_model *model) {
    enum { ROWS = 37, WIDTH = 40, BAG = 3 };
    float x[ROWS * WIDTH];
    uint64_t ids[ROWS * BAG], seed = 1;
    int32_t offsets[ROWS + 1];
    for (size_t i = 0; i < WF_COUNT(x); i++)
        x[i] = i < WIDTH ? (float)test_uniform(&seed) - 0.5F : x[i - WIDTH];
    for (size_t i = 0; i < WF_COUNT(ids); i++)
        ids[i] = i % BAG;
    for (int32_t i = 0; i <= ROWS; i++)
        offsets[i] = i * BAG;
    weft_value values[] = {{.type = {WEFT_DENSE, WEFT_FLOAT32, 2, {ROWS, WIDTH}}, .data = x},
                           {{WEFT_SPARSE, WEFT_ID, 1, {ROWS}}, ids, offsets, NULL, NULL},
                           VECTOR(WEFT_FLOAT32, ROWS, x)};
    const wf_graph *graph = model->session->graph;
    for (size_t i = 0; i < graph->node_count; i++) {
        const wf_node *node = graph->nodes[i];
        if (node->input_count == 0)
            continue;
        if (wf_node_is_row_wise(node) != (strncmp(node->name, "each", 4) != 0))
            FAIL("%s is misjudged", node->name);
        values[0].type.shape[0] = values[1].type.shape[0] = ROWS;
        char *repeated = fetch_json(model, NAMES("x", "bags", "rows"), values, node->name);
        values[0].type.shape[0] = values[1].type.shape[0] = 1;
        char *shared =
            fetch_json(model, NAMES("shared x", "shared bags", "rows"), values, node->name);
        if (strcmp(shared, repeated) != 0)
            FAIL("%s differs when its row is shared", node->name);
        weft_text_free(repeated);
        weft_text_free(shared);
    }
}

TEST(sharing_a_row_changes_no_bits) {
    static const char *const kernels[] = {NULL, "portable"};
    char *nodes = NULL;
    CHECK(asprintf(&nodes, "%s%s", many_ops[0], many_ops[1]) > 0);
    for (size_t i = 0; i < WF_COUNT(kernels); i++) {
        test_model model =
            test_model_open(nodes, (test_machine){.kernels = kernels[i], .threads = i + 1});
        check_every_node(&model);
        test_model_close(&model);
    }
    free(nodes);
}

static weft_error *count_rows(weft_invocation *invocation) {
    const weft_value *x = weft_invocation_input(invocation, 0);
    *(int64_t *)weft_invocation_user(invocation) = x->type.shape[0];
    return weft_invocation_set_output(invocation, 0, x);
}

TEST(a_custom_op_sees_every_row) {
    int64_t rows = 0;
    weft_registry *registry = NULL;
    weft_op_definition op = {.size = sizeof op,
                             .name = "count",
                             .doc = "x.",
                             .inputs = NAMES("x"),
                             .run = count_rows,
                             .pure = true,
                             .user = &rows};
    CHECK_OK(weft_registry_create(&registry));
    CHECK_OK(weft_registry_add_op(registry, &op));
    test_model model =
        test_model_open(INPUT("x", "[-1]") INPUT("rows", "[-1]") Y("count", "'x'", ""),
                        (test_machine){.registry = registry});
    CHECK_OK(engine_run(&model, NAMES("shared x", "[1]", "rows", "[0, 0, 0]"), NAMES("y")));
    CHECK(rows == 3);
    test_model_close(&model);
    weft_registry_free(registry);
}

TEST(shared_work_comes_before_the_repeat) {
    wf_graph *graph = engine_graph(
        READ("", "{'name': 'user', 'type': 'token'}, {'name': 'price', 'type': "
                 "'float32'}") "," NODE("table", "embedding_table", "", ", 'dim': 4")
            NODE("e", "embedding", "'table', 'r:user'", "")
                NODE("tower", "mlp", "'e'", ", 'units': [4, 2]") Y("mul", "'tower', 'r:price'", ""),
        NULL);
    wf_arena arena = {0};
    wf_request request = {0};
    wf_plan *plan = NULL;
    const wf_strings feeds = {NAMES("shared r[user]", "r[price]"), 2};
    CHECK_OK(wf_request_set_feeds(&request, graph, &arena, feeds));
    CHECK_OK(wf_request_add_fetches(&request, graph, &arena, (wf_strings){NAMES("y"), 1}));
    CHECK_OK(wf_plan_create(graph, &request, &plan));
    size_t repeats = 0;
    for (size_t i = 0; i < plan->program.node_count; i++) {
        const wf_node *node = plan->program.nodes[i];
        if (strcmp(node->op->name, "repeat_rows") != 0)
            continue;
        CHECK_TEXT(node->inputs[1].node->origin->name, "tower");
        repeats++;
    }
    CHECK(repeats == 1);
    wf_plan_free(plan);
    wf_arena_free(&arena);
    wf_graph_release(graph);
}

// ---- Servers and loops

static void save_model(const char *nodes, const char *path) {
    test_model model = test_model_open(nodes, (test_machine){0});
    CHECK_OK(weft_session_save(model.session, path, NULL));
    test_model_close(&model);
}

TEST(a_servers_fields_follow_their_names_across_a_reload) {
#define PAIR(from, fallback)                                                                       \
    READ("", "{'name': 'n', 'type': 'int64', 'from': " from ", 'default': " fallback "}")
    save_model(PAIR("['a', 'b']", "7"), "first");
    save_model(PAIR("['b', 'a']", "8"), "swapped");
    save_model(PAIR("['b', 'c']", "9"), "lacking");
    weft_server *server = NULL;
    weft_call *by_field = NULL, *by_record = NULL;
    CHECK_OK(weft_server_open("first", NULL, &server));
    CHECK_OK(
        weft_server_prepare(server, NAMES("shared r[a]", "r[b]"), 2, NAMES("r:n"), 1, &by_field));
    CHECK_OK(weft_server_prepare(server, NAMES("r:$records"), 1, NAMES("r:n"), 1, &by_record));
    const weft_string texts[] = {TEXT("2"), TEXT("")}, line = TEXT("3,");
    const weft_value fields[] = {VECTOR(WEFT_INT64, 1, &(int64_t){1}),
                                 VECTOR(WEFT_STRING, 2, texts)};
    const weft_value records = VECTOR(WEFT_STRING, 1, &line);
    check_run(by_field, fields, "[[1, 2], [1, 7]]");
    check_run(by_record, &records, "[[3, 7]]");

    CHECK_FAILS(weft_server_reload(server, "lacking", NULL), "no field called \"a\"");
    check_run(by_field, fields, "[[1, 2], [1, 7]]");
    check_run(by_record, &records, "[[3, 7]]");

    CHECK_OK(weft_server_reload(server, "swapped", NULL));
    const weft_value wrong[] = {fields[1], fields[1]};
    CHECK_FAILS(weft_call_run(by_field, wrong, NULL), "a shared feed has one row, not 2");
    check_run(by_field, fields, "[[2, 1], [8, 1]]");
    check_run(by_record, &records, "[[3, 8]]");
    weft_server_free(server);
}

static weft_error *feed_target(weft_step *step, void *user) {
    step->feeds[0] = (weft_value)VECTOR(WEFT_STRING, 1, user);
    return NULL;
}

TEST(a_loops_hook_can_feed_fields) {
    // clang-format off
    static const char graph[] =
        "{'weft': 1, 'collections': {'train': ['y'], 'metrics': ['loss']}, 'nodes': ["
        READ("", "{'name': 'target', 'type': 'float32', 'map': {'yes': 4}}") ","
        NODE("w", "variable", "", ", 'shape': [1, 1], 'init': 0")
        NODE("loss", "mean_squared_error", "'w', 'r:target'", "")
        Y("sgd", "'loss'", ", 'learning_rate': 0.25") "]}";
    // clang-format on
    char *json = engine_json(graph);
    test_write_file("graph.json", json);
    free(json);
    test_model model = engine_open("graph.json", NULL);
    weft_loop_options loop = {.size = sizeof loop,
                              .steps = 2,
                              .user = &(weft_string)TEXT("yes"),
                              .before_step = feed_target,
                              .feeds = NAMES("r[target]"),
                              .feed_count = 1};
    CHECK_OK(weft_train(model.context, &loop, NULL));
    CHECK_FETCH(&model, "w", "[[3.0]]");
    test_model_close(&model);
}

// ---- The list

TEST(lists_the_feeds_that_fetches_need) {
    // clang-format off
    static const char nodes[] =
        READ("", "{'name': 'label', 'type': 'float32'}, {'name': 'x', 'type': 'float32'},"
                 "{'name': 'z', 'type': 'float32', 'from': ['x', 'z'], 'default': 0}") ","
        INPUT("unused", "[]") INPUT("p", "[-1, 2]") Y("add", "'r:x', 'r:z', 'p'", "");
    // clang-format on
    weft_graph *graph = NULL;
    const weft_feed_info *const *feeds = NULL;
    CHECK_OK(test_model_parse(nodes, &graph));
    CHECK_FAILS(weft_graph_list_feeds(graph, NULL, 0, &feeds), "no collection called \"predict\"");
    CHECK_FAILS(weft_graph_list_feeds(graph, NAMES("nothing"), 1, &feeds), "\"nothing\"");
    CHECK_OK(weft_graph_list_feeds(graph, NAMES("y"), 1, &feeds));
    weft_graph_free(graph);
    CHECK(feeds[0] && feeds[1] && feeds[2] && !feeds[3]);
    CHECK_TEXT(feeds[0]->name, "r[x]");
    CHECK(!feeds[0]->optional && feeds[0]->type.dtype == WEFT_STRING);
    CHECK_TEXT(feeds[1]->field, "z");
    CHECK(feeds[1]->optional);
    CHECK_TEXT(feeds[2]->name, "p");
    CHECK(!feeds[2]->field && !feeds[2]->optional && feeds[2]->type.shape[1] == 2);
    weft_feeds_free(feeds);
}
