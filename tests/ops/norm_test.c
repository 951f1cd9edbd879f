// What dropout and the moving averages do in runs that train, and the layers' edge cases.
#include <string.h>

#include "base/memory.h"
#include "tests/ops/model.h"

enum { ROWS = 1100, WIDTH = 37, COUNT = ROWS * WIDTH };

// clang-format off
#define TRAIN(loss) NODE("train", "sgd", "'" loss "'", ", 'learning_rate': 0.05")
#define CONSTANT(name, dtype, value)                                                               \
    NODE(name, "constant", "", ", 'dtype': '" dtype "', 'value': " value)

static const char network[] =
    INPUT("x", "[-1, 37]")
    NODE("h", "dense", "'x'", ", 'units': 37")
    NODE("bn", "batch_norm", "'h'", "")
    NODE("dice", "dice", "'bn'", "")
    NODE("drop", "dropout", "'dice'", ", 'rate': 0.25")
    NODE("ln", "layer_norm", "'drop'", "")
    NODE("prelu", "prelu", "'ln'", "")
    NODE("loss", "mean_squared_error", "'y', 'x'", "")
    TRAIN("loss")
    Y("l2_normalize", "'prelu'", "");

static const char two_dropouts[] =
    INPUT("x", "[-1, 37]")
    NODE("w", "variable", "", "")
    TRAIN("w")
    NODE("other", "dropout", "'x'", ", 'rate': 0.25")
    Y("dropout", "'x'", ", 'rate': 0.25");

// The loss does not depend on y, and is not finite where x is 0.
static const char norm_beside_loss[] =
    INPUT("x", "[-1, 1]")
    NODE("w", "variable", "", ", 'init': 1")
    NODE("loss", "div", "'w', 'x'", "")
    TRAIN("loss")
    Y("batch_norm", "'x'", ", 'momentum': 0.5");
// clang-format on

static weft_value matrix(const float *data, int64_t rows, int64_t columns) {
    return (weft_value){.type = {.dtype = WEFT_FLOAT32, .rank = 2, .shape = {rows, columns}},
                        .data = data};
}

static weft_value batch(int64_t rows) {
    static float data[COUNT];
    uint64_t state = 1;
    for (size_t i = 0; i < COUNT; i++)
        data[i] = (float)(1 + test_uniform(&state));
    return matrix(data, rows, WIDTH);
}

// Returns the first fetch, which lives as long as the model.
static const weft_value *run(const test_model *model, weft_value x, const char *const *fetches) {
    weft_call *call = test_model_prepare(model, NAMES("x"), fetches);
    CHECK_OK(weft_call_run(call, &x, NULL));
    return weft_call_result(call, 0);
}

static const float *floats(const weft_value *value) {
    return value->data;
}

static test_model save_and_load(const test_model *model, size_t threads) {
    test_model loaded = {0};
    weft_session_options options = {.size = sizeof options, .threads = threads};
    CHECK_OK(weft_session_save(model->session, "model", NULL));
    CHECK_OK(weft_session_open("model", &options, &loaded.session));
    CHECK_OK(weft_context_create(loaded.session, NULL, &loaded.context));
    return loaded;
}

TEST(training_has_the_same_bits_across_a_save_evaluations_and_threads) {
    test_model straight = test_model_open(network, (test_machine){0});
    test_model broken = test_model_open(network, (test_machine){.threads = 2});
    for (int step = 0; step < 3; step++) {
        CHECK(test_same_bits(run(&straight, batch(ROWS), NAMES("y", "train")),
                             run(&broken, batch(ROWS), NAMES("y", "train"))));
        run(&broken, batch(7), NAMES("y"));
        test_model loaded = save_and_load(&broken, 3);
        test_model_close(&broken);
        broken = loaded;
    }
    CHECK(test_same_bits(run(&straight, batch(ROWS), NAMES("y")),
                         run(&broken, batch(ROWS), NAMES("y"))));
    CHECK(weft_session_step(broken.session) == 3);
    test_model_close(&straight);
    test_model_close(&broken);
}

SERIAL_TEST(a_gpu_trains_with_the_same_masks_and_averages) {
    test_model cpu = test_model_open(network, (test_machine){0});
    test_model gpu = test_model_open(network, (test_machine){.on_gpu = true});
    const char *const *fetches[] = {NAMES("y", "train"), NAMES("y", "train"), NAMES("y"),
                                    NAMES("bn/mean"), NAMES("dice/variance")};
    for (size_t i = 0; i < WF_COUNT(fetches); i++)
        CHECK(test_is_close(run(&gpu, batch(70), fetches[i]), run(&cpu, batch(70), fetches[i])));
    test_model_close(&cpu);
    test_model_close(&gpu);
}

TEST(batches_of_no_row_or_one_train_without_moving_the_averages) {
    test_model model = test_model_open(network, (test_machine){0});
    run(&model, batch(0), NAMES("y", "train"));
    run(&model, batch(1), NAMES("y", "train"));
    CHECK(floats(run(&model, batch(0), NAMES("bn/mean")))[0] == 0);
    CHECK(floats(run(&model, batch(0), NAMES("dice/variance")))[0] == 1);
    CHECK(floats(run(&model, batch(0), NAMES("ln/offset")))[0] != 0);
    test_model_close(&model);
}

TEST(moments_of_many_rows_are_accurate_far_from_zero) {
    enum { MANY = 40000 };
    static float x[MANY];
    for (size_t i = 0; i < MANY; i++)
        x[i] = i < MANY / 2 ? 999998 : 1000002;
    test_model model = test_model_open(norm_beside_loss, (test_machine){0});
    const float *y = floats(run(&model, matrix(x, MANY, 1), NAMES("y", "train")));
    CHECK_NEAR(y[0], -1, 1e-5);
    CHECK_NEAR(y[MANY - 1], 1, 1e-5);
    CHECK_NEAR(floats(run(&model, matrix(x, 0, 1), NAMES("y/variance")))[0], 2.50005, 1e-5);
    test_model_close(&model);
}

static void check_failed_runs(test_machine machine) {
    test_model model = test_model_open(norm_beside_loss, machine);
    weft_call *call = test_model_prepare(&model, NAMES("x"), NAMES("y", "train"));
    weft_value bad_loss = matrix((const float[]){0, 8}, 2, 1);
    weft_value bad_variance = matrix((const float[]){1, 1e30F}, 2, 1);
    weft_value good = matrix((const float[]){2, 6}, 2, 1);
    CHECK_FAILS(weft_call_run(call, &bad_loss, NULL), "not finite");
    CHECK_FAILS(weft_call_run(call, &bad_variance, NULL), "mean or variance is not finite");
    CHECK_OK(weft_call_run(call, &good, NULL));
    CHECK(floats(run(&model, good, NAMES("y/mean")))[0] == 2);
    CHECK(floats(run(&model, good, NAMES("y/variance")))[0] == 4.5F);
    test_model_close(&model);
}

TEST(a_run_that_fails_leaves_the_averages) {
    check_failed_runs((test_machine){0});
    check_failed_runs((test_machine){.on_gpu = true});
}

TEST(a_fed_average_is_not_written_to) {
    test_model model = test_model_open(norm_beside_loss, (test_machine){0});
    weft_call *call = test_model_prepare(&model, NAMES("x", "y/mean"), NAMES("y", "train"));
    float mean = 7;
    weft_value feeds[] = {
        matrix((const float[]){2, 6}, 2, 1),
        {.type = {.dtype = WEFT_FLOAT32, .rank = 1, .shape = {1}}, .data = &mean}};
    CHECK_OK(weft_call_run(call, feeds, NULL));
    CHECK(mean == 7);
    test_model_close(&model);
}

static double share_dropped_by_both(const weft_value *a, const weft_value *b) {
    size_t dropped = 0;
    for (size_t i = 0; i < COUNT; i++)
        dropped += floats(a)[i] == 0 && floats(b)[i] == 0;
    return (double)dropped / COUNT;
}

TEST(masks_are_independent_between_steps_and_nodes) {
    test_model model = test_model_open(two_dropouts, (test_machine){0});
    test_model twin = test_model_open(two_dropouts, (test_machine){0});
    const weft_value *first = run(&model, batch(ROWS), NAMES("y", "train"));
    const weft_value *second = run(&model, batch(ROWS), NAMES("y", "train"));
    const weft_value *other = run(&twin, batch(ROWS), NAMES("other", "train"));
    CHECK_NEAR(share_dropped_by_both(first, first), 0.25, 0.01);
    CHECK_NEAR(share_dropped_by_both(first, second), 0.0625, 0.01);
    CHECK_NEAR(share_dropped_by_both(first, other), 0.0625, 0.01);
    test_model_close(&model);
    test_model_close(&twin);
}

TEST(a_mask_depends_on_neither_the_kernels_nor_the_rows_that_follow) {
    test_model fast = test_model_open(two_dropouts, (test_machine){0});
    test_model plain = test_model_open(two_dropouts, (test_machine){.kernels = "reference"});
    weft_value start = matrix(floats(run(&fast, batch(ROWS), NAMES("y", "train"))), 50, WIDTH);
    CHECK(test_same_bits(&start, run(&plain, batch(50), NAMES("y", "train"))));
    test_model_close(&fast);
    test_model_close(&plain);
}

static void check_y(const char *nodes, const char *values) {
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        char *result = NULL;
        CHECK_OK(
            test_machine_run_json((test_machine){.on_gpu = on_gpu}, nodes, NULL, "y", &result));
        if (!strstr(result, values))
            FAIL("%s does not hold %s", result, values);
        weft_text_free(result);
    }
}

// clang-format off
#define ON_PAIR(op, dtype, a, b) CONSTANT("a", dtype, a) CONSTANT("b", dtype, b) Y(op, "'a', 'b'", "")
#define ROOTS CONSTANT("x", "float32", "[-1, 4]") NODE("r", "sqrt", "'x'", "")

TEST(comparisons_are_exact_in_every_dtype) {
    check_y(ON_PAIR("equal", "string", "['ab', 'a', '', 'ac']", "'ab'"), "[1.0, 0.0, 0.0, 0.0]");
    check_y(ON_PAIR("not_equal", "string", "['a', '']", "''"), "[1.0, 0.0]");
    check_y(ON_PAIR("equal", "id", "[4294967297, 1]", "1"), "[0.0, 1.0]");
    check_y(ON_PAIR("less", "int64", "[9007199254740992, -1]", "9007199254740993"), "[1.0, 1.0]");
    check_y(ON_PAIR("equal", "float32", "[-0.0, 1]", "0"), "[1.0, 0.0]");
    check_y(ROOTS Y("greater_equal", "'r', 'r'", ""), "[0.0, 1.0]");
    check_y(ROOTS Y("not_equal", "'r', 'r'", ""), "[1.0, 0.0]");
}

TEST(where_takes_any_dtype_and_leaves_the_other_branch_out) {
    check_y(ROOTS NODE("c", "equal", "'r', 'r'", "") Y("where", "'c', 'r', 'x'", ""), "[-1.0, 2.0]");
    check_y(CONSTANT("c", "int64", "[0, 4294967296]") CONSTANT("a", "string", "'yes'")
            CONSTANT("b", "string", "'no'") Y("where", "'c', 'a', 'b'", ""), "[\"no\", \"yes\"]");
}

TEST(mistakes_are_refused_at_load) {
    static const char *const mistakes[][2] = {
        {INPUT("x", "[2]") Y("dropout", "'x'", ", 'rate': 1"), "at least 0 and below 1"},
        {INPUT("x", "[2]") Y("batch_norm", "'x'", ", 'momentum': 2"), "must be from 0 to 1"},
        {INPUT("x", "[2]") Y("dice", "'x'", ", 'epsilon': 0"), "must be above 0"},
        {INPUT("x", "[2, -1]") Y("layer_norm", "'x'", ""), "must be known at load"},
        {INPUT("x", "[]") Y("prelu", "'x'", ""), "needs at least 1 axis"},
        {INPUT("x", "[2]") Y("l2_normalize", "'x'", ", 'axis': 1"), "has no axis 1"},
        {ON_PAIR("less", "string", "'a'", "'b'"), "must be float32, int32 or int64"},
        {INPUT("x", "[2]") CONSTANT("i", "int32", "1") Y("equal", "'x', 'i'", ""), "mix float32"},
        {INPUT("x", "[2]") CONSTANT("i", "int32", "1") Y("where", "'x', 'x', 'i'", ""), "b is int32"},
        {INPUT("c", "[-1]") INPUT("x", "[-1, 1]") Y("where", "'c', 'x', 'x'", ""), "mix samples"},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        weft_graph *graph = NULL;
        CHECK_FAILS(test_model_parse(mistakes[i][0], &graph), mistakes[i][1]);
    }
}
// clang-format on
