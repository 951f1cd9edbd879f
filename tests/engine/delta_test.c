// Deltas, and the earlier models that a folder keeps.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "io/tensor_rows.h"
#include "runtime/model/files.h"
#include "tests/engine/engine.h"

static const weft_save_options as_delta = {sizeof as_delta, .delta = true};

// Each step adds rows to one table, from which old ones expire, and changes a few of another's.
static test_model start_model(void) {
    // clang-format off
    return test_model_open(
        NODE("many", "mock_sparse", "", ", 'shape': [16, 1000000]")
        NODE("few", "mock_sparse", "", ", 'shape': [16, 5000]")
        NODE("hashed", "embedding_table", "", ", 'dim': 8, 'expire_steps': 40, 'expire_every': 3")
        NODE("indexed", "embedding_table", "", ", 'dim': 8, 'rows': 5000")
        NODE("e1", "embedding", "'hashed', 'many'", "")
        NODE("e2", "embedding", "'indexed', 'few'", "")
        NODE("sum", "add", "'e1', 'e2'", "")
        NODE("h", "dense", "'sum'", ", 'units': 2, 'activation': 'tanh'")
        Y("adagrad", "'h'", ", 'learning_rate': 0.1"), (test_machine){0});
    // clang-format on
}

static void train(test_model *model, int steps) {
    for (int i = 0; i < steps; i++)
        CHECK_FETCH(model, "y", "null");
}

static wf_manifest manifest_of(const char *path) {
    wf_model_files *files = NULL;
    CHECK_OK(wf_model_files_open(path, WF_VERIFY_ALL, NULL, &files));
    wf_manifest manifest = files->manifest;
    wf_model_files_close(files);
    return manifest;
}

static size_t delta_count(const char *path) {
    return manifest_of(path).file_count - WF_FIRST_DELTA;
}

static void check_equals_full_save(const char *path, weft_session *trained) {
    test_model loaded =
        engine_open(path, &(weft_session_options){sizeof(weft_session_options), .threads = 1});
    CHECK_OK(weft_session_save(loaded.session, "rebuilt", NULL));
    CHECK_OK(weft_session_save(trained, "full", NULL));
    test_model_close(&loaded);
    CHECK(wf_listed_file_equal(manifest_of("rebuilt").files[WF_STATE_FILE],
                               manifest_of("full").files[WF_STATE_FILE]));
}

TEST(a_base_and_its_deltas_equal_a_full_save_as_rows_come_change_and_go) {
    test_model model = start_model();
    train(&model, 36);
    size_t most_deltas = 0, whole_saves = 0;
    for (int save = 0; save < 16; save++) {
        CHECK_OK(weft_session_save(model.session, "model", &as_delta));
        most_deltas = WF_MAX(most_deltas, delta_count("model"));
        whole_saves += delta_count("model") == 0;
        check_equals_full_save("model", model.session);
        train(&model, save % 4 * 3);
    }
    CHECK(most_deltas >= 3 && whole_saves >= 2);
    test_model_close(&model);
}

TEST(a_delta_holds_only_what_changed) {
    test_model model = start_model();
    train(&model, 30);
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    train(&model, 1);
    CHECK_OK(weft_session_save(model.session, "model", &as_delta));
    wf_manifest manifest = manifest_of("model");
    CHECK(manifest.step == 31 && manifest.file_count == WF_FIRST_DELTA + 1);
    CHECK(manifest.files[WF_FIRST_DELTA].size < manifest.files[WF_STATE_FILE].size / 10);
    test_model_close(&model);
}

TEST(a_delta_save_is_whole_over_another_graph_or_a_damaged_model) {
    test_model other = test_model_open(Y("variable", "", ", 'shape': [5000]"), (test_machine){0});
    CHECK_OK(weft_session_save(other.session, "model", &as_delta));
    test_model_close(&other);
    test_model model = start_model();
    CHECK_OK(weft_session_save(model.session, "model", &as_delta));
    CHECK(delta_count("model") == 0);
    CHECK_OK(weft_session_save(model.session, "model", &as_delta));
    wf_manifest manifest = manifest_of("model");
    char path[300];
    (void)snprintf(path, sizeof path, "model/%s",
                   wf_manifest_file_name(&manifest, WF_FIRST_DELTA).text);
    CHECK(truncate(path, 100) == 0);
    weft_session *session = NULL;
    CHECK_FAILS(weft_session_open("model", NULL, &session), path + strlen("model/"));
    CHECK_OK(weft_session_save(model.session, "model", &as_delta));
    CHECK(delta_count("model") == 0 && access(path, F_OK) != 0);
    test_model_close(&model);
}

TEST(row_numbers_that_do_not_fit_are_refused) {
    float values[4] = {0};
    wf_type type = wf_dense_type(WF_FLOAT32, WF_SHAPE(4));
    wf_tensor_rows before = wf_tensor_rows_of(&type), changed = before, after = {0};
    before.base = changed.base = (const char *)values;
    changed.count = 2;
    CHECK_FAILS(wf_tensor_rows_replace(&before, &changed, (int64_t[]){-1, 2, 4}, &after), "ascend");
    CHECK_FAILS(wf_tensor_rows_replace(&before, &changed, (int64_t[]){2, 2, 4}, &after), "ascend");
    CHECK_FAILS(wf_tensor_rows_replace(&before, &changed, (int64_t[]){2, 4, 4}, &after), "ascend");
    CHECK_FAILS(wf_tensor_rows_replace(&before, &changed, (int64_t[]){2, 5, 6}, &after), "only 1");
    changed.type.dtype = WF_INT32;
    CHECK_FAILS(wf_tensor_rows_replace(&before, &changed, (int64_t[]){1, 2, 4}, &after),
                "cannot replace");
}

TEST(a_folder_keeps_its_last_few_models_and_nothing_else_is_removed) {
    const weft_save_options keeping = {sizeof keeping, .delta = true, .keep = 2};
    test_model model = start_model();
    for (int step = 1; step <= 11; step++) {
        train(&model, 1);
        CHECK_OK(weft_session_save(model.session, "model", &keeping));
        if (step == 3)
            test_write_file("model/step-2/notes.txt", "mine");
    }
    CHECK_OK(weft_session_save(model.session, "model", &keeping));
    test_model_close(&model);
    CHECK(manifest_of("model/step-9").step == 9 && manifest_of("model/step-10").step == 10);
    CHECK(access("model/step-8", F_OK) != 0 && access("model/step-11", F_OK) != 0);
    CHECK(access("model/step-2/notes.txt", F_OK) == 0 && !weft_model_exists("model/step-2"));
}

TEST(another_model_of_the_same_step_is_kept_and_the_same_model_is_not) {
    weft_save_options keeping = {sizeof keeping, .for_serving = true, .keep = 2};
    test_model model = start_model();
    train(&model, 1);
    for (int i = 0; i < 2; i++)
        CHECK_OK(weft_session_save(model.session, "model", &keeping));
    CHECK(!weft_model_exists("model/step-1"));
    wf_listed_file wide = manifest_of("model").files[WF_STATE_FILE];
    keeping.precision = WEFT_FP16;
    CHECK_OK(weft_session_save(model.session, "model", &keeping));
    test_model_close(&model);
    CHECK(wf_listed_file_equal(manifest_of("model/step-1").files[WF_STATE_FILE], wide));
    CHECK(manifest_of("model").files[WF_STATE_FILE].size < wide.size);
}
