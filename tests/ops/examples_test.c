// Worked examples: values at the edges, other dtypes, and what is refused.
#include "base/memory.h"
#include "tests/ops/model.h"

#define TYPED(name, dtype, value)                                                                  \
    NODE(name, "constant", "", ", 'dtype': '" dtype "', 'value': " value)
#define FLOATS(name, value) TYPED(name, "float32", value)
#define BY_X(op, inputs, more) NODE("f", op, inputs, more) Y("gradient", "'f', 'x'", "")

typedef struct {
    const char *nodes;
    const char *text; // y as JSON, or part of the error's message
} example;

// clang-format off
static const example results[] = {
    {TYPED("a", "int64", "[9007199254740993, 9223372036854775807]") TYPED("b", "int64", "2")
     Y("add", "'a', 'b'", ""), "[9007199254740995, -9223372036854775807]"},
    {TYPED("a", "int32", "[[3], [-4]]") TYPED("b", "int32", "[5, 1073741824]")
     Y("mul", "'a', 'b'", ""), "[[15, -1073741824], [-20, 0]]"},
    {TYPED("a", "int32", "1") TYPED("b", "int32", "[3]") Y("sub", "'a', 'b'", ""), "[-2]"},
    {FLOATS("x", "[-2.9, 2.9, -2147483648]") Y("cast", "'x'", ", 'dtype': 'int32'"),
     "[-2, 2, -2147483648]"},
    {FLOATS("x", "[-1, 9223372036854775808]") Y("cast", "'x'", ", 'dtype': 'id'"),
     "[18446744073709551615, 9223372036854775808]"},
    {TYPED("x", "id", "[-1]") Y("cast", "'x'", ", 'dtype': 'int32'"), "[-1]"},
    {FLOATS("x", "[-3, 3]") Y("clip", "'x'", ", 'max': 1"), "[-3.0, 1.0]"},
    {FLOATS("x", "[0, 1]") NODE("l", "log", "'x'", "") Y("clip", "'l'", ", 'max': -1"),
     "[null, -1.0]"},
    {FLOATS("x", "[-2, -1, 1, 2]") BY_X("clip", "'x'", ", 'min': -1, 'max': 1"),
     "[0.0, 1.0, 1.0, 0.0]"},
    {FLOATS("x", "[3]") NODE("s", "stop_gradient", "'x'", "") BY_X("mul", "'x', 's'", ""), "[3.0]"},

    {FLOATS("x", "[[2, 1, 2], [0, 1, 0]]") BY_X("reduce_max", "'x'", ", 'axis': 1"),
     "[[0.5, 0.0, 0.5], [0.0, 1.0, 0.0]]"},
    {FLOATS("x", "[[1, -1, 4], [1, 9, 4]]") NODE("r", "sqrt", "'x'", "")
     Y("reduce_max", "'r'", ", 'axis': 1"), "[null, 3.0]"},
    {FLOATS("x", "[[[1, 9], [2, 3]], [[4, 0], [5, 6]]]") Y("reduce_max", "'x'", ", 'axis': [0, 2]"),
     "[9.0, 6.0]"},
    {FLOATS("x", "[[], []]") Y("reduce_mean", "'x'", ", 'axis': 1"), "[0.0, 0.0]"},
    {FLOATS("x", "[[], []]") Y("reduce_max", "'x'", ", 'axis': 1"), "[null, null]"},
    {FLOATS("x", "[1e30, 1e30, -1e30]") Y("softmax", "'x'", ""), "[0.5, 0.5, 0.0]"},
    // The logarithms are NaN and -infinity at the masked places.
    {FLOATS("p", "[[2, -1, 2], [0, -1, 5]]") FLOATS("m", "[[1, 0, -3], [0, 0, 0]]")
     NODE("x", "log", "'p'", "") Y("masked_softmax", "'x', 'm'", ""),
     "[[0.5, 0.0, 0.5], [0.0, 0.0, 0.0]]"},
    {FLOATS("x", "[-3e38, 3e38]") FLOATS("m", "[1, 0]") Y("masked_softmax", "'x', 'm'", ""),
     "[1.0, 0.0]"},
    {FLOATS("x", "[1, 2]") FLOATS("m", "0") BY_X("masked_softmax", "'x', 'm'", ""), "[0.0, 0.0]"},
    {FLOATS("q", "[[1, 2]]") FLOATS("m", "[[]]")
     NODE("k", "constant", "", ", 'value': [], 'shape': [1, 0, 2]")
     Y("target_attention", "'q', 'k', 'm'", ", 'units': 3"), "[[0.0, 0.0]]"},
    {FLOATS("x", "[[[1, 2]]]") FLOATS("m", "[[0]]") Y("self_attention", "'x', 'm'", ""),
     "[[[0.0, 0.0]]]"},
    {FLOATS("x", "[[1e30, -1e30], [0, 1000]]") TYPED("c", "id", "[0, 0]")
     Y("sparse_softmax_cross_entropy", "'x', 'c'", ", 'reduction': 'none'"), "[0.0, 1000.0]"},
    // Where all the items are one, no answer is wrong.
    {FLOATS("x", "[[1], [2]]") TYPED("i", "int32", "[[4], [4]]")
     BY_X("in_batch_softmax", "'x', 'x', 'i'", ""), "[[0.0], [0.0]]"},
    {FLOATS("x", "[[1], [1000], [500]]") TYPED("i", "id128", "[[1, 2], [1, 2], [1, 3]]")
     Y("in_batch_softmax", "'x', 'x', 'i'", ", 'reduction': 'none'"), "[499.0, 0.0, 250000.0]"},
    {FLOATS("x", "[[1], [1000], [500]]")
     NODE("i", "sparse_constant", "", ", 'values': [[9], [9], [3]]")
     Y("in_batch_softmax", "'x', 'x', 'i'", ", 'reduction': 'none'"), "[499.0, 0.0, 250000.0]"},

    {TYPED("a", "string", "[['a', ''], ['bc', 'd']]") TYPED("i", "int32", "[2, 0]")
     NODE("c", "concat", "'a', 'a'", "") NODE("s", "slice", "'c'", ", 'axis': 1, 'start': 1")
     NODE("t", "transpose", "'s'", "") NODE("k", "take", "'t', 'i'", "")
     Y("reshape", "'k'", ", 'shape': [-1]"), "[\"\", \"d\", \"\", \"d\"]"},
    {TYPED("x", "int64", "[[1, 2, 3], [4, 5, 6]]") Y("transpose", "'x'", ""),
     "[[1, 4], [2, 5], [3, 6]]"},
    {TYPED("x", "id128", "[[1, 2], [3, 4]]") Y("slice", "'x'", ", 'start': 1"), "[[3, 4]]"},
    {FLOATS("x", "[1, 2]") Y("slice", "'x'", ", 'start': 5, 'stop': -9"), "[]"},
    {FLOATS("x", "[1, 2]") Y("flatten", "'x'", ""), "[[1.0], [2.0]]"},
    {FLOATS("x", "[[], []]") Y("matmul", "'x', 'x'", ", 'transpose_b': true"),
     "[[0.0, 0.0], [0.0, 0.0]]"},

    {FLOATS("x", "[]") Y("sigmoid_cross_entropy", "'x', 'x'", ""), "0.0"},
    {FLOATS("x", "[[], []]") Y("softmax_cross_entropy", "'x', 'x'", ""), "0.0"},
    {FLOATS("p", "[0, 1]") Y("log_loss", "'p', 'p'", ", 'epsilon': 0"), "0.0"},
    {FLOATS("p", "[0, 1]") NODE("x", "log", "'p'", "") Y("softmax_cross_entropy", "'x', 'p'", ""),
     "0.0"},
    // A confident, right answer still has a gradient.
    {FLOATS("x", "[30, -30]") FLOATS("label", "[1, 0]") FLOATS("big", "1e15")
     NODE("f", "sigmoid_cross_entropy", "'x', 'label'", ", 'reduction': 'sum'")
     NODE("g", "gradient", "'f', 'x', 'big'", "") Y("cast", "'g'", ", 'dtype': 'int32'"),
     "[-93, 93]"},
};

static const example refused_at_load[] = {
    {INPUT("a", "[-1, 2]") INPUT("b", "[3]") Y("add", "'a', 'b'", ""),
     "shapes [-1, 2] and [3] do not broadcast"},
    {INPUT("a", "[-1, 1]") INPUT("b", "[1]") INPUT("c", "[-1]") Y("mul", "'a', 'b', 'c'", ""),
     "would mix samples"},
    {INPUT("a", "[2]") TYPED("b", "int32", "1") Y("sub", "'a', 'b'", ""), "mix float32 and int32"},
    {INPUT("x", "[2]") Y("clip", "'x'", ", 'min': 2, 'max': 1"), "greater than"},
    {INPUT("x", "[2]") Y("cast", "'x'", ", 'dtype': 'string'"), "cannot convert float32 to string"},
    {INPUT("x", "[2]") Y("reduce_sum", "'x'", ", 'axis': -2"), "shape [2] has no axis -2"},
    {INPUT("x", "[2, 2]") Y("reduce_sum", "'x'", ", 'axis': [1, -1]"), "names axis 1 twice"},
    {INPUT("x", "[]") Y("softmax", "'x'", ""), "has no axis -1"},
    {INPUT("x", "[6]") Y("reshape", "'x'", ", 'shape': [-1, 4]"), "cannot reshape [6] to [-1, 4]"},
    {INPUT("x", "[-1, 3]") Y("reshape", "'x'", ", 'shape': [5]"), "cannot reshape [-1, 3] to [5]"},
    {INPUT("x", "[6]") Y("reshape", "'x'", ", 'shape': [-1, -1]"), "ambiguous"},
    {INPUT("x", "[0]") Y("reshape", "'x'", ", 'shape': [-1, 0]"), "ambiguous"},
    {INPUT("x", "[0]") Y("reshape", "'x'", ", 'shape': [4294967296, 4294967296]"),
     "past the limit"},
    {INPUT("x", "[]") Y("flatten", "'x'", ""), "at least 1 axis"},
    {INPUT("x", "[2, 2]") Y("transpose", "'x'", ", 'perm': [0, 0]"), "each axis of [2, 2] once"},
    {INPUT("a", "[2, 2]") INPUT("b", "[3, 2]") Y("concat", "'a', 'b'", ""), "cannot join"},
    {INPUT("x", "[1, 1, 1, 1, 1, 1, 1, 1]") TYPED("i", "int32", "[[0]]") Y("take", "'x', 'i'", ""),
     "more than 8 axes"},
    {INPUT("x", "[2]") Y("matmul", "'x', 'x'", ""), "at least 2 axes"},
    {INPUT("x", "[1, 2]") Y("matmul", "'x', 'x'", ""), "the inner lengths, 2 and 1, differ"},
    {INPUT("a", "[2, 1, 1]") INPUT("b", "[3, 1, 1]") Y("matmul", "'a', 'b'", ""), "batch axes"},
    {INPUT("x", "[2, -1]") Y("dense", "'x'", ", 'units': 1"), "must be known at load"},
    {INPUT("x", "[2]") Y("dense", "'x'", ", 'units': 1, 'bias': false, 'bias_init': 1"),
     "bias_init"},
    {INPUT("x", "[2]") Y("mlp", "'x'", ", 'units': []"), "at least one layer"},
    {INPUT("x", "[2]") Y("mlp", "'x'", ", 'units': [4, -1]"), "each layer needs at least 1"},
    {INPUT("x", "[2]") Y("mlp", "'x'", ", 'units': [9223372036854775807]"), "past the limit"},
    {INPUT("x", "[2]") Y("mlp", "'x'", ", 'units': [2, 2], 'dropout': 1"), "\"dropout\""},
    {INPUT("x", "[2]") Y("mlp", "'x'", ", 'units': 2, 'dropout': 0.5"), "there is only one"},
    {INPUT("x", "[2]") NODE("h", "mlp", "'x'", ", 'units': 2") Y("relu", "'h/1/bias'", ""),
     "no node is called \"h/1/bias\""},
    {INPUT("x", "[2]") Y("cross_layer", "'x'", ", 'layers': 65"), "at most 64"},
    {INPUT("a", "[2]") INPUT("b", "[1]") Y("cross_layer", "'a', 'b'", ""), "the same shape"},
    {INPUT("x", "[-1, 2]") INPUT("m", "[-1]") Y("masked_softmax", "'x', 'm'", ""), "mix samples"},
    {INPUT("x", "[2, 2]") Y("target_attention", "'x', 'x', 'x'", ", 'units': 1"), "[B, T, D]"},
    {INPUT("q", "[2, 2]") INPUT("k", "[2, 2, 3]")
     Y("target_attention", "'q', 'k', 'q'", ", 'units': 1"), "the query is [2, 2], but must be [2, 3]"},
    {INPUT("x", "[1, 2, 3]") Y("self_attention", "'x', 'x'", ""), "must be [1, 2] for sequences"},
    {INPUT("x", "[1, 2, 3]") Y("self_attention", "'x'", ", 'heads': 2"), "2 heads cannot share"},
    {INPUT("x", "[1, 2]") TYPED("c", "int32", "[[0, 1]]")
     Y("sparse_softmax_cross_entropy", "'x', 'c'", ""), "one class for each row"},
    {INPUT("x", "[2]") Y("in_batch_softmax", "'x', 'x'", ""), "both must be [B, D]"},
    {INPUT("x", "[2, 2]") Y("in_batch_softmax", "'x', 'x'", ", 'temperature': 0"), "above 0"},
    {INPUT("x", "[2, 2]") Y("fm", "'x'", ""), "[batch, fields, dim]"},
    {INPUT("x", "[1, 1099511627776, 1]") Y("dot_interaction", "'x'", ""), "2^20 fields"},
    {INPUT("a", "[-1, 1]") INPUT("b", "[-1]") Y("log_loss", "'a', 'b'", ""), "the same shape"},
    {INPUT("a", "[-1, 1]") INPUT("b", "[-1]") Y("log_loss", "'a', 'a', 'b'", ""), "mix samples"},
    {INPUT("a", "[3, 1]") INPUT("b", "[3]") Y("log_loss", "'a', 'a', 'b'", ""),
     "the weight is [3]"},
    {INPUT("x", "[]") Y("softmax_cross_entropy", "'x', 'x'", ""), "at least 1 axis"},
    {INPUT("a", "[-1, 1]") INPUT("b", "[-1]") Y("auc", "'a', 'b'", ""), "the same shape"},
};

// These read a, which is [2, 1], and b, which is [3, 1], though neither is known at load.
#define A_B INPUT("a", "[-1, -1]") INPUT("b", "[-1, -1]")

static const example refused_in_a_run[] = {
    {A_B Y("div", "'a', 'b'", ""), "shapes [2, 1] and [3, 1] do not broadcast"},
    {A_B Y("reshape", "'b'", ", 'shape': [-1, 2]"), "cannot reshape [3, 1] to [-1, 2]"},
    {A_B Y("concat", "'a', 'b'", ""), "cannot join [2, 1] and [3, 1] along axis 1"},
    {A_B Y("matmul", "'a', 'b'", ""), "cannot multiply [2, 1] by [3, 1]"},
    {A_B NODE("m", "matmul", "'a', 'b'", "") Y("relu", "'m'", ""), "node \"m\""},
    {A_B Y("mean_squared_error", "'a', 'b'", ""),
     "the prediction is [2, 1] but the label is [3, 1]"},
    {A_B Y("masked_softmax", "'a', 'b'", ""), "the mask is [3, 1]"},
    {A_B NODE("k", "reshape", "'a'", ", 'shape': [-1, 1, 1]") Y("self_attention", "'k', 'b'", ""),
     "the mask is [3, 1], but must be [2, 1]"},
    {A_B NODE("k", "reshape", "'a'", ", 'shape': [-1, 1, 1]") FLOATS("q", "[[1]]")
     Y("target_attention", "'q', 'k', 'a'", ", 'units': 1"), "the query is [1, 1], but must be [2, 1]"},
    {A_B NODE("c", "cast", "'a'", ", 'dtype': 'int32'")
     Y("sparse_softmax_cross_entropy", "'a', 'c'", ""), "label 2 (element 1 of the batch)"},
    {A_B NODE("c", "cast", "'b'", ", 'dtype': 'int64'")
     Y("sparse_softmax_cross_entropy", "'b', 'c'", ""), "label -1 (element 1 of the batch)"},
    {A_B Y("in_batch_softmax", "'a', 'b'", ""), "the queries number 2 and the items 3"},
    {A_B NODE("i", "cast", "'b'", ", 'dtype': 'id'") Y("in_batch_softmax", "'a', 'a', 'i'", ""),
     "the item ids are [3, 1]"},
    {A_B NODE("i", "sparse_constant", "", ", 'values': [[1], [2, 3]]")
     Y("in_batch_softmax", "'a', 'a', 'i'", ""), "item 1 of the batch has 2 ids"},
    {A_B NODE("i", "sparse_constant", "", ", 'values': [[], []]")
     Y("in_batch_softmax", "'a', 'a', 'i'", ""), "item 0 of the batch has 0 ids"},
    {A_B Y("mean_squared_error", "'a', 'a', 'b'", ""), "the weight is [3, 1]"},
    {A_B Y("auc", "'a', 'b'", ""), "the score is [2, 1] but the label is [3, 1]"},
    {A_B Y("sigmoid_cross_entropy", "'b', 'b'", ""), "label -1.0 (element 1"},
    {A_B Y("log_loss", "'a', 'a'", ""), "a column's \"map\""},
    {A_B NODE("x", "neg", "'b'", "") BY_X("log_loss", "'x', 'b'", ""), "outside [0, 1]"},
    {A_B NODE("i", "cast", "'a'", ", 'dtype': 'int32'") Y("take", "'a', 'i'", ""),
     "index 2 (element 1) is outside the 2 rows"},
    {A_B NODE("i", "cast", "'b'", ", 'dtype': 'int64'") Y("take", "'a', 'i'", ""), "index -1"},
    {A_B Y("cast", "'b'", ", 'dtype': 'int32'"), "(element 2) does not fit in int32"},
    {A_B NODE("i", "cast", "'b'", ", 'dtype': 'int64'") Y("cast", "'i'", ", 'dtype': 'int32'"),
     "2147483648 (element 2) does not fit in int32"},
    {A_B NODE("r", "sqrt", "'b'", "") Y("cast", "'r'", ", 'dtype': 'id'"), "nan (element 1)"},
};
// clang-format on

static void check_results(test_machine machine) {
    for (size_t i = 0; i < WF_COUNT(results); i++) {
        char *json = NULL;
        CHECK_OK(test_machine_run_json(machine, results[i].nodes, NULL, "y", &json));
        CHECK_TEXT(json, results[i].text);
        weft_text_free(json);
    }
}

TEST(edges_and_other_dtypes_give_known_results) {
    check_results((test_machine){0});
}

SERIAL_TEST(a_gpu_gives_the_same_known_results) {
    check_results((test_machine){.on_gpu = true});
}

TEST(what_can_never_fit_is_refused_at_load) {
    for (size_t i = 0; i < WF_COUNT(refused_at_load); i++) {
        weft_graph *graph = NULL;
        weft_error *error = test_model_parse(refused_at_load[i].nodes, &graph);
        weft_code code = weft_error_code(error);
        CHECK_FAILS(error, refused_at_load[i].text);
        CHECK(code == WEFT_BAD_GRAPH);
    }
}

static weft_error *refusal(test_machine machine, const char *nodes) {
    const char *const *feeds = NAMES("a", "[[0], [2]]", "b", "[[0], [-1], [2147483648]]");
    char *json = NULL;
    return test_machine_run_json(machine, nodes, feeds, "y", &json);
}

TEST(what_turns_out_not_to_fit_fails_the_run) {
    for (size_t i = 0; i < WF_COUNT(refused_in_a_run); i++) {
        weft_error *error = refusal((test_machine){0}, refused_in_a_run[i].nodes);
        weft_code code = weft_error_code(error);
        CHECK_FAILS(error, refused_in_a_run[i].text);
        CHECK(code == WEFT_BAD_DATA);
    }
}

SERIAL_TEST(a_gpu_fails_the_run_with_the_same_error) {
    for (size_t i = 0; i < WF_COUNT(refused_in_a_run); i++) {
        weft_error *want = refusal((test_machine){0}, refused_in_a_run[i].nodes);
        weft_error *got = refusal((test_machine){.on_gpu = true}, refused_in_a_run[i].nodes);
        CHECK(got && weft_error_code(got) == WEFT_BAD_DATA);
        CHECK_TEXT(weft_error_message(got), weft_error_message(want));
        weft_error_free(got);
        weft_error_free(want);
    }
}

SERIAL_TEST(a_gpu_repeats_shared_rows_and_copies_fetched_weights) {
    const char *nodes = INPUT("user", "[-1, 2]") INPUT("item", "[-1, 1]")
        NODE("w", "variable", "", ", 'init': [4, 5]") Y("concat", "'user', 'item'", "");
    test_model model = test_model_open(nodes, (test_machine){.on_gpu = true});
    weft_call *call = test_model_prepare(&model, NAMES("shared user", "item"), NAMES("y", "w"));
    const weft_value feeds[] = {
        {.type = {.dtype = WEFT_FLOAT32, .rank = 2, .shape = {1, 2}}, .data = (float[]){1, 2}},
        {.type = {.dtype = WEFT_FLOAT32, .rank = 2, .shape = {2, 1}}, .data = (float[]){7, 8}}};
    const char *const want[] = {"[[1.0, 2.0, 7.0], [1.0, 2.0, 8.0]]", "[4.0, 5.0]"};
    CHECK_OK(weft_call_run(call, feeds, NULL));
    for (size_t i = 0; i < WF_COUNT(want); i++) {
        char *json = NULL;
        CHECK_OK(weft_value_to_json(weft_call_result(call, i), &json));
        CHECK_TEXT(json, want[i]);
        weft_text_free(json);
    }
    test_model_close(&model);
}

// Fusing this sum into fm's gradient would be wrong, though the static shapes are equal.
TEST(a_sum_with_a_gradient_still_broadcasts) {
    const char *nodes = INPUT("x", "[-1, 2, 1]") INPUT("z", "[-1, 2, 1]") NODE("f", "fm", "'x'", "")
        NODE("g", "gradient", "'f', 'x'", "") Y("add", "'g', 'z'", "");
    char *json = NULL;
    CHECK_OK(test_model_run_json(
        nodes, NAMES("x", "[[[1], [2]]]", "z", "[[[10], [20]], [[30], [40]]]"), "y", &json));
    CHECK_TEXT(json, "[[[12.0], [21.0]], [[32.0], [41.0]]]");
    weft_text_free(json);
}
