// Saving and loading models.
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/model/folder.h"
#include "tests/engine/engine.h"

// It has every kind of state, and inputs that depend on the seed and the step.
static test_model start_model(void) {
    char *json = engine_json(
        "{'weft': 1, 'nodes': [" NODE("many", "mock_sparse", "", ", 'shape': [64, 1000000]")
            NODE("few", "mock_sparse", "", ", 'shape': [64, 30]")
                NODE("hashed", "embedding_table", "", ", 'dim': 3")
                    NODE("indexed", "embedding_table", "", ", 'dim': 3, 'rows': 30")
                        NODE("e1", "embedding", "'hashed', 'many'", "")
                            NODE("e2", "embedding", "'hashed', 'few'", "")
                                NODE("e3", "embedding", "'indexed', 'few'", "")
                                    NODE("sum", "add", "'e1', 'e2', 'e3'", "") NODE(
                                        "h", "dense", "'sum'", ", 'units': 2, 'activation': 'tanh'")
                                        NODE("size", "table_size", "'hashed'", "")
                                            Y("adagrad", "'h'", ", 'learning_rate': 0.1") "]}");
    test_write_file("graph.json", json);
    free(json);
    return engine_open("graph.json", &(weft_session_options){sizeof(weft_session_options),
                                                             .threads = 2, .seed = 7});
}

static void train_and_save(test_model *model, int steps, const char *path) {
    for (int i = 0; i < steps; i++)
        CHECK_FETCH(model, "y", "null");
    CHECK_OK(weft_session_save(model->session, path, NULL));
}

// The number of files that match, and the first one's path.
static size_t find_files(const char *pattern, wf_phrase *first) {
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0 && first)
        (void)snprintf(first->text, sizeof first->text, "%s", found.gl_pathv[0]);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static weft_error *try_open(const char *path, const char *setting, int64_t *step) {
    weft_session_options options = {sizeof options, .threads = 1, .settings = &setting,
                                    .setting_count = setting != NULL};
    weft_session *session = NULL;
    weft_error *error = weft_session_open(path, &options, &session);
    *step = weft_session_step(session);
    weft_session_free(session);
    return error;
}

static int64_t saved_step(const char *path) {
    int64_t step = 0;
    CHECK_OK(try_open(path, NULL, &step));
    return step;
}

TEST(training_across_a_save_gives_the_same_bytes_as_training_straight_through) {
    test_model model = start_model();
    train_and_save(&model, 5, "resumed");
    train_and_save(&model, 5, "deep/er/straight");
    test_model_close(&model);
    CHECK(unlink("graph.json") == 0);
    model = engine_open(
        "resumed", &(weft_session_options){sizeof(weft_session_options), .threads = 3, .seed = 99});
    train_and_save(&model, 5, "resumed");
    test_model_close(&model);
    // Files are named by their checksums.
    wf_phrase resumed, straight;
    CHECK(find_files("resumed/*.safetensors", &resumed) == 1 && find_files("resumed/*", NULL) == 3);
    CHECK(find_files("deep/er/straight/*.safetensors", &straight) == 1);
    CHECK_TEXT(strrchr(resumed.text, '/'), strrchr(straight.text, '/'));
    CHECK(saved_step("resumed") == 10);
}

TEST(a_damaged_file_is_refused_by_name) {
    test_model model = start_model();
    train_and_save(&model, 1, "model");
    test_model_close(&model);
    const char *const patterns[] = {"model/*.safetensors", "model/graph*", "model/manifest.json"};
    for (size_t i = 0; i < WF_COUNT(patterns); i++) {
        wf_phrase path;
        char *bytes = NULL;
        size_t size = 0;
        int64_t step = 0;
        CHECK(find_files(patterns[i], &path) == 1);
        const char *name = strchr(path.text, '/') + 1;
        CHECK_OK(wf_file_read(path.text, 1 << 20, &bytes, &size));
        test_write_bytes(path.text, bytes, size / 2);
        CHECK_FAILS(try_open("model", NULL, &step), name);
        bytes[size - 8] ^= 1;
        test_write_bytes(path.text, bytes, size);
        CHECK_FAILS(try_open("model", NULL, &step), name);
        CHECK(unlink(path.text) == 0);
        CHECK_FAILS(try_open("model", NULL, &step), name);
        bytes[size - 8] ^= 1;
        test_write_bytes(path.text, bytes, size);
        wf_free(bytes);
        CHECK(saved_step("model") == 1);
    }
}

TEST(a_manifest_cannot_be_newer_or_point_elsewhere) {
    int64_t step = 0;
    CHECK(mkdir("model", 0777) == 0);
    test_write_file("model/manifest.json", "{\"weft_model\": 2}");
    CHECK_FAILS(try_open("model", NULL, &step),
                "format version 2, but this version of Weft reads version 1");
    test_write_file(
        "model/manifest.json",
        "{\"weft_model\": 1, \"step\": 0, \"graph\": {\"file\": \"../graph.json\", \"bytes\": 1, "
        "\"xxh3\": \"0123456789abcdef\"}}");
    CHECK_FAILS(try_open("model", NULL, &step), "named by its checksum");
}

TEST(settings_may_change_a_models_optimizer_but_not_its_shapes) {
    test_model model = start_model();
    train_and_save(&model, 1, "model");
    test_model_close(&model);
    int64_t step = 0;
    CHECK_FAILS(try_open("model", "h.units=3", &step), "h/kernel");
    CHECK_FAILS(try_open("model", "hashed.rows=1000000", &step),
                "the table was saved without \"rows\"");
    weft_session_options options = {sizeof options, .settings = NAMES("y.op=sgd"),
                                    .setting_count = 1};
    model = engine_open("model", &options);
    train_and_save(&model, 1, "model");
    test_model_close(&model);
    options.settings = NAMES("y.op=adagrad"); // Its accumulators start afresh.
    model = engine_open("model", &options);
    train_and_save(&model, 1, "model");
    test_model_close(&model);
    CHECK(saved_step("model") == 3);
}

TEST(a_save_replaces_only_models) {
    test_model model = start_model();
    CHECK(mkdir("photos", 0777) == 0 && mkdir("site", 0777) == 0 && mkdir("killed", 0777) == 0);
    test_write_file("photos/cat.jpg", "cat");
    test_write_file("site/manifest.json", "{}");
    test_write_file("killed/weft-unfinished.tmp", "half");
    CHECK_FAILS(weft_session_save(model.session, "photos", NULL), "it holds \"cat.jpg\"");
    CHECK_FAILS(weft_session_save(model.session, "new/../photos", NULL), "not a model");
    CHECK(symlink("absent", "link") == 0);
    CHECK_FAILS(weft_model_check_destination("link"), "a link to nothing");
    CHECK_FAILS(weft_session_save(model.session, "site", NULL), "not a model");
    CHECK_FAILS(weft_model_check_destination("graph.json"), "a model is a folder");
    CHECK_FAILS(weft_model_check_destination("graph.json/model"), "a model is a folder");
    CHECK(find_files("photos/*", NULL) == 1 && find_files("site/*", NULL) == 1);
    train_and_save(&model, 1, "killed");
    test_write_file("killed/notes.txt", "mine");
    train_and_save(&model, 1, "killed");
    CHECK(find_files("killed/*", NULL) == 4 && find_files("killed/notes.txt", NULL) == 1);
    test_model_close(&model);
}

TEST(a_save_that_runs_out_of_room_leaves_the_old_model) {
    test_model model = start_model();
    train_and_save(&model, 1, "model");
    CHECK_FETCH(&model, "y", "null");
    struct rlimit before;
    CHECK(getrlimit(RLIMIT_FSIZE, &before) == 0);
    void (*handler)(int) = signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max}) == 0);
    weft_error *error = weft_session_save(model.session, "model", NULL);
    CHECK(setrlimit(RLIMIT_FSIZE, &before) == 0 && signal(SIGXFSZ, handler) != SIG_ERR);
    CHECK_FAILS(error, "cannot save a model as model");
    CHECK(saved_step("model") == 1 && find_files("model/*", NULL) == 3);
    test_model_close(&model);
}

TEST(a_process_forked_during_a_save_does_not_keep_the_folder_locked) {
    int folder = -1;
    CHECK_OK(wf_folder_open_to_write("model", &folder));
    int inherited = dup(folder); // shares the lock, as a child's copy does
    int other = open("model", O_RDONLY | O_CLOEXEC);
    CHECK(inherited >= 0 && other >= 0 && flock(other, LOCK_SH | LOCK_NB) != 0);
    wf_folder_close(folder);
    CHECK(flock(other, LOCK_EX | LOCK_NB) == 0);
    close(other);
    close(inherited);
}
