// Worked examples of the lookups' rules, and of what they refuse.
#include "base/memory.h"
#include "tests/ops/model.h"

// Row i is [10^i], so that a result's digits show which rows were read.
#define TABLE                                                                                      \
    NODE("t", "embedding_table", "", ", 'dim': 1, 'rows': 4, 'init': [[1], [10], [100], [1000]]")
#define BAGS(values, more) TABLE NODE("b", "sparse_constant", "", ", 'values': " values more)
#define DENSE(dtype, value)                                                                        \
    TABLE NODE("b", "constant", "", ", 'dtype': '" dtype "', 'value': " value)
#define LOOK(op, more) Y(op, "'t', 'b'", more)
#define MASK(value) NODE("m", "constant", "", ", 'value': " value)

typedef struct {
    const char *nodes;
    const char *fetch;
    const char *text; // the result as JSON, or part of the error's message
} lookup_example;

// clang-format off
static const lookup_example results[] = {
    {BAGS("[[0, 1, 0, 2], [0]]", "") LOOK("embedding", ", 'combiner': 'mean', 'padding_id': 0"),
     "y", "[[55.0], [0.0]]"},
    {DENSE("int32", "[[-1, 2], [3, 1]]") LOOK("embedding", ", 'padding_id': -1, 'default_id': 0"),
     "y", "[[[1.0], [100.0]], [[1000.0], [10.0]]]"},
    {BAGS("[[9, -1, 1], [1, 2, 9]]", "")
     LOOK("embedding", ", 'combiner': 'count_mean', 'max_length': 2, 'invalid': 'drop', 'default_id': 3"),
     "y", "[[1000.0], [55.0]]"},
    {BAGS("[[1, 2]]", ", 'weights': [[3e30, 4e30]]") LOOK("embedding", ", 'combiner': 'sqrtn'"),
     "y", "[[86.0]]"},
    {BAGS("[[1, 2, 3, 0], [2]]", "") LOOK("embedding", ", 'max_length': 2, 'keep': 'last', 'padding_id': 0"),
     "y", "[[1100.0], [100.0]]"},
    {BAGS("[[1, 2, 3], [2]]", ", 'weights': [[1, 2, 3], [4]]")
     LOOK("embedding", ", 'combiner': 'tile', 'max_length': 2, 'keep': 'reversed'"),
     "y", "[[3000.0, 200.0], [400.0, 0.0]]"},
    {BAGS("[[[1], []], [[2, 3], [0]]]", "") LOOK("embedding", ", 'combiner': 'tile', 'max_length': 2"),
     "y", "[[[10.0, 0.0], [0.0, 0.0]], [[100.0, 1000.0], [1.0, 0.0]]]"},
    {BAGS("[[0, 2, 3]]", "") LOOK("embedding", ", 'max_norm': 20"), "y", "[[41.0]]"},

    {BAGS("[[0, 1, 9, 2], []]", "")
     LOOK("sequence_embedding", ", 'max_length': 4, 'padding_id': 0, 'invalid': 'drop', 'default_id': 0"),
     "y:mask", "[[0.0, 1.0, 0.0, 1.0], [1.0, 0.0, 0.0, 0.0]]"},
    {BAGS("[[1, 0, 2, 0], [0]]", "") LOOK("sequence_embedding", ", 'max_length': 4, 'padding_id': 0"),
     "y:lengths", "[3, 0]"},
    {BAGS("[[[1, 2], [0, 2], [3, 4]], []]", ", 'dtype': 'id128'")
     Y("pad_sparse", "'b'", ", 'max_length': 2, 'keep': 'last', 'padding_id': [0, 2]"),
     "y:ids", "[[[1, 2], [3, 4]], [[0, 0], [0, 0]]]"},
    {DENSE("int64", "[[1, 99, 2]]") MASK("[[2, 0, 1]]") Y("padded_embedding", "'t', 'b', 'm'", ""),
     "y", "[[120.0]]"},
    {DENSE("int64", "[[1, 3, 2]]") MASK("[[2, 0, 1]]") NODE("e", "padded_embedding", "'t', 'b', 'm'", "")
     Y("gradient", "'e', 'm'", ""), "y", "[[10.0, 0.0, 100.0]]"},
    {BAGS("[[3, 1], [], [3]]", ", 'weights': [[2, 2], [], [2]]") LOOK("gather", ""),
     "y", "[[1000.0], [10.0], [1000.0]]"},
    {BAGS("[[3, 1], [2]]", "") NODE("a", "embedding", "'t', 'b'", ", 'max_norm': 50")
     NODE("c", "embedding", "'t', 'b'", ", 'combiner': 'mean'") NODE("s", "add", "'a', 'c'", "")
     Y("gradient", "'s', 't'", ""), "y:rows", "[[0.5], [1.5], [1.0]]"},

    {DENSE("int32", "[[7, 7], [-1, 0]]") Y("by_field", "'b'", ""),
     "y", "[[[0, 7], [1, 7]], [[0, 18446744073709551615], [1, 0]]]"},
    {DENSE("id", "[[1, 1, 0]]") Y("by_field", "'b'", ", 'sizes': 10"), "y", "[[1, 11, 20]]"},
    {BAGS("[[[0], [0, 2]], [[], [1]]]", ", 'weights': [[[2], [3, 4]], [[], [5]]]")
     NODE("f", "by_field", "'b'", ", 'sizes': [1, 3]") Y("embedding", "'t', 'f'", ""),
     "y", "[[[2.0], [4030.0]], [[0.0], [500.0]]]"},
};

static const lookup_example refusals[] = {
    {BAGS("[[1]]", "") LOOK("embedding", ", 'combiner': 'tile'"), "y", "\"tile\" needs a \"max_length\""},
    {BAGS("[[1]]", "") LOOK("embedding", ", 'keep': 'last'"), "y", "\"keep\" needs a \"max_length\""},
    {BAGS("[[1]]", "") LOOK("sequence_embedding", ", 'max_length': 2147483648"), "y", "below 2^31"},
    {BAGS("[[1]]", "") LOOK("embedding", ", 'default_id': 4"), "y", "ids go from 0 to 3"},
    {BAGS("[[1]]", "") LOOK("embedding", ", 'padding_id': [1, 2]"), "y", "\"padding_id\": expected one id"},
    {BAGS("[[1, 4]]", "") LOOK("embedding", ", 'combiner': 'mean'"), "y", "id 4 is outside"},
    {BAGS("[[1, 4]]", "") LOOK("gather", ""), "y", "id 4 is outside"},
    {DENSE("id", "[[1]]") LOOK("sequence_embedding", ", 'max_length': 2"), "y", "must be sparse"},
    {DENSE("id", "[[1]]") MASK("[[1, 1]]") Y("padded_embedding", "'t', 'b', 'm'", ""),
     "y", "the mask has shape [1, 2], but the ids have [1, 1]"},
    {DENSE("id", "[1]") Y("by_field", "'b'", ""), "y", "must have shape [B, F]"},
    {DENSE("id", "[[1, 2]]") Y("by_field", "'b'", ", 'sizes': [5]"), "y", "1 \"sizes\" for 2 fields"},
    {DENSE("id", "[[1, 2]]") Y("by_field", "'b'", ", 'sizes': [5, 0]"), "y", "at least 1"},
    {DENSE("id", "[[1, 2]]") Y("by_field", "'b'", ", 'sizes': 4611686018427387904"), "y", "less than 2^63"},
    {DENSE("id", "[[1, 2]]") Y("by_field", "'b'", ", 'sizes': [5, 2]"), "y", "id 2 is outside field 1"},
};
// clang-format on

TEST(lookups_follow_their_rules) {
    for (const lookup_example *e = results; e < results + WF_COUNT(results); e++) {
        char *json = NULL;
        CHECK_OK(test_model_run_json(e->nodes, NULL, e->fetch, &json));
        CHECK_TEXT(json, e->text);
        weft_text_free(json);
    }
}

TEST(lookups_say_why_they_refuse) {
    for (const lookup_example *e = refusals; e < refusals + WF_COUNT(refusals); e++) {
        weft_graph *graph = NULL;
        char *json = NULL;
        weft_error *error = test_model_parse(e->nodes, &graph);
        weft_graph_free(graph);
        CHECK_FAILS(error ? error : test_model_run_json(e->nodes, NULL, e->fetch, &json), e->text);
    }
}

TEST(fed_positions_must_increase) {
    test_model model = test_model_open(
        NODE("b", "placeholder", "", ", 'dtype': 'id', 'shape': [-1], 'sparse': true")
            Y("pad_sparse", "'b'", ", 'max_length': 2"),
        (test_machine){0});
    weft_call *call = test_model_prepare(&model, NAMES("b"), NAMES("y:ids"));
    const int32_t positions[][2] = {{-1, 0}, {1, 1}};
    for (size_t i = 0; i < WF_COUNT(positions); i++) {
        weft_value bags = {.type = {.kind = WEFT_SPARSE, .dtype = WEFT_ID, .rank = 1, .shape = {1}},
                           .data = (const uint64_t[]){5, 6},
                           .offsets = (const int32_t[]){0, 2},
                           .positions = positions[i]};
        CHECK_FAILS(weft_call_run(call, &bags, NULL), "must increase");
    }
    weft_call_free(call);
    test_model_close(&model);
}
