// The metrics beside auc: what batches must not change, and what they refuse. Their values are
// checked against scikit-learn's in tests/conformance/golden.
#include <math.h>

#include "base/memory.h"
#include "tests/ops/model.h"

enum { ROWS = 500 };

#define METRIC(op)                                                                                 \
    INPUT("p", "[-1]")                                                                             \
    INPUT("l", "[-1]")                                                                             \
    INPUT("z", "[-1]") NODE("n", "cast", "'z'", ", 'dtype': 'int64'") Y(op, "'p', 'l', 'n'", "")

static float columns[3][ROWS];

static weft_error *run_rows(weft_call *call, size_t first, size_t count) {
    weft_value feeds[3];
    for (size_t i = 0; i < 3; i++)
        feeds[i] = (weft_value){.type = {.rank = 1, .shape = {(int64_t)count}},
                                .data = columns[i] + first};
    return weft_call_run(call, feeds, NULL);
}

static float streamed(const char *nodes, size_t batch_rows) {
    test_model model = test_model_open(nodes, (test_machine){0});
    weft_call *call = test_model_prepare(&model, NAMES("p", "l", "z"), NAMES("y"));
    CHECK_OK(run_rows(call, 0, 0));
    CHECK(isnan(*(const float *)weft_call_result(call, 0)->data));
    for (size_t done = 0; done < ROWS - 1; done += batch_rows) {
        CHECK_FAILS(run_rows(call, ROWS - 9, 9), "is NaN");
        CHECK_OK(run_rows(call, done, WF_MIN(batch_rows, ROWS - 1 - done)));
    }
    float value = *(const float *)weft_call_result(call, 0)->data;
    test_model_close(&model);
    return value;
}

TEST(metrics_ignore_batches_and_failed_runs) {
    static const char *const graphs[] = {METRIC("grouped_auc"), METRIC("calibration"),
                                         METRIC("accuracy"), METRIC("rmse"),
                                         METRIC("mean_log_loss")};
    uint64_t state = 1;
    for (size_t i = 0; i < ROWS; i++) {
        columns[0][i] = (float)test_uniform(&state);
        columns[1][i] = (float)(test_uniform(&state) < columns[0][i]);
        columns[2][i] = (float)(40 * test_uniform(&state));
    }
    columns[0][ROWS - 1] = NAN;
    for (size_t i = 0; i < WF_COUNT(graphs); i++) {
        float whole = streamed(graphs[i], ROWS);
        CHECK(streamed(graphs[i], 1) == whole);
        CHECK(streamed(graphs[i], 77) == whole);
    }
}

#define OF(op, p, l, w) INPUT("p", p) INPUT("l", l) INPUT("w", w) Y(op, "'p', 'l', 'w'", "")
#define FLAT(op) OF(op, "[-1]", "[-1]", "[-1]")

static weft_error *run_once(const char *nodes, const char *p, const char *l, const char *w) {
    char *result = NULL;
    weft_error *error = test_model_run_json(nodes, NAMES("p", p, "l", l, "w", w), "y", &result);
    weft_text_free(result);
    return error;
}

TEST(metrics_refuse_bad_weights_labels_and_shapes) {
    CHECK_FAILS(run_once(FLAT("auc"), "[1, 2]", "[0, 1]", "[1, -2]"),
                "(element 1 of the batch) is negative or not finite");
    CHECK_FAILS(run_once(INPUT("p", "[1]") INPUT("l", "[1]") INPUT("w", "[1]")
                             NODE("huge", "exp", "'w'", "") Y("rmse", "'p', 'l', 'huge'", ""),
                         "[1]", "[0]", "[1000]"),
                "not finite");
    CHECK_FAILS(run_once(FLAT("rmse"), "[1, 2]", "[0, 1]", "[1, 1, 1]"), "does not broadcast");
    CHECK_FAILS(run_once(FLAT("calibration"), "[1, 2]", "[0]", "[1]"), "need the same shape");
    CHECK_FAILS(run_once(FLAT("mean_log_loss"), "[1.5]", "[0]", "[1]"), "need a sigmoid");
    CHECK_FAILS(run_once(FLAT("accuracy"), "[1]", "[2]", "[1]"), "outside [0, 1]");
    CHECK_FAILS(run_once(OF("accuracy", "[-1, 2]", "[-1]", "[-1]"), "[[1, 2]]", "[2]", "[1]"),
                "one of the prediction's classes");
    weft_graph *graph = NULL;
    CHECK_FAILS(test_model_parse(OF("accuracy", "[-1, 1]", "[-1]", "[-1]"), &graph),
                "need the same shape");
}
