// What an op says of inputs that it cannot take.
#include "tests/ops/model.h"

static weft_error *run(const char *nodes) {
    weft_graph *graph = NULL;
    weft_error *refused = test_model_parse(nodes, &graph);
    weft_graph_free(graph);
    if (refused)
        return refused;
    char *result = NULL;
    weft_error *error = test_model_run_json(nodes, NULL, "y", &result);
    weft_text_free(result);
    return error;
}

#define INTS(name, value) NODE(name, "constant", "", ", 'dtype': 'int32', 'value': " value)
#define SEGMENTS(ids, ends, weights)                                                               \
    INTS("ids", ids)                                                                               \
    INTS("ends", ends)                                                                             \
    INTS("weights", weights) Y("sparse_from_segments", "'ids', 'ends', 'weights'", "")

TEST(segments_must_cover_their_ids_in_order) {
    CHECK_OK(run(SEGMENTS("[5, 6]", "[0, 2]", "[1, 2]")));
    CHECK_FAILS(run(SEGMENTS("[[5, 6]]", "[2]", "[1, 2]")), "must be vectors");
    CHECK_FAILS(run(SEGMENTS("[5, 6]", "[2]", "[1]")), "the weights have shape [1]");
    CHECK_FAILS(run(SEGMENTS("[5, 6]", "[2, 1]", "[1, 2]")), "end 1 is 1, but must be from 2");
    CHECK_FAILS(run(SEGMENTS("[5, 6]", "[3]", "[1, 2]")), "end 0 is 3");
    CHECK_FAILS(run(SEGMENTS("[5, 6]", "[1]", "[1, 2]")), "end at 1, but there are 2 ids");
}

#define GIVEN_TEXT(op, inputs)                                                                     \
    NODE("text", "constant", "", ", 'dtype': 'string', 'value': ['a']")                            \
    INTS("n", "[1]") NODE("t", "embedding_table", "", ", 'dim': 1") Y(op, inputs, "")

TEST(a_wrong_input_is_told_what_it_must_be) {
    CHECK_FAILS(run(GIVEN_TEXT("sparse_from_segments", "'n', 'text'")), "must be int32 or int64");
    CHECK_FAILS(run(GIVEN_TEXT("sparse_from_segments", "'n', 'n', 'text'")),
                "must be float32, int32 or int64");
    CHECK_FAILS(run(GIVEN_TEXT("embedding", "'t', 'text'")), "must be id, id128, int32 or int64");
    CHECK_FAILS(run(GIVEN_TEXT("shrink", "'text'")), "must be an embedding table");
    CHECK_FAILS(run(GIVEN_TEXT("table_size", "'text'")), "must be a table or vocabulary");
}
