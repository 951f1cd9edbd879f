// Which nodes a plan runs. cases_test.c checks that fusions keep every bit.
#include <string.h>

#include "api/internal.h"
#include "tests/ops/model.h"

static wf_port find_port(const wf_graph *graph, const char *name) {
    wf_port port;
    CHECK_OK(wf_graph_find_port(graph, name, &port));
    return port;
}

// How many nodes of `op` it takes to compute y, and `also` unless it is NULL, from x.
static size_t planned(const char *nodes, const char *also, const char *op) {
    weft_graph *parsed = NULL;
    CHECK_OK(test_model_parse(nodes, &parsed));
    const wf_graph *graph = wf_from_public_graph(parsed);
    wf_feed feed = {.port = find_port(graph, "x")};
    wf_port fetches[] = {find_port(graph, "y"), find_port(graph, also ? also : "y")};
    wf_request request = {.feeds = &feed, .feed_count = 1, .fetches = fetches, .fetch_count = 2};
    wf_plan *plan = NULL;
    CHECK_OK(wf_plan_create(graph, &request, &plan));
    size_t count = 0;
    for (size_t i = 0; i < plan->program.node_count; i++)
        count += strcmp(plan->program.nodes[i]->op->name, op) == 0;
    wf_plan_free(plan);
    weft_graph_free(parsed);
    return count;
}

// clang-format off
#define LAYER(bias_shape)                                                                          \
    INPUT("x", "[-1, 3]") NODE("w", "variable", "", ", 'shape': [3, 2]")                           \
    NODE("b", "variable", "", ", 'shape': " bias_shape) NODE("xw", "matmul", "'x', 'w'", "")       \
    NODE("sum", "add", "'xw', 'b'", "") Y("relu", "'sum'", "")

static const char deep_fm[] =
    INPUT("x", "[-1, 3, 2]") NODE("pairs", "fm", "'x'", "") NODE("flat", "flatten", "'x'", "")
    NODE("held", "stop_gradient", "'flat'", "") NODE("wide", "concat", "'flat', 'held'", "")
    NODE("h", "dense", "'wide'", ", 'units': 4, 'activation': 'relu'")
    NODE("deep", "dense", "'h'", ", 'units': 1") NODE("logit", "add", "'pairs', 'deep'", "")
    NODE("by_h", "gradient", "'logit', 'h', 'pairs'", "")
    NODE("by_wide", "gradient", "'logit', 'wide', 'pairs'", "")
    Y("gradient", "'logit', 'x', 'pairs'", "");

#define JOINED(units)                                                                              \
    INPUT("x", "[-1, 16]") NODE("squares", "square", "'x'", "")                                    \
    NODE("wide", "concat", "'x', 'squares'", "") NODE("h", "dense", "'wide'", ", 'units': " units) \
    NODE("by_kernel", "gradient", "'h', 'h/kernel', 'h'", "") Y("gradient", "'h', 'x', 'h'", "")

static const char crosses[] =
    INPUT("x", "[-1, 4]") NODE("crossed", "cross_layer", "'x'", ", 'layers': 2")
    Y("gradient", "'crossed', 'x', 'crossed'", "");
// clang-format on

TEST(a_bias_and_an_activation_join_their_product) {
    CHECK(planned(LAYER("[2]"), NULL, "gemm") == 1);
    CHECK(planned(LAYER("[2]"), NULL, "add") == 0);
    CHECK(planned(LAYER("[2]"), NULL, "relu") == 0);
    CHECK(planned(LAYER("[2]"), "xw", "add") == 1);
    CHECK(planned(LAYER("[2]"), "sum", "relu") == 1);
}

TEST(only_a_row_of_values_is_a_bias) {
    CHECK(planned(LAYER("[1, 2]"), NULL, "add") == 0);
    CHECK(planned(LAYER("[1]"), NULL, "add") == 1);
    CHECK(planned(LAYER("[2, 2]"), NULL, "add") == 1);
    CHECK(planned(LAYER("[1, 1, 2]"), NULL, "add") == 1);
}

TEST(the_backward_pass_of_deep_fm_makes_no_extra_pass) {
    CHECK(planned(deep_fm, NULL, "unary_gradient") == 0);
    CHECK(planned(deep_fm, "by_h", "unary_gradient") == 1);
    CHECK(planned(deep_fm, NULL, "slice") == 0);
    CHECK(planned(deep_fm, "by_wide", "slice") == 1);
    CHECK(planned(deep_fm, NULL, "fm_gradient") == 1);
    CHECK(planned(deep_fm, NULL, "add") == 1); // the logit
}

TEST(products_read_around_a_concat_that_nothing_else_needs) {
    CHECK(planned(JOINED("8"), "by_kernel", "concat") == 0);
    CHECK(planned(JOINED("8"), "wide", "concat") == 1);
    CHECK(planned(JOINED("1"), NULL, "concat") == 1);
    CHECK(planned(JOINED("512"), NULL, "concat") == 1);
}

TEST(a_product_that_only_slices_read_becomes_one_for_each) {
    CHECK(planned(JOINED("8"), NULL, "slice") == 0);
    CHECK(planned(JOINED("8"), NULL, "gemm") == 3);
}

TEST(a_sum_absorbs_the_products_that_only_it_reads) {
    CHECK(planned(crosses, NULL, "add_terms") == 3);
    CHECK(planned(crosses, NULL, "mul") == 2); // each is read by a matrix product
}

// clang-format off
static const char joined_inputs[] =
    INPUT("x", "[-1, 2]") INPUT("more", "[-1, 1]") NODE("wide", "concat", "'x', 'more'", "")
    NODE("h", "dense", "'wide'", ", 'units': 2, 'init': 1") Y("gradient", "'h', 'h/kernel', 'h'", "");
// clang-format on

TEST(a_concat_that_is_read_around_still_refuses_inputs_that_do_not_fit) {
    char *result = NULL;
    CHECK_FAILS(test_model_run_json(joined_inputs, NAMES("x", "[[1, 2], [3, 4]]", "more", "[[5]]"),
                                    "y", &result),
                "\"wide\"");
    CHECK_OK(
        test_model_run_json(joined_inputs, NAMES("x", "[[1, 2]]", "more", "[[5]]"), "y", &result));
    CHECK_TEXT(result, "[[8.0, 8.0], [16.0, 16.0], [40.0, 40.0]]");
    weft_text_free(result);
}
