// When, and on what, state is fitted.
#include <stdio.h>
#include <sys/stat.h>

#include "tests/engine/engine.h"

#define NUMBERS(name, stop) NODE(name, "range", "", ", 'batch_size': 2, 'stop': " stop)
#define VOCABULARY(name, input)                                                                    \
    NODE(name, "vocabulary", "'" input "'", ", 'dtype': 'int64', 'oov_buckets': 0")                \
    NODE(name "_size", "table_size", "'" name "'", "")
#define TRAINING NODE("w", "variable", "", "") Y("sgd", "'w'", ", 'learning_rate': 1")

static const test_machine two_threads = {.threads = 2};

TEST(each_node_is_fitted_on_all_of_its_own_source_after_those_that_it_needs) {
    test_model model =
        test_model_open(NUMBERS("few", "3") NUMBERS("many", "9") VOCABULARY("a", "few")
                            VOCABULARY("b", "many") NODE("index", "index_lookup", "'b', 'many'", "")
                                NODE("sum", "add", "'index', 'many'", "") VOCABULARY("c", "sum")
                                    Y("add", "'a_size', 'c_size'", ""),
                        two_threads);
    CHECK_FETCH(&model, "y",
                "4"); // Ties sort downwards, so every number and its index add up to 8.
    CHECK_FETCH(&model, "b_size", "9");
    CHECK_FETCH(&model, "many", "[0, 1]");
    test_model_close(&model);
}

TEST(training_fits_what_only_evaluation_will_need) {
    test_write_file("rows.csv", "5\n6\n7\n");
    test_model model =
        test_model_open(NODE("data", "read", "",
                             ", 'files': 'rows.csv', 'columns': [{'name': 'n', 'type': 'int64'}]")
                            VOCABULARY("seen", "data") NODE("given", "placeholder", "",
                                                            ", 'shape': [-1], 'dtype': 'int64'")
                                VOCABULARY("unfittable", "given") TRAINING,
                        two_threads);
    CHECK_FETCH(&model, "y", "null");
    test_write_file("rows.csv", "5\n");
    CHECK_FETCH(&model, "seen_size", "3");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("unfittable_size")), "cannot fit \"unfittable\"");
    test_model_close(&model);
}

TEST(a_fit_that_fails_is_tried_afresh) {
    CHECK(mkfifo("rows.csv", 0666) == 0);
    test_model model = test_model_open(NODE("data", "read", "",
                                            ", 'files': 'rows.csv', 'batch_size': 1, 'header': "
                                            "false, 'columns': [{'name': 'n', 'type': 'int64'}]")
                                           VOCABULARY("seen", "data") TRAINING,
                                       two_threads);
    CHECK_FAILS(engine_run(&model, NULL, NAMES("seen_size")), "cannot fit on");
    CHECK(remove("rows.csv") == 0);
    test_write_file("rows.csv", "1\n2\nx\n");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("seen_size")), "while fitting \"seen\": rows.csv:3");
    test_write_file("rows.csv", "9\n");
    CHECK_FETCH(&model, "seen_size", "1");
    test_model_close(&model);
}
