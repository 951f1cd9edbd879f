// When, and on what, state is fitted.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static test_model open_with(const char *path, const char *setting, weft_context_options options) {
    test_model model = {0};
    options.size = sizeof options;
    weft_session_options setup = {sizeof setup, .settings = &setting,
                                  .setting_count = setting != NULL};
    CHECK_OK(weft_session_open(path, &setup, &model.session));
    CHECK_OK(weft_context_create(model.session, &options, &model.context));
    return model;
}

static void write_graph(const char *text) {
    char *json = engine_json(text);
    test_write_file("graph.json", json);
    free(json);
}

static void count_fittings(const char *message, void *count) {
    *(int *)count += strstr(message, "was never fitted") != NULL;
}

TEST(fitting_counts_each_good_row_once_however_rows_are_grouped) {
    test_write_file("rows.csv", "label,user,x\n1,a,1\n1,a,1\n0,a,1\n1,a,1\nbad,c,1000\n0,b,6\n");
    write_graph("{'weft': 1, 'nodes': [" NODE(
        "data", "read", "",
        ", 'files': 'rows.csv', 'group_by': 'user', 'columns': ["
        "{'name': 'label', 'type': 'float32'}, {'name': 'x', 'type': 'float32', 'shared': true}]")
                    Y("normalize", "'data:x'", "") "]}");
    int notices = 0;
    test_model model = open_with(
        "graph.json", NULL,
        (weft_context_options){
            .in_order = true, .max_bad_rows = 1, .on_notice = count_fittings, .user = &notices});
    CHECK_OK(engine_run(&model, NULL, NAMES("y", "data:label")));
    CHECK_TEXT(engine_result, "[[-0.5], [2.0]]");
    CHECK(notices == 1);
    test_model_close(&model);
}

TEST(a_setting_that_changes_a_vocabulary_replaces_the_saved_one) {
    test_write_file("old.txt", "a\n");
    test_write_file("new.txt", "a\nb\nc\n");
    write_graph("{'weft': 1, 'nodes': [" NODE("v", "vocabulary", "", ", 'file': 'old.txt'")
                    Y("table_size", "'v'", "") "]}");
    const char *const steps[][3] = {{"graph.json", NULL, "2"}, {"model", "v.file=new.txt", "4"}};
    for (size_t i = 0; i < WF_COUNT(steps); i++) {
        test_model model = open_with(steps[i][0], steps[i][1], (weft_context_options){0});
        CHECK_FETCH(&model, "y", steps[i][2]);
        CHECK_OK(weft_session_save(model.session, "model", NULL));
        test_model_close(&model);
    }
    CHECK(remove("new.txt") == 0); // The same setting again, as when resuming, changes nothing.
    test_model model = open_with("model", "v.file=new.txt", (weft_context_options){0});
    CHECK_FETCH(&model, "y", "4");
    test_model_close(&model);
}
