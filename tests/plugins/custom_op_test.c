#include <stdatomic.h>

#include "base/memory.h"
#include "tests/engine/engine.h"

#define X(value) NODE("x", "constant", "", ", 'value': " value)

static weft_registry *registry_of(weft_op_definition op) {
    weft_registry *registry = NULL;
    op.size = sizeof op;
    op.name = "mine";
    CHECK_OK(weft_registry_create(&registry));
    CHECK_OK(weft_registry_add_op(registry, &op));
    return registry;
}

static test_model open_with(weft_op_definition op, const char *nodes) {
    weft_registry *registry = registry_of(op);
    test_model model = test_model_open(nodes, (test_machine){.threads = 2, .registry = registry});
    weft_registry_free(registry);
    return model;
}

static weft_error *load_with(weft_op_definition op, const char *nodes) {
    weft_registry *registry = registry_of(op);
    weft_graph *graph = NULL;
    weft_error *error = test_model_parse_with(registry, nodes, &graph);
    weft_graph_free(graph);
    weft_registry_free(registry);
    return error;
}

// ---- An op that gives a * b, and then a copy of a

typedef struct {
    atomic_int runs, gradients;
} tally;

static weft_error *set_product(weft_invocation *call, size_t output, const weft_value *a,
                               const weft_value *b) {
    void *data = NULL;
    WF_TRY(weft_invocation_allocate_output(call, output, &a->type, &data));
    for (size_t i = 0; i < weft_value_count(a); i++)
        ((float *)data)[i] = ((const float *)a->data)[i] * ((const float *)b->data)[i];
    return NULL;
}

static weft_error *run_product(weft_invocation *call) {
    ((tally *)weft_invocation_user(call))->runs++;
    const weft_value *a = weft_invocation_input(call, 0);
    if (weft_invocation_upstream(call) || weft_invocation_input(call, 2))
        return weft_error_create(WEFT_INVALID_ARGUMENT, "too much is visible");
    if (weft_invocation_wants_output(call, 1))
        WF_TRY(weft_invocation_set_output(call, 1, a));
    return set_product(call, 0, a, weft_invocation_input(call, 1));
}

static weft_error *differentiate_product(weft_invocation *call) {
    ((tally *)weft_invocation_user(call))->gradients++;
    const weft_value *others[] = {weft_invocation_input(call, 1), weft_invocation_result(call, 1)};
    for (size_t i = 0; i < 2; i++)
        if (weft_invocation_wants_output(call, i))
            WF_TRY(set_product(call, i, weft_invocation_upstream(call), others[i]));
    return NULL;
}

static weft_op_definition product(tally *counts) {
    static const char *const inputs[] = {"a", "b", NULL}, *const outputs[] = {"ab", "a", NULL};
    return (weft_op_definition){.inputs = inputs,
                                .outputs = outputs,
                                .run = run_product,
                                .gradient = differentiate_product,
                                .user = counts};
}

#define PRODUCT                                                                                    \
    NODE("a", "variable", "", ", 'init': [2, 3]")                                                  \
    NODE("b", "variable", "", ", 'init': [5, 7]")                                                  \
    NODE("p", "mine", "'a', 'b'", "")                                                              \
    X("[1, 10]")                                                                                   \
    NODE("by_a", "gradient", "'p', 'a', 'x'", "")                                                  \
    NODE("by_copy", "gradient", "'p:a', 'a'", "")                                                  \
    Y("sgd", "'p', 'x'", ", 'learning_rate': 1")

TEST(one_call_gives_the_gradients_by_every_input) {
    tally counts = {0};
    test_model model = open_with(product(&counts), PRODUCT);
    CHECK_FETCH(&model, "p:ab", "[10.0, 21.0]");
    CHECK_FETCH(&model, "p:a", "[2.0, 3.0]");
    CHECK_FETCH(&model, "by_a", "[5.0, 70.0]");
    counts.gradients = 0;
    CHECK_FETCH(&model, "y", "null");
    CHECK(counts.gradients == 1);
    CHECK_FETCH(&model, "a", "[-3.0, -67.0]");
    CHECK_FETCH(&model, "b", "[3.0, -23.0]");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("by_copy")), "there is no gradient for mine");
    test_model_close(&model);
}

static weft_error *do_nothing(weft_invocation *call) {
    (void)call;
    return NULL;
}

static weft_error *give_a_scalar(weft_invocation *call) {
    return weft_invocation_set_output(call, 0, &(weft_value){.data = &(float){1}});
}

TEST(a_bad_gradient_changes_nothing) {
    struct {
        weft_function *gradient;
        const char *message;
    } cases[] = {
        {NULL, "there is no gradient for mine"},
        {do_nothing, "node \"p\" (mine): the gradient by \"a\": it was not set"},
        {give_a_scalar, "the gradient by \"a\": it must be float32 [2], not float32 []"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        tally counts = {0};
        weft_op_definition op = product(&counts);
        op.gradient = cases[i].gradient;
        test_model model = open_with(op, PRODUCT);
        CHECK_FAILS(engine_run(&model, NULL, NAMES("y")), cases[i].message);
        CHECK_FETCH(&model, "a", "[2.0, 3.0]");
        test_model_close(&model);
    }
}

TEST(only_a_pure_op_is_folded) {
    for (int pure = 0; pure <= 1; pure++) {
        tally counts = {0};
        weft_op_definition op = product(&counts);
        op.pure = pure;
        test_model model = open_with(op, X("[2]") Y("mine", "'x', 'x'", ""));
        weft_call *call = test_model_prepare(&model, NULL, NAMES("y"));
        for (int i = 0; i < 3; i++)
            CHECK_OK(weft_call_run(call, NULL, NULL));
        CHECK(counts.runs == (pure ? 1 : 3));
        test_model_close(&model);
    }
}

TEST(a_pure_op_maps_a_source) {
    tally counts = {0};
    weft_op_definition op = product(&counts);
    op.pure = true;
    test_model model = open_with(op, NODE("n", "range", "", ", 'stop': 100, 'batch_size': 1")
                                         NODE("x", "cast", "'n'", ", 'dtype': 'float32'")
                                             Y("mine", "'x', 'x'", ""));
    weft_call *call = test_model_prepare(&model, NULL, NAMES("y"));
    for (int i = 0; i < 100; i++) {
        CHECK_OK(weft_call_run(call, NULL, NULL));
        CHECK(*(const float *)weft_call_result(call, 0)->data == (float)(i * i));
    }
    test_model_close(&model);
}

// ---- Types, inputs and attributes

static weft_error *infer_users_type(weft_invocation *call) {
    return weft_invocation_set_output_type(call, 0, weft_invocation_user(call));
}

static weft_error *end_the_data(weft_invocation *call) {
    return weft_error_create(WEFT_END_OF_DATA, "%s is done", weft_invocation_node_name(call));
}

static weft_error *set_a_second_output(weft_invocation *call) {
    return weft_invocation_set_output(call, 1, &(weft_value){.data = &(float){1}});
}

static weft_error *allocate_as_declared(weft_invocation *call) {
    void *data = NULL;
    return weft_invocation_allocate_output(call, 0, weft_invocation_output_type(call, 0), &data);
}

TEST(inferred_types_are_checked) {
    struct {
        weft_function *infer;
        weft_type type;
        const char *message;
    } cases[] = {
        {do_nothing, {0}, "node \"y\" (mine): the output: its type was not set"},
        {give_a_scalar, {0}, "`infer` may set only its type"},
        {end_the_data, {0}, "y is done"},
        {infer_users_type, {.kind = WEFT_UPDATE}, "must be dense or sparse"},
        {infer_users_type, {.rank = 9}, "rank 9"},
        {infer_users_type, {.rank = 1, .shape = {-2}}, "cannot have shape [-2]"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_op_definition op = {
            .infer = cases[i].infer, .run = do_nothing, .user = &cases[i].type};
        CHECK_FAILS(load_with(op, Y("mine", "", "")), cases[i].message);
    }
}

TEST(results_are_checked_against_the_inferred_type) {
    struct {
        weft_function *run;
        const char *message;
    } cases[] = {
        {do_nothing, "node \"y\" (mine): the output: it was not set"},
        {give_a_scalar, "it must be float32 [-1], not float32 []"},
        {infer_users_type, "only `infer` may set its type"},
        {set_a_second_output, "sets output 1, of only 1"},
        {allocate_as_declared, "float32 [-1] cannot be allocated"},
        {end_the_data, "y is done"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_type type = {.rank = 1, .shape = {-1}};
        weft_op_definition op = {.infer = infer_users_type, .run = cases[i].run, .user = &type};
        test_model model = open_with(op, Y("mine", "", ""));
        CHECK_FAILS(engine_run(&model, NULL, NAMES("y")), cases[i].message);
        test_model_close(&model);
    }
}

TEST(inputs_may_be_optional_or_repeat) {
    weft_op_definition op = {.inputs = NAMES("a", "b"), .run = do_nothing};
    CHECK_FAILS(load_with(op, X("1") Y("mine", "'x'", "")), "the op takes a, b");
    op.optional_inputs = 1;
    CHECK_OK(load_with(op, X("1") Y("mine", "'x'", "")));
    CHECK_FAILS(load_with(op, X("1") Y("mine", "'x', 'x', 'x'", "")), "has 3 inputs");
    op.last_input_repeats = true;
    CHECK_OK(load_with(op, X("1") Y("mine", "'x', 'x', 'x'", "")));
    CHECK_FAILS(load_with(op, NODE("t", "embedding_table", "", ", 'dim': 1") Y("mine", "'t'", "")),
                "input 1 (a) must be a tensor");
}

static weft_error *report_attributes(weft_invocation *call) {
    return weft_error_create(
        WEFT_BAD_GRAPH, "<%d %d %d %s %s>", weft_invocation_bool(call, "on"),
        (int)weft_invocation_int(call, "count"), (int)(4 * weft_invocation_float(call, "scale")),
        weft_invocation_string(call, "word"), weft_invocation_string(call, "list"));
}

TEST(attributes_are_declared_and_have_defaults) {
    weft_op_definition op = {.infer = report_attributes, .run = do_nothing};
    CHECK_FAILS(load_with(op, Y("mine", "", "")), ", but it is not given");
    op.attributes =
        (const weft_attribute_definition[]){{"on", WEFT_ATTRIBUTE_BOOL, NULL, "false"},
                                            {"list", WEFT_ATTRIBUTE_JSON, NULL, "[]"},
                                            {"count", WEFT_ATTRIBUTE_INT, NULL, NULL},
                                            {"scale", WEFT_ATTRIBUTE_FLOAT, NULL, "0.5"},
                                            {"word", WEFT_ATTRIBUTE_STRING, NULL, "\"a\""},
                                            {0}};
    CHECK_FAILS(load_with(op, Y("mine", "", ", 'count': 3")), "<0 3 2 a []>");
    CHECK_FAILS(load_with(op, Y("mine", "",
                                ", 'count': -1, 'on': true, 'scale': 2, 'word': 'b', 'list': [1]")),
                "<1 -1 8 b [1]>");
    CHECK_FAILS(load_with(op, Y("mine", "", "")), "\"count\" is required");
    CHECK_FAILS(load_with(op, Y("mine", "", ", 'cuont': 1")), "did you mean \"count\"?");
    CHECK_FAILS(load_with(op, Y("mine", "", ", 'count': 0.5")), "\"count\": expected");
}
