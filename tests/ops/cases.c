#include "tests/ops/cases.h"

#include <math.h>

#include "tests/ops/model.h"

// clang-format off
#define ON_X(shape, kind, op, more) .inputs = {{"x", shape, kind}}, .nodes = Y(op, "'x'", more)
#define ON_A_B(a_shape, b_shape, b_kind, op, more)                                                 \
    .inputs = {{"a", a_shape, SIGNED}, {"b", b_shape, b_kind}}, .nodes = Y(op, "'a', 'b'", more)
#define WEIGHTED_LOSS(op, kind, weight_shape, more)                                                \
    .inputs = {{"x", "B,?3", kind}, {"label", "B,?3", FRACTION}, {"w", weight_shape, POSITIVE}},   \
    .nodes = Y(op, "'x', 'label', 'w'", more)
#define WEIGHTED_BAGS                                                                                     \
    NODE("ids", "constant", "", ", 'dtype': 'id', 'value': [3, 0, 3, 1, 4, 4, 0]")                 \
    NODE("ends", "constant", "", ", 'dtype': 'int32', 'value': [3, 3, 4, 7]")                      \
    NODE("bags", "sparse_from_segments", "'ids', 'ends', 'w'", "")
#define CHOSEN_BY(op, kind)                                                                        \
    .inputs = {{"i", "B,1", kind}, {"j", "3", kind}, {"a", "B,?3", SIGNED}, {"b", "3", SIGNED}},   \
    .nodes = NODE("c", op, "'i', 'j'", "") Y("where", "'c', 'a', 'b'", "")
#define BAGS WEIGHTED_BAGS Y("embedding", "'t', 'bags'", "")
#define LOOKUP(op, more)                                                                           \
    .inputs = {{"t", "5,3", TABLE}, {"w", "7", POSITIVE}},                                         \
    .nodes = WEIGHTED_BAGS Y(op, "'t', 'bags'", more)
#define WORDS                                                                                      \
    NODE("texts", "constant", "", ", 'dtype': 'string', 'value': ['a', 'b', 'c']")                 \
    NODE("ends", "constant", "", ", 'dtype': 'int32', 'value': [2, 2, 3]")                         \
    NODE("words", "sparse_from_segments", "'texts', 'ends', 'w'", "")
#define TRAINED                                                                                    \
    .inputs = {{"t", "5,19", TABLE}, {"v", "19", VARIABLE}, {"i", "B", INDICES}},                  \
    .nodes = NODE("e", "embedding", "'t', 'i'", "") Y("mul", "'e', 'v'", "")

static double sgd_step(double g) {
    return 0.5 * g;
}

static double adagrad_step(double g) {
    return 0.5 * g / (sqrt(2 + g * g) + 0.25);
}

static double nesterov_step(double g) {
    return 0.5 * (g + 0.9 * g);
}

static double rmsprop_step(double g) {
    return 0.5 * g / sqrt(0.1 * g * g + 0.25);
}

static double adam_step(double g) {
    return 0.5 * sqrt(0.25) * g / (sqrt(0.25 * g * g) + 0.25);
}

static double ftrl_step(double g) {
    return g == 0 ? 0 : copysign(0.5, g);
}

const op_case op_cases[] = {
    // ---- Elementwise
    {ON_A_B("B,?7", "B,?7", SIGNED, "add", "")},
    {ON_A_B("B,?1,3", "?1,?5,1", SIGNED, "add", "")},
    {ON_A_B("B,7", "7", SIGNED, "sub", "")},
    {ON_A_B("", "B,?7", SIGNED, "sub", "")},
    {ON_A_B("B,1", "?1,?7", POSITIVE, "div", "")},
    {ON_A_B("B,3", "2,1,3", SIGNED, "mul", "")},
    {.inputs = {{"a", "3", SIGNED}, {"b", "", SIGNED}, {"c", "B,?5,3", SIGNED}},
     .nodes = NODE("sum", "add", "'a', 'b', 'c'", "") Y("mul", "'sum', 'a', 'c', 'a'", "")},
    {ON_X("B,?7", SIGNED, "neg", "")},
    {ON_X("B,?7", SIGNED, "exp", "")},
    {ON_X("B,?7", POSITIVE, "log", "")},
    {ON_X("B,?7", POSITIVE, "sqrt", "")},
    {ON_X("B,?7", SIGNED, "square", "")},
    {ON_X("B,?7", SIGNED, "sigmoid", "")},
    {ON_X("B,?7", SIGNED, "tanh", "")},
    {ON_X("B,?7", SIGNED, "relu", "")},
    {ON_X("B,?7", SIGNED, "signed_log1p", "")},
    {ON_X("B,?7", SIGNED, "clip", ", 'min': -0.5, 'max': 1"), .has_kinks = true},
    {ON_X("B,?7", SIGNED, "cast", ", 'dtype': 'float32'")},
    {.inputs = {{"x", "B,?7", SIGNED}, {"k", "B,?7", HELD}, {"i", "B,?7", INDICES}},
     .nodes = NODE("s", "stop_gradient", "'k'", "") NODE("f", "cast", "'i'", ", 'dtype': 'float32'")
              Y("mul", "'x', 's', 'f'", "")},

    // ---- Comparisons
    {CHOSEN_BY("equal", INDICES)},
    {CHOSEN_BY("not_equal", BINARY)},
    {CHOSEN_BY("less", HELD)},
    {CHOSEN_BY("less_equal", INDICES)},
    {CHOSEN_BY("greater", BINARY)},
    {CHOSEN_BY("greater_equal", HELD)},

    // ---- Reductions
    {ON_X("B,?7", SIGNED, "reduce_sum", "")},
    {ON_X("B,?19,1", SIGNED, "reduce_sum", ", 'axis': 1")},
    {ON_X("B,?3,5", SIGNED, "reduce_sum", ", 'axis': [0, -1], 'keep_dims': true")},
    {ON_X("B,?67", SIGNED, "reduce_sum", ", 'axis': 0")},
    {ON_X("B,?3", SIGNED, "reduce_sum", ", 'axis': []")},
    {ON_X("B,?3,5", SIGNED, "reduce_mean", ", 'axis': 1, 'keep_dims': true")},
    {ON_X("B,3,?2,2,2", SIGNED, "reduce_mean", ", 'axis': [0, 2, 4]")},
    {ON_X("B,?7", SIGNED, "reduce_max", ", 'axis': -1"), .has_kinks = true},
    {ON_X("B,?3,2", SIGNED, "reduce_max", ", 'axis': 1, 'keep_dims': true"), .has_kinks = true},
    {ON_X("B,?7", SIGNED, "softmax", "")},
    {ON_X("B,?3,5", SIGNED, "softmax", ", 'axis': 1")},
    {ON_X("B,?3", SIGNED, "softmax", ", 'axis': 0"), .mixes_rows = true},
    {ON_A_B("B,?3", "B,?3", BINARY, "masked_softmax", "")},
    {ON_A_B("B,?5,3", "B,?5,1", BINARY, "masked_softmax", ", 'axis': 1")},

    // ---- Norms and activations, outside training. norm_test.c has what training does.
    {ON_X("B,?7", SIGNED, "dropout", ", 'rate': 0.5")},
    {ON_X("B,?7", SIGNED, "l2_normalize", "")},
    {ON_X("B,?5,3", SIGNED, "l2_normalize", ", 'axis': 1")},
    {.inputs = {{"x", "B,?3,5", SIGNED}, {"y/alpha", "5", PART}}, .nodes = Y("prelu", "'x'", "")},
    {.inputs = {{"x", "B,?3,5", SIGNED}, {"y/alpha", "5", PART}}, .nodes = Y("dice", "'x'", "")},
    {.inputs = {{"x", "B,7", SIGNED}, {"y/scale", "7", PART}, {"y/offset", "7", PART}},
     .nodes = Y("batch_norm", "'x'", "")},
    {.inputs = {{"x", "B,?2,7", SIGNED}, {"y/scale", "7", PART}, {"y/offset", "7", PART}},
     .nodes = Y("layer_norm", "'x'", ", 'epsilon': 0.1")},

    // ---- Shapes
    {ON_X("B,6", SIGNED, "reshape", ", 'shape': [-1, 2, 3]")},
    {ON_X("B,?3,5", SIGNED, "flatten", "")},
    {ON_X("B,?3,?2", SIGNED, "transpose", ", 'perm': [0, -1, 1]")},
    {ON_X("B,?3,2,2", SIGNED, "transpose", ", 'perm': [1, 2, 0, 3]")},
    {ON_X("B,?7", SIGNED, "transpose", "")},
    {ON_X("B,?7,3", SIGNED, "slice", ", 'axis': 1, 'start': 2, 'stop': -1")},
    {ON_X("B,?7", SIGNED, "slice", ", 'start': -3")},
    {.inputs = {{"a", "B,?3", SIGNED}, {"b", "B,0", SIGNED}, {"c", "B,5", SIGNED}},
     .nodes = Y("concat", "'a', 'b', 'c', 'a'", "")},
    {ON_A_B("B,?7", "3,7", SIGNED, "concat", ", 'axis': 0")},
    {ON_A_B("?5,?7", "B", INDICES, "take", "")},
    {ON_A_B("?5", "B,?3", INDICES, "take", "")},

    // ---- Layers
    {ON_A_B("B,?7", "?7,?19", SIGNED, "matmul", "")},
    {ON_A_B("B,?3,7", "?5,7", SIGNED, "matmul", ", 'transpose_b': true")},
    {ON_A_B("B,?3", "B,?7", SIGNED, "matmul", ", 'transpose_a': true")},
    {ON_A_B("?7,B", "3,?7", SIGNED, "matmul", ", 'transpose_a': true, 'transpose_b': true"),
     .mixes_rows = true},
    {ON_A_B("B,?3,2", "3,5", SIGNED, "matmul", ", 'transpose_a': true")},
    {ON_A_B("B,1,3,?2", "?1,2,?2,3", SIGNED, "matmul", "")},
    {ON_A_B("B,3,?2", "B,?1,2", SIGNED, "matmul", ", 'transpose_b': true")},
    {.inputs = {{"x", "B,?3,7", SIGNED}, {"y/kernel", "7,5", PART}, {"y/bias", "5", PART}},
     .nodes = Y("dense", "'x'", ", 'units': 5, 'activation': 'tanh'")},
    {.inputs = {{"x", "7", SIGNED}, {"y/kernel", "7,3", PART}},
     .nodes = Y("dense", "'x'", ", 'units': 3, 'activation': 'sigmoid', 'bias': false")},
    {.inputs = {{"x", "B,?3,7", SIGNED}, {"y/0/kernel", "7,5", PART}, {"y/0/bias", "5", PART},
                {"y/1/kernel", "5,2", PART}},
     .nodes = Y("mlp", "'x'", ", 'units': [5, 2], 'activation': 'tanh', 'last_activation': 'none'")},
    {.inputs = {{"x0", "B,3", SIGNED}, {"y/0/kernel", "3,3", PART}, {"y/1/bias", "3", PART}},
     .nodes = Y("cross_layer", "'x0'", ", 'layers': 2")},
    {.inputs = {{"x0", "B,5", SIGNED}, {"x", "B,5", SIGNED}, {"y/0/down", "5,2", PART},
                {"y/0/up", "2,5", PART}},
     .nodes = Y("cross_layer", "'x0', 'x'", ", 'rank': 2")},
    {.inputs = {{"q", "B,3", SIGNED}, {"k", "B,?4,3", SIGNED}, {"m", "B,?4", BINARY},
                {"y/0/kernel", "12,5", PART}, {"y/score/kernel", "2,1", PART}},
     .nodes = Y("target_attention", "'q', 'k', 'm'", ", 'units': [5, 2], 'activation': 'sigmoid'")},
    {.inputs = {{"q", "B,3", SIGNED}, {"k", "B,?4,3", SIGNED}, {"m", "B,?4", BINARY},
                {"y/0/bias", "5", PART}, {"y/score/bias", "1", PART}},
     .nodes = Y("target_attention", "'q', 'k', 'm'",
                ", 'units': 5, 'activation': 'tanh', 'softmax': false")},
    {.inputs = {{"x", "B,?3,4", SIGNED}, {"m", "B,?3", BINARY}, {"y/key/kernel", "4,4", PART},
                {"y/value/bias", "4", PART}},
     .nodes = Y("self_attention", "'x', 'm'", ", 'heads': 2, 'causal': true")},
    {ON_X("B,?5,3", SIGNED, "self_attention", "")},
    {ON_X("B,?3,?19", SIGNED, "fm", "")},
    {ON_X("B,?5,?3", SIGNED, "dot_interaction", "")},

    // ---- What fuses
    {.inputs = {{"x", "B,7", SIGNED}, {"w", "7,19", SIGNED}, {"b", "1,19", SIGNED}},
     .nodes = NODE("xw", "matmul", "'x', 'w'", "") NODE("sum", "add", "'b', 'xw'", "")
              Y("sigmoid", "'sum'", "")},
    {.inputs = {{"x", "B,7", SIGNED}, {"w", "19,7", SIGNED}},
     .nodes = NODE("xw", "matmul", "'x', 'w'", ", 'transpose_b': true")
              NODE("most", "slice", "'xw'", ", 'axis': 1, 'start': 1")
              NODE("some", "slice", "'most'", ", 'axis': 1, 'start': -9, 'stop': 99")
              Y("tanh", "'some'", "")},
    {.inputs = {{"x", "B,19", SIGNED}, {"w", "3,19", SIGNED}},
     .nodes = NODE("xw", "matmul", "'x', 'w'", ", 'transpose_b': true")
              Y("slice", "'xw'", ", 'axis': 1, 'start': 2")},
    {.inputs = {{"x", "B,3,5", SIGNED}, {"one", "B,1", HELD}, {"h/kernel", "16,19", PART},
                {"h/bias", "19", PART}},
     .nodes = NODE("pairs", "fm", "'x'", "") NODE("flat", "flatten", "'x'", "")
              NODE("wide", "concat", "'one', 'flat'", "")
              NODE("h", "dense", "'wide'", ", 'units': 19, 'activation': 'relu'")
              NODE("g", "dense", "'h'", ", 'units': 3, 'activation': 'tanh', 'init': 0.05")
              NODE("deep", "dense", "'g'", ", 'units': 1, 'init': [[1], [-2], [0.5]]")
              Y("add", "'pairs', 'deep', 'one'", ""),
     .has_kinks = true},
    {.inputs = {{"a", "B,2,16", SIGNED}, {"b", "B,2,3", SIGNED}, {"c", "B,2,14", SIGNED},
                {"h/kernel", "33,5", PART}},
     .nodes = NODE("wide", "concat", "'a', 'b', 'c'", "")
              NODE("h", "dense", "'wide'", ", 'units': 5, 'bias': false") Y("tanh", "'h'", "")},
    {.inputs = {{"a", "B,?5", SIGNED}, {"b", "B,?5", SIGNED}, {"c", "B,?1", SIGNED}},
     .nodes = NODE("ab", "mul", "'a', 'b'", "") NODE("ac", "mul", "'a', 'c'", "")
              Y("add", "'c', 'ab', 'ac', 'a'", "")},

    // ---- Losses and metrics
    {WEIGHTED_LOSS("sigmoid_cross_entropy", SIGNED, "B,?1", "")},
    {WEIGHTED_LOSS("sigmoid_cross_entropy", SIGNED, "B,?3", ", 'reduction': 'none'")},
    {WEIGHTED_LOSS("softmax_cross_entropy", SIGNED, "B", ", 'reduction': 'none'")},
    {WEIGHTED_LOSS("softmax_cross_entropy", SIGNED, "B,1", "")},
    {.inputs = {{"x", "B,?7", SIGNED}, {"label", "B", INDICES}, {"w", "B,1", POSITIVE}},
     .nodes = Y("sparse_softmax_cross_entropy", "'x', 'label', 'w'", ", 'reduction': 'none'")},
    {ON_A_B("B,?5", "B,?1", INDICES, "sparse_softmax_cross_entropy", "")},
    {ON_A_B("B,?3", "B,?3", SIGNED, "in_batch_softmax", ""), .pairs_rows = true},
    {.inputs = {{"q", "B,?3", SIGNED}, {"items", "B,?3", SIGNED}, {"ids", "B", INDICES}},
     .nodes = Y("in_batch_softmax", "'q', 'items', 'ids'", ", 'temperature': 2, 'reduction': 'none'"),
     .mixes_rows = true, .pairs_rows = true},
    {WEIGHTED_LOSS("log_loss", FRACTION, "3", ", 'reduction': 'none', 'epsilon': 0.05")},
    {WEIGHTED_LOSS("mean_squared_error", SIGNED, "", ", 'reduction': 'sum'")},
    {ON_A_B("B,?3", "B,?3", INDICES, "mean_squared_error", ", 'reduction': 'none'")},
    {.inputs = {{"x", "B,1", SIGNED}, {"label", "B,1", BINARY}, {"w", "B,1", INDICES}},
     .nodes = Y("sigmoid_cross_entropy", "'x', 'label', 'w'", "")},
    {.inputs = {{"score", "B,1", HELD}, {"label", "B,1", BINARY}},
     .nodes = Y("auc", "'score', 'label'", ""), .moves = true},
    {.inputs = {{"x", "B,1", HELD}, {"label", "B,1", BINARY}, {"z", "B,1", INDICES}},
     .nodes = Y("auc", "'x', 'label', 'z'", ""), .moves = true},
    {.inputs = {{"x", "B,1", HELD}, {"label", "B,1", BINARY}, {"z", "B", INDICES}},
     .nodes = Y("grouped_auc", "'x', 'label', 'z'", ""), .moves = true},
    {.inputs = {{"x", "B,?3", HELD}, {"label", "B,?3", BINARY}, {"z", "B,1", INDICES}},
     .nodes = Y("calibration", "'x', 'label', 'z'", ""), .moves = true},
    {.inputs = {{"x", "B,5", HELD}, {"label", "B", INDICES}, {"z", "B", INDICES}},
     .nodes = Y("accuracy", "'x', 'label', 'z'", ""), .moves = true},
    {.inputs = {{"x", "B,1", HELD}, {"label", "B,1", HELD}, {"z", "B,1", INDICES}},
     .nodes = Y("rmse", "'x', 'label', 'z'", ""), .moves = true},
    {.inputs = {{"x", "B,1", HELD}, {"label", "B,1", BINARY}},
     .nodes = NODE("p", "sigmoid", "'x'", "") Y("mean_log_loss", "'p', 'label'", ""),
     .moves = true},

    // ---- Inputs
    {.inputs = {{"x", "3", SIGNED}},
     .nodes = NODE("mock", "mock_dense", "", ", 'shape': [2, 3], 'value': 0.5")
              Y("mul", "'x', 'mock'", "")},
    {.inputs = {{"t", "5,3", TABLE}},
     .nodes = NODE("bags", "mock_sparse", "", ", 'shape': [7, 5]")
              Y("embedding", "'t', 'bags'", "")},
    {.inputs = {{"t", "5,3", TABLE}},
     .nodes = NODE("data", "read", "", ", 'format': 'csv', 'files': ['data.csv'], 'columns': "
                   "[{'name': 'n', 'type': 'float32'}, {'name': 'i', 'type': 'id'}]")
              NODE("e", "embedding", "'t', 'data:i'", "") Y("mul", "'e', 'data:n'", ""),
     .csv = "n,i\n0.5,4\n-1,\n2,1\n0.25,4\n"},
    {.inputs = {{"x", "B,3", HELD}, {"w", "3", SIGNED}},
     .nodes = NODE("same", "callback", "'x'",
                   ", 'function': 'echo', 'outputs': [{'name': 'x', 'shape': [-1, 3]}]")
              Y("mul", "'same', 'w'", "")},
    {.inputs = {{"x", "", SIGNED}},
     .nodes = NODE("n", "range", "", ", 'stop': 2, 'batch_size': 2, 'repeat': 'forever'")
              NODE("rows", "from_tensor", "", ", 'value': [[1, 2], [3, 4]], 'batch_size': 2, "
                   "'repeat': 'forever'")
              NODE("picked", "take", "'rows', 'n'", "") Y("mul", "'picked', 'x'", "")},

    // ---- Tables
    {.inputs = {{"t", "5,19", TABLE}, {"w", "7", POSITIVE}}, .nodes = BAGS},
    {.inputs = {{"w", "7", POSITIVE}},
     .nodes = NODE("t", "embedding_table", "",
                   ", 'dim': 3, 'init': {'type': 'normal', 'stddev': 1}")
              BAGS},
    {.inputs = {{"t", "5,3", TABLE}},
     .nodes = NODE("bags", "sparse_constant", "", ", 'values': [[[1, 1], []], [[4], [0, 2, 1]]], "
                   "'weights': [[[0.5, 2], []], [[-1], [1, 3, 0.25]]]")
              Y("embedding", "'t', 'bags'", "")},
    {.inputs = {{"x", "B,?2,3", SIGNED}},
     .nodes = NODE("counts", "slice", "'x'", ", 'axis': 2, 'start': 0, 'stop': 2")
              NODE("held", "stop_gradient", "'counts'", "") NODE("seen", "square", "'held'", "")
              NODE("row", "concat", "'seen', 'x'", "") NODE("kept", "cvm", "'row'", "")
              NODE("cut", "cvm", "'kept'", ", 'keep_counts': false") Y("mul", "'cut', 'x'", "")},
    {.inputs = {{"x", "B,5", SIGNED}, {"i", "B", INDICES}, {"label", "B", BINARY}},
     .nodes = NODE("t", "click_table", "", ", 'dim': 2") NODE("e", "embedding", "'t', 'i'", "")
              NODE("end", "shrink", "'t'", "") NODE("learn", "click_adagrad", "'y', 'label'", "")
              Y("add", "'e', 'x'", "")},
    {.inputs = {{"t", "5,3", TABLE}, {"i", "B,?3", INDICES}},
     .nodes = Y("embedding", "'t', 'i'", "")},
    {.inputs = {{"t", "5,1", TABLE}, {"i", "B,?3", INDICES}},
     .nodes = NODE("g", "gather", "'t', 'i'", "") NODE("e", "embedding", "'t', 'i'", "")
              Y("mul", "'g', 'e'", "")},
    {.inputs = {{"t", "5,3", TABLE}, {"i", "B", INDICES}},
     .nodes = NODE("size", "table_size", "'t'", "")
              NODE("n", "cast", "'size'", ", 'dtype': 'float32'")
              NODE("g", "gather", "'t', 'i'", "") Y("div", "'g', 'n'", "")},

    // ---- Combiners, sequences and padding
    {LOOKUP("embedding", ", 'combiner': 'mean'")},
    {LOOKUP("embedding", ", 'combiner': 'sqrtn', 'padding_id': 1, 'default_id': 2")},
    {LOOKUP("embedding", ", 'combiner': 'count_mean', 'max_length': 2")},
    {LOOKUP("embedding", ", 'combiner': 'tile', 'max_length': 2, 'keep': 'reversed'")},
    {LOOKUP("embedding", ", 'combiner': 'mean', 'max_norm': 1.4")},
    {LOOKUP("sequence_embedding", ", 'max_length': 4, 'padding_id': 0")},
    {LOOKUP("sequence_embedding", ", 'max_length': 2, 'keep': 'last', 'max_norm': 0.1")},
    {.inputs = {{"t", "5,3", TABLE}, {"w", "7", HELD}},
     .nodes = WEIGHTED_BAGS Y("gather", "'t', 'bags'", "")},
    {.inputs = {{"t", "3,3", TABLE}, {"i", "B,?3", INDICES}},
     .nodes = Y("embedding", "'t', 'i'", ", 'invalid': 'drop', 'padding_id': 1, 'max_norm': 0.1")},
    {.inputs = {{"t", "5,3", TABLE}, {"w", "7", POSITIVE}},
     .nodes = WEIGHTED_BAGS NODE("p", "pad_sparse", "'bags'", ", 'max_length': 2")
              Y("padded_embedding", "'t', 'p:ids', 'p:mask'", ", 'combiner': 'sqrtn'")},
    {.inputs = {{"t", "5,3", TABLE}, {"i", "B,?4", INDICES}, {"m", "B,?4", POSITIVE}},
     .nodes = Y("padded_embedding", "'t', 'i', 'm'", ", 'combiner': 'mean', 'padding_id': 2")},
    {.inputs = {{"t", "5,3", TABLE}, {"i", "B,?4", INDICES}, {"m", "B,?4", BINARY}},
     .nodes = Y("padded_embedding", "'t', 'i', 'm'", "")},
    {.inputs = {{"t", "11,3", TABLE}, {"i", "B,?2", INDICES}},
     .nodes = NODE("f", "by_field", "'i'", ", 'sizes': [6, 5]") Y("embedding", "'t', 'f'", "")},

    // ---- Features
    {ON_X("B,?3", SIGNED, "normalize", ", 'mean': [1, 0, -2], 'variance': [4, 0, 0.25]")},
    {.inputs = {{"t", "5,3", TABLE}, {"x", "B,?3", HELD}},
     .nodes = NODE("i", "bucketize", "'x'", ", 'boundaries': [-1, 0, 0.5, 1]")
              Y("embedding", "'t', 'i'", "")},
    {.inputs = {{"t", "5,3", TABLE}},
     .nodes = NODE("x", "constant", "", ", 'value': [[1, 9], [2, 7], [3, 8], [4, 7]]")
              NODE("i", "quantile_bucketize", "'x'", ", 'buckets': 3")
              Y("embedding", "'t', 'i'", "")},
    {.inputs = {{"t", "5,3", TABLE}, {"w", "3", POSITIVE}},
     .nodes = WORDS NODE("i", "hash_bucket", "'words'", ", 'buckets': 5")
              Y("embedding", "'t', 'i'", "")},
    {.inputs = {{"t", "5,3", TABLE}, {"a", "B,?3", INDICES}, {"b", "B", INDICES}},
     .nodes = NODE("i", "cross", "'a', 'b'", ", 'buckets': 5") Y("embedding", "'t', 'i'", "")},
    {.inputs = {{"w", "3", POSITIVE}},
     .nodes = WORDS NODE("parts", "sparse_parts", "'words'", "") Y("square", "'parts:weights'", "")},
    {.inputs = {{"t", "5,3", TABLE}, {"i", "B,?3", INDICES}},
     .nodes = NODE("u", "unique", "'i'", "") NODE("rows", "gather", "'t', 'u'", "")
              Y("take", "'rows', 'u:index'", "")},

    // ---- Lookups
    {.inputs = {{"t", "5,3", TABLE}, {"w", "3", POSITIVE}},
     .nodes = WORDS NODE("v", "vocabulary", "", ", 'tokens': ['c', 'a']")
              NODE("i", "index_lookup", "'v', 'words'", "") Y("embedding", "'t', 'i'", "")},
    {.inputs = {{"x", "B,3", SIGNED}, {"i", "B,?7", INDICES}},
     .nodes = NODE("v", "vocabulary", "", ", 'dtype': 'int64', 'tokens': [4, 1], 'idf': [2, 3]")
              NODE("bag", "index_lookup", "'v', 'i'", ", 'output': 'tf_idf'")
              Y("mul", "'x', 'bag'", "")},
    {.inputs = {{"x", "B,?3", HELD}, {"i", "B,?3", INDICES}},
     .nodes = NODE("map", "lookup_table", "", ", 'key_dtype': 'int64', 'value_dtype': 'float32', "
                   "'default': 2, 'keys': [1, 3], 'values': [-1, 0.5], 'mutable': true")
              NODE("put", "insert", "'map', 'i', 'x'", "") NODE("drop", "remove", "'map', 'i'", "")
              Y("lookup", "'map', 'i'", "")},

    // ---- Optimizers
    {TRAINED, .optimizer = "'sgd', 'learning_rate': 0.5", .step = sgd_step},
    {TRAINED, .optimizer = "'momentum', 'learning_rate': 0.5, 'nesterov': true", .step = nesterov_step},
    {TRAINED, .optimizer = "'rmsprop', 'learning_rate': 0.5, 'epsilon': 0.25", .step = rmsprop_step},
    {TRAINED, .optimizer = "'adam', 'learning_rate': 0.5, 'beta2': 0.75, 'epsilon': 0.25", .step = adam_step},
    {TRAINED, .optimizer = "'adamw', 'learning_rate': 0.5, 'beta2': 0.75, 'epsilon': 0.25, "
                           "'weight_decay': 0", .step = adam_step},
    {.inputs = {{"t", "5,19", TABLE}, {"v", "19", VARIABLE}, {"i", "B", INDICES}},
     .nodes = NODE("e", "embedding", "'t', 'i'", "") NODE("s", "reduce_sum", "'e'", ", 'axis': 0")
              Y("add", "'s', 'v'", ""),
     .optimizer = "'ftrl', 'learning_rate': 0.5, 'initial_accumulator': 0", .step = ftrl_step},
    // Beside such an accumulator a row's squares vanish, and the step is the gradient.
    {TRAINED, .optimizer = "'rowwise_adagrad', 'learning_rate': 1e4, 'initial_accumulator': 1e8"},
    {TRAINED, .optimizer = "'adagrad', 'learning_rate': 0.5, 'initial_accumulator': 2, "
                           "'epsilon': 0.25", .step = adagrad_step},
    {.nodes = NULL},
};

#define TEN(text) text text text text text text text text text text

const op_case gpu_cases[] = {
    {ON_A_B("B,5,24", "B,1,24", SIGNED, "mul", "")},
    {ON_A_B("B,1", "B,100", POSITIVE, "div", "")},
    {ON_X("B,3,2,8", SIGNED, "transpose", ", 'perm': [0, 2, 1, 3]")},
    {ON_X("B,3,2,6", SIGNED, "transpose", ", 'perm': [0, 2, 1, 3]")},
    {ON_A_B("B,416", "B,13", SIGNED, "concat", "")},
    {ON_A_B("B,1,16", "B,26,16", SIGNED, "concat", ", 'axis': 1")},
    {ON_A_B("B,200", "1,200", SIGNED, "concat", ", 'axis': 0")},
    {.inputs = {{"a", "B,1", SIGNED}, {"b", "B,2", SIGNED}, {"c", "B,5", SIGNED}},
     .nodes = Y("concat", TEN("'a', 'b', 'c', ") "'b', 'c', 'c', 'a'", "")},
    {ON_A_B("7,37", "B,9", INDICES, "take", "")},
    {ON_X("B,301", SIGNED, "normalize", ", 'mean': [" TEN(TEN("1, 2, 3, ")) "4], 'variance': 4")},

    {ON_X("300,37", POSITIVE, "reduce_sum", ", 'axis': 0")},
    {ON_X("B,500", POSITIVE, "reduce_mean", "")},
    {ON_X("2,1100,3", POSITIVE, "reduce_sum", ", 'axis': [0, 1]")},
    {ON_X("3,1100,3", SIGNED, "reduce_max", ", 'axis': 1")},
    {ON_X("B,200", SIGNED, "softmax", "")},
    {ON_A_B("2,21,37", "21,1", BINARY, "masked_softmax", ", 'axis': 1")},
    {ON_X("B,200", SIGNED, "layer_norm", "")},
    {ON_X("2,21,37", SIGNED, "l2_normalize", ", 'axis': 1")},
    {ON_A_B("4200,1", "4200,1", FRACTION, "sigmoid_cross_entropy", "")},
    {ON_A_B("B,200", "B,200", FRACTION, "softmax_cross_entropy", "")},
    {ON_A_B("2,1100", "2", INDICES, "sparse_softmax_cross_entropy", "")},

    {.inputs = {{"x", "300,37", SIGNED}, {"h/kernel", "37,12", PART}, {"y/bias", "1", PART}},
     .nodes = NODE("h", "dense", "'x'", ", 'units': 12, 'activation': 'tanh', 'bias_init': 0.1")
              Y("dense", "'h'", ", 'units': 1, 'activation': 'sigmoid'")},
    {ON_A_B("B,1,21", "B,21,37", SIGNED, "matmul", "")},
    {ON_A_B("B,4,5", "B,5,6", SIGNED, "matmul", "")},
    {ON_A_B("2,1,128,128", "1,2,128,128", HELD, "matmul", "")},
    {ON_X("37,26,16", SIGNED, "fm", "")},
    {ON_X("2,3,300", POSITIVE, "fm", "")},
    {ON_X("B,27,16", SIGNED, "dot_interaction", "")},
    {ON_X("2,27,164", SIGNED, "dot_interaction", "")},
    {ON_X("300,2,4", SIGNED, "dot_interaction", "")},
    {ON_X("2,88,4", SIGNED, "dot_interaction", "")},
    {ON_X("2,89,4", SIGNED, "dot_interaction", "")},
    {.nodes = NULL},
};
// clang-format on
