// Sources in a group: uneven shares, and positions that are saved and resumed.
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tests/engine/engine.h"
#include "tests/ranks/threads.h"

enum { ROWS = 40, EPOCHS = 2 };

// clang-format off
#define READ(more) NODE("d", "read", "", ", 'batch_size': 6, 'files': ['a', 'b'], 'columns': [" \
    "{'name': 'x', 'type': 'float32'}]" more)
#define LEARN NODE("out", "dense", "'d:x'", ", 'units': 1") \
    NODE("loss", "mean_squared_error", "'out', 'd:x'", "") Y("sgd", "'loss'", ", 'learning_rate': 1e-5")
// clang-format on

static void write_graph(const char *nodes) {
    wf_text text = {0};
    wf_text_format(&text,
                   "{'weft': 1, 'collections': {'train': ['y'], 'metrics': ['loss']}, "
                   "'nodes': [%s]}",
                   nodes);
    char *json = engine_json(text.bytes);
    test_write_file("graph.json", json);
    free(json);
    wf_text_free(&text);
}

static void write_rows(const char *path, int first, int end) {
    wf_text text = {0};
    for (int row = first; row < end; row++)
        wf_text_format(&text, "%d\n", row);
    test_write_file(path, text.bytes);
    wf_text_free(&text);
}

typedef struct {
    const char *from, *to; // the second may be NULL
    int64_t steps;         // at most
    int64_t epochs;
    const char *files[TEST_MOST_RANKS];
    int seen[TEST_MOST_RANKS][ROWS];
    int64_t loop_steps[TEST_MOST_RANKS];
    weft_registry *registries[TEST_MOST_RANKS];
} job;

static weft_error *take_steps(weft_context *context, job *j, size_t rank) {
    weft_call *call = NULL;
    bool ended = false;
    WF_TRY(weft_call_prepare(context, NULL, 0, NAMES("d:x", "y"), 2, &call));
    for (int64_t step = 0; step < j->steps && !ended; step++) {
        WF_TRY(weft_call_run(call, NULL, &ended));
        const weft_value *rows = weft_call_result(call, 0);
        for (int64_t i = 0; !ended && i < rows->type.shape[0]; i++)
            j->seen[rank][(int)((const float *)rows->data)[i]]++;
    }
    return NULL;
}

static weft_error *run_loop(weft_context *context, job *j, size_t rank) {
    const weft_report *report = NULL;
    weft_loop_options options = {.size = sizeof options, .steps = j->steps};
    WF_TRY(weft_train(context, &options, &report));
    j->loop_steps[rank] = report->steps;
    return NULL;
}

static weft_error *run_job(weft_group *group, size_t rank, job *j,
                           weft_error *(*work)(weft_context *, job *, size_t)) {
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_session_options options = {.size = sizeof options,
                                    .threads = 1,
                                    .group = group,
                                    .registry = j->registries[rank],
                                    .settings = NAMES("d.files=[\"a\", \"b\"]"),
                                    .setting_count = strcmp(j->from, "model") == 0};
    weft_context_options reading = {.size = sizeof reading,
                                    .files = &j->files[rank],
                                    .file_count = j->files[rank] != NULL,
                                    .epochs = j->epochs,
                                    .resume = true};
    WF_TRY(weft_session_open(j->from, &options, &session));
    weft_error *error = weft_context_create(session, &reading, &context);
    error = error ? error : work(context, j, rank);
    error = error || !j->to ? error : weft_session_save(session, j->to, NULL);
    weft_context_free(context);
    weft_session_free(session);
    return error;
}

static weft_error *count_rows(weft_group *group, size_t rank, void *j) {
    return run_job(group, rank, j, take_steps);
}

static weft_error *train(weft_group *group, size_t rank, void *j) {
    return run_job(group, rank, j, run_loop);
}

// The ranks of the second file run out before each save, and in one epoch or the other.
static void check_resuming(const char *nodes) {
    write_graph(nodes);
    write_rows("a", 0, ROWS - 5);
    write_rows("b", ROWS - 5, ROWS);
    job j = {"graph.json", "model", .steps = 4, .epochs = EPOCHS};
    CHECK_OK(test_on_ranks(2, count_rows, &j, NULL));
    j.from = "model";
    j.steps = 5;
    CHECK_OK(test_on_ranks(3, count_rows, &j, NULL));
    j.steps = 3;
    CHECK_OK(count_rows(NULL, 0, &j));
    j.steps = ROWS;
    j.to = NULL;
    CHECK_OK(test_on_ranks(2, count_rows, &j, NULL));
    for (int row = 0; row < ROWS; row++)
        CHECK(j.seen[0][row] + j.seen[1][row] + j.seen[2][row] == EPOCHS);
    j.steps = 4 + 5 + 3 + 1;
    CHECK_OK(test_on_ranks(3, train, &j, NULL));
    CHECK(j.loop_steps[0] == 1 && j.loop_steps[2] == 1);
}

TEST(files_resume_on_other_ranks_with_every_row_once) {
    check_resuming(READ("") LEARN);
}

TEST(shuffled_ranges_resume_on_other_ranks_with_every_row_once) {
    check_resuming(READ(", 'shuffle': 16, 'range_bytes': 6") LEARN);
}

TEST(ranks_must_be_given_the_same_files) {
    write_graph(READ("") LEARN);
    write_rows("a", 0, 4);
    write_rows("b", 0, 5);
    job j = {"graph.json", .steps = 1, .files = {"a", "a", "b"}};
    CHECK_FAILS(test_on_ranks(3, count_rows, &j, NULL), "sizes differ between ranks 0 and 2");
}

// Gives a row at a time, from the user's number down to 1.
static weft_error *count_down(weft_invocation *call) {
    int *left = weft_invocation_user(call);
    void *data = NULL;
    if (*left == 0)
        return weft_error_create(WEFT_END_OF_DATA, "no more");
    WF_TRY(
        weft_invocation_allocate_output(call, 0, &(weft_type){.rank = 2, .shape = {1, 1}}, &data));
    *(float *)data = (float)(*left)--;
    weft_value bag = {{WEFT_SPARSE, WEFT_ID, 1, {1}}, &(uint64_t){7}, .offsets = (int32_t[]){0, 1}};
    return weft_invocation_set_output(call, 1, &bag);
}

static void check_uneven_callbacks(const char *nodes) {
    write_graph(nodes);
    int left[] = {1, 3};
    job j = {"graph.json", .steps = ROWS};
    for (size_t rank = 0; rank < 2; rank++) {
        weft_function_definition rows = {sizeof rows, "rows", count_down, .user = &left[rank]};
        CHECK_OK(weft_registry_create(&j.registries[rank]));
        CHECK_OK(weft_registry_add_function(j.registries[rank], &rows));
    }
    CHECK_OK(test_on_ranks(2, count_rows, &j, NULL));
    CHECK(j.seen[0][1] == 1 && j.seen[0][2] == 0 && j.seen[1][1] == 1 && j.seen[1][3] == 1);
    weft_registry_free(j.registries[0]);
    weft_registry_free(j.registries[1]);
}

// clang-format off
#define LEARN_FROM_CALLBACK(more)                                                                  \
    NODE("d", "callback", "", ", 'function': 'rows', 'outputs': [{'name': 'x', 'shape': [-1, 1]}, " \
         "{'name': 'bag', 'dtype': 'id', 'shape': [-1], 'sparse': true}]" more)                    \
    NODE("table", "embedding_table", "", ", 'dim': 1")                                             \
    NODE("out", "embedding", "'table', 'd:bag'", "")                                               \
    NODE("loss", "mean_squared_error", "'out', 'd:x'", "")                                         \
    Y("sgd", "'loss'", ", 'learning_rate': 1e-5")
// clang-format on

TEST(a_rank_whose_callback_ends_first_goes_on_without_rows) {
    check_uneven_callbacks(LEARN_FROM_CALLBACK(", 'prefetch': 1"));
    check_uneven_callbacks(LEARN_FROM_CALLBACK(""));
}

static weft_error *draw_bags(weft_group *group, size_t rank, void *texts) {
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_call *call = NULL;
    weft_session_options options = {.size = sizeof options, .threads = 1, .group = group};
    WF_TRY(weft_session_open("graph.json", &options, &session));
    weft_error *error = weft_context_create(session, NULL, &context);
    error = error ? error : weft_call_prepare(context, NULL, 0, NAMES("y"), 1, &call);
    error = error ? error : weft_call_run(call, NULL, NULL);
    error = error ? error : weft_value_to_json(weft_call_result(call, 0), (char **)texts + rank);
    weft_context_free(context);
    weft_session_free(session);
    return error;
}

TEST(ranks_mock_different_bags) {
    test_write_file("graph.json", "{\"weft\": 1, \"nodes\": [{\"name\": \"y\", "
                                  "\"op\": \"mock_sparse\", \"shape\": [4, 1000]}]}");
    char *texts[2] = {0};
    CHECK_OK(test_on_ranks(2, draw_bags, texts, NULL));
    CHECK(strcmp(texts[0], texts[1]) != 0);
    weft_text_free(texts[0]);
    weft_text_free(texts[1]);
}
