// Making each CUDA call of a short training fail in turn. The error must be clear, nothing may
// leak, and the model must be intact unless the session says that it is not.
#include <stdlib.h>
#include <string.h>

#include "tests/cuda/use.h"
#include "tests/engine/clicks.h"

#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
enum { IS_SANITIZED = true };
#else
enum { IS_SANITIZED = false };
#endif

// The second batch is the larger, so that buffers grow.
static const char rows[] = "{\"clicked\": 1, \"ids\": [1]}\n"
                           "{\"clicked\": 0, \"ids\": [2]}\n"
                           "{\"clicked\": 0, \"ids\": [1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]}\n"
                           "{\"clicked\": 1, \"ids\": [2, 13, 14, 15, 16, 17, 18, 19, 20]}\n";

static void write_files(const char *table_device) {
    char *text = NULL;
    // clang-format off
    CHECK(asprintf(&text, "{'weft': 1, 'nodes': ["
        NODE("log", "read", "", ", 'files': 'rows.jsonl', 'format': 'jsonl', 'batch_size': 2,"
             "'columns': [{'name': 'clicked', 'type': 'float32'}, {'name': 'ids', 'type': 'id'}]")
        NODE("table", "embedding_table", "", ", 'dim': 4, 'device': '%s'")
        NODE("sums", "embedding", "'table', 'log:ids'", ", 'device': 'cuda'")
        NODE("logit", "dense", "'sums'", ", 'units': 1, 'device': 'cuda'")
        NODE("loss", "sigmoid_cross_entropy", "'logit', 'log:clicked'", ", 'device': 'cuda'")
        Y("adagrad", "'loss'", ", 'learning_rate': 0.1, 'device': 'cuda'") "]}", table_device) > 0);
    // clang-format on
    char *json = engine_json(text);
    test_write_file("graph.json", json);
    test_write_file("rows.jsonl", rows);
    free(json);
    free(text);
}

typedef struct {
    size_t threads;
    test_model model;
    weft_call *call;
} training;

static weft_error *open_session(training *t) {
    weft_session_options options = {.size = sizeof options, .threads = t->threads};
    WF_TRY(weft_session_open("graph.json", &options, &t->model.session));
    return weft_context_create(t->model.session, NULL, &t->model.context);
}

static weft_error *prepare(training *t) {
    return weft_call_prepare(t->model.context, NULL, 0, NAMES("y", "loss"), 2, &t->call);
}

static weft_error *step(training *t) {
    return weft_call_run(t->call, NULL, NULL);
}

static weft_error *save(training *t) {
    return weft_session_save(t->model.session, "fingerprinted", NULL);
}

static weft_error *(*const stages[])(training *t) = {open_session, prepare, step, step, save};

typedef enum { NO_MEMORY, CALL_FAILS, DEVICE_FAILS } mishap;

typedef struct {
    mishap kind;
    size_t nth; // 0 for none
} injection;

static void check_error(weft_error *error, injection cause) {
    const char *const texts[] = {"out of ", "the call was made to fail",
                                 "the device was made to fail"};
    const char *message = weft_error_message(error);
    bool names_cause = strstr(message, texts[cause.kind]) ||
                       (cause.kind != NO_MEMORY && strstr(message, "failed in cublas"));
    if (!names_cause || !strstr(message, "cuda:0") ||
        weft_error_code(error) != (cause.kind == NO_MEMORY ? WEFT_NO_MEMORY : WEFT_UNAVAILABLE))
        FAIL("after failure %zu of kind %d: %s", cause.nth, cause.kind, message);
    weft_error_free(error);
}

// Returns whether the stage was done, if only at the second try.
static bool pass_stage(training *t, size_t stage, injection cause) {
    weft_error *error = stages[stage](t);
    if (!error)
        return true;
    check_error(error, cause);
    error = stages[stage](t);
    if (!error)
        return true;
    if (cause.kind == DEVICE_FAILS)
        check_error(error, cause);
    else if (cause.kind == NO_MEMORY)
        FAIL("failed allocation %zu did harm: %s", cause.nth, weft_error_message(error));
    else
        CHECK_FAILS(error, "no longer whole");
    return false;
}

// Gives the saved model's fingerprint, or 0 if it did not get that far.
static uint64_t train(const stand_in_control *control, size_t threads, injection cause) {
    stand_in_settings settings = STAND_IN_DEFAULTS;
    *(size_t *[]){&settings.fail_allocation, &settings.fail_call,
                  &settings.break_call}[cause.kind] = cause.nth;
    control->configure(settings);
    size_t objects = control->counts().objects;
    training t = {.threads = threads};
    size_t done = 0;
    while (done < WF_COUNT(stages) && pass_stage(&t, done, cause))
        done++;
    weft_call_free(t.call);
    test_model_close(&t.model);
    if (control->counts().objects != objects)
        FAIL("failure %zu of kind %d leaked", cause.nth, cause.kind);
    return done == WF_COUNT(stages) ? clicks_saved_fingerprint() : 0;
}

// Tries every `stride`th call, or each one if WEFT_TEST_EVERY_CALL is set.
static void sweep(const char *table_device, size_t threads, mishap kind, size_t stride) {
    const stand_in_control *control = test_use_stand_in();
    write_files(table_device);
    uint64_t want = train(control, threads, (injection){kind, 0});
    stand_in_counts counts = control->counts();
    CHECK(want && counts.launches > 0);
    size_t last = kind == NO_MEMORY ? counts.allocations : counts.calls;
    size_t lost = 0;
    stride = getenv("WEFT_TEST_EVERY_CALL") ? 1 : stride;
    for (size_t nth = 1; nth <= last; nth += stride) {
        uint64_t got = train(control, threads, (injection){kind, nth});
        if (got && got != want)
            FAIL("failure %zu of kind %d changed the model", nth, kind);
        lost += !got;
    }
    // Only the few calls that commit a step can leave it half done.
    CHECK(kind == DEVICE_FAILS ? lost > last / stride / 2 : lost < last / stride / 4);
}

TEST(running_out_of_gpu_memory_leaves_the_model_intact) {
    sweep("cuda", 1, NO_MEMORY, 1);
    sweep("cpu", 2, NO_MEMORY, 3);
}

TEST(a_failed_call_leaves_the_model_intact_or_says_that_it_is_not) {
    sweep("cuda", 1, CALL_FAILS, IS_SANITIZED ? 11 : 1);
    sweep("cpu", 2, CALL_FAILS, 13);
}

TEST(a_failed_gpu_gives_errors_and_can_be_closed) {
    sweep("cuda", 2, DEVICE_FAILS, 23);
    sweep("cpu", 1, DEVICE_FAILS, 23);
}
