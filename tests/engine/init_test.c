// Initializers and mock inputs: the graph's random values.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/engine/engine.h"

enum { IN = 200, OUT = 100, COUNT = IN * OUT };

static void initialize(const char *name, const char *init, float *values) {
    char nodes[256];
    (void)snprintf(nodes, sizeof nodes,
                   "{'name': '%s', 'op': 'variable', 'shape': [%d, %d], 'init': %s}", name, IN, OUT,
                   init);
    test_model model = test_model_open(nodes, (test_machine){.threads = 2});
    weft_call *call = test_model_prepare(&model, NULL, NAMES(name));
    CHECK_OK(weft_call_run(call, NULL, NULL));
    memcpy(values, weft_call_result(call, 0)->data, COUNT * sizeof *values);
    test_model_close(&model);
}

TEST(each_initializer_has_its_mean_spread_and_bounds) {
    const struct {
        const char *init;
        double mean, stddev, furthest;
    } cases[] = {
        {"{'type': 'normal', 'mean': 3, 'stddev': 2}", 3, 2, 12},
        {"{'type': 'truncated_normal', 'stddev': 2}", 0, 2 * 0.8796, 4},
        {"{'type': 'uniform', 'min': 1, 'max': 4}", 2.5, 3 / sqrt(12), 1.5},
        {"{'type': 'glorot_uniform'}", 0, sqrt(2.0 / (IN + OUT)), sqrt(6.0 / (IN + OUT))},
        {"{'type': 'he_normal'}", 0, sqrt(2.0 / IN), 2 * sqrt(2.0 / IN) / 0.8796},
        {"{'type': 'variance_scaling', 'scale': 3, 'mode': 'fan_out', 'distribution': 'uniform'}",
         0, sqrt(3.0 / OUT), sqrt(9.0 / OUT)},
    };
    static float values[COUNT];
    for (size_t c = 0; c < WF_COUNT(cases); c++) {
        initialize("w", cases[c].init, values);
        double sum = 0, squares = 0, furthest = 0;
        for (size_t i = 0; i < COUNT; i++) {
            double off = values[i] - cases[c].mean;
            sum += off;
            squares += off * off;
            furthest = fmax(furthest, fabs(off));
        }
        CHECK_NEAR(sum / COUNT, 0, 0.03 * cases[c].stddev);
        CHECK_NEAR(sqrt(squares / COUNT), cases[c].stddev, 0.02 * cases[c].stddev);
        CHECK(furthest <= cases[c].furthest * 1.0001);
    }
}

TEST(orthogonal_columns_are_orthogonal) {
    static float w[COUNT];
    initialize("w", "{'type': 'orthogonal', 'gain': 2}", w);
    double worst = 0;
    for (size_t pair = 0; pair < (size_t)OUT * OUT; pair++) {
        double dot = 0;
        for (size_t r = 0; r < IN; r++)
            dot += (double)w[r * OUT + pair / OUT] * w[r * OUT + pair % OUT];
        worst = fmax(worst, fabs(dot - (pair / OUT == pair % OUT ? 4 : 0)));
    }
    CHECK(worst < 1e-5);
}

TEST(bad_initializers_are_refused) {
    static const char *const cases[][2] = {
        {Y("variable", "", ", 'init': {'type': 'he_normal'}"), "need a \"shape\""},
        {Y("variable", "", ", 'shape': [2], 'init': {'type': 'normal'}"), "\"stddev\" is required"},
        {Y("variable", "", ", 'shape': [2], 'init': {'type': 'he_normal', 'stddev': 1}"),
         "unknown attribute \"stddev\""},
        {Y("variable", "", ", 'shape': [2], 'init': {'type': 'uniform', 'min': 1, 'max': 0}"),
         "\"min\" is above"},
        {Y("variable", "", ", 'shape': [2], 'init': 'zeros'"),
         "expected a number, a list, or an object"},
        {Y("variable", "", ", 'shape': [2], 'init': [1, 2, 3]"),
         "have shape [3], but must have [2]"},
        {Y("embedding_table", "", ", 'dim': 1, 'init': [[1]]"), "needs a table with \"rows\""},
        {Y("embedding_table", "", ", 'dim': 1, 'init': {'type': 'orthogonal'}"),
         "fixed number of rows"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_graph *graph = NULL;
        CHECK_FAILS(test_model_parse(cases[i][0], &graph), cases[i][1]);
    }
}

// Whether the row of id 9 is what it is in a hash table called "t" with seed 0, read on its own.
static bool gives_the_usual_row(const char *table, const char *more, uint64_t seed,
                                const char *ids) {
    static char usual[sizeof engine_result];
    char text[512];
    (void)snprintf(
        text, sizeof text,
        "{\"weft\": 1, \"nodes\": [{\"name\": \"%s\", \"op\": \"embedding_table\", \"dim\": 5%s},"
        "{\"name\": \"ids\", \"op\": \"constant\", \"dtype\": \"id\", \"value\": %s},"
        "{\"name\": \"rows\", \"op\": \"gather\", \"inputs\": [\"%s\", \"ids\"]},"
        "{\"name\": \"y\", \"op\": \"slice\", \"inputs\": [\"rows\"], \"axis\": 0, \"start\": 0, "
        "\"stop\": 1}]}",
        table, more, ids, table);
    test_write_file("graph.json", text);
    test_model model =
        engine_open("graph.json", &(weft_session_options){sizeof(weft_session_options),
                                                          .threads = 1, .seed = seed});
    CHECK_OK(engine_run(&model, NULL, NAMES("y")));
    test_model_close(&model);
    if (!usual[0])
        memcpy(usual, engine_result, sizeof usual);
    return strcmp(usual, engine_result) == 0;
}

TEST(a_new_row_depends_on_the_seed_the_name_and_the_id_alone) {
    gives_the_usual_row("t", "", 0, "[9]");
    CHECK(gives_the_usual_row("t", "", 0, "[9, 1, 2, 3, 4, 5, 6, 7, 8]"));
    CHECK(gives_the_usual_row("t", ", \"rows\": 12", 0, "[9]"));
    CHECK(!gives_the_usual_row("t", "", 0, "[8]"));
    CHECK(!gives_the_usual_row("t", "", 1, "[9]"));
    CHECK(!gives_the_usual_row("u", "", 0, "[9]"));
}

TEST(mock_bags_are_in_range_and_new_in_each_run) {
    enum { BAGS = 50, IDS = 20 };
    test_model model =
        test_model_open(Y("mock_sparse", "", ", 'shape': [50, 20]"), (test_machine){0});
    weft_call *call = test_model_prepare(&model, NULL, NAMES("y"));
    float first_weights[2];
    for (size_t run = 0; run < 2; run++) {
        CHECK_OK(weft_call_run(call, NULL, NULL));
        const weft_value *y = weft_call_result(call, 0);
        for (size_t bag = 0; bag < BAGS; bag++)
            CHECK(y->offsets[bag + 1] > y->offsets[bag]);
        for (int32_t e = 0; e < y->offsets[BAGS]; e++)
            CHECK(((const uint64_t *)y->data)[e] < IDS && y->weights[e] >= 0 && y->weights[e] < 1);
        first_weights[run] = y->weights[0];
    }
    CHECK(first_weights[0] != first_weights[1]);
    test_model_close(&model);
}
