// weft_trace. The command's tests check the events themselves.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/internal.h"
#include "base/file.h"
#include "base/json.h"
#include "tests/engine/engine.h"

#define COUNTING NODE("n", "range", "", ", 'batch_size': 1, 'stop': 100000")

static test_model open_counting(void) {
    return test_model_open(COUNTING Y("add", "'n', 'n'", ""), (test_machine){.threads = 2});
}

static void run_steps(const test_model *model, size_t steps) {
    while (steps--)
        CHECK_OK(engine_run(model, NULL, NAMES("y")));
}

static weft_trace *start(const test_model *model, const char *path, int64_t steps) {
    weft_trace_options options = {.size = sizeof options, .steps = steps};
    weft_trace *trace = NULL;
    CHECK_OK(weft_trace_start(model->session, path, &options, &trace));
    return trace;
}

static size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part))
        count++;
    return count;
}

// How often the file, which must be whole JSON, holds `part`.
static size_t count_in_trace(const char *part) {
    char *text = NULL;
    size_t size = 0;
    wf_json *json = NULL;
    CHECK_OK(wf_file_read("trace.json", 1 << 26, &text, &size));
    CHECK_OK(wf_json_parse(text, size, NULL, &json));
    wf_json_free(json);
    size_t count = occurrences(text, part);
    wf_free(text);
    return count;
}

static size_t traced_steps(void) {
    return count_in_trace("\"cat\":\"step\"");
}

TEST(a_trace_is_whole_after_every_run_and_costs_nothing_once_it_is_cut) {
    test_model model = open_counting();
    weft_trace *trace = start(&model, "trace.json", 3);
    for (size_t step = 0; step <= 3; step++) {
        CHECK(traced_steps() == step && count_in_trace("\"cut\":false") == 1);
        CHECK(wf_watch_is_on(&model.session->watch));
        run_steps(&model, 1);
    }
    CHECK(traced_steps() == 3 && count_in_trace("\"cut\":true") == 1);
    CHECK(!wf_watch_is_on(&model.session->watch));
    test_model_close(&model);
    CHECK_OK(weft_trace_stop(trace));
    CHECK_OK(weft_trace_stop(trace));
    weft_trace_free(trace);
}

TEST(a_session_has_one_trace_at_a_time_and_a_profile_beside_it) {
    test_model model = open_counting();
    weft_profile *profile = NULL;
    weft_trace *second = NULL;
    weft_trace *trace = start(&model, "trace.json", 0);
    run_steps(&model, 1);
    CHECK_OK(weft_profile_start(model.session, NULL, &profile));
    CHECK_FAILS(weft_trace_start(model.session, "trace.json", NULL, &second), "traced already");
    run_steps(&model, 2);
    weft_profile_free(profile);
    run_steps(&model, 1);
    weft_trace_free(trace);
    run_steps(&model, 1);
    CHECK(!second && traced_steps() == 4);
    weft_trace_free(start(&model, "trace.json", 0));
    CHECK(traced_steps() == 0);
    test_model_close(&model);
}

TEST(a_trace_that_cannot_start_says_why_and_leaves_room_for_another) {
    test_model model = open_counting();
    weft_trace *trace = NULL;
    weft_trace_options negative = {.size = sizeof negative, .steps = -1};
    CHECK_FAILS(weft_trace_start(model.session, "trace.json", &negative, &trace), "negative");
    CHECK_FAILS(weft_trace_start(model.session, "no/trace.json", NULL, &trace),
                "the trace \"no/trace.json\": cannot create it: No such file");
    CHECK(!trace);
    weft_trace_free(start(&model, "trace.json", 0));
    test_model_close(&model);
}

TEST(a_full_file_keeps_the_runs_before_and_fails_the_stop_but_no_run) {
    test_model model = open_counting();
    weft_trace *trace = start(&model, "trace.json", 0);
    run_steps(&model, 2);
    struct stat file;
    struct rlimit before;
    CHECK(stat("trace.json", &file) == 0 && getrlimit(RLIMIT_FSIZE, &before) == 0);
    void (*handler)(int) = signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){file.st_size + 100, before.rlim_max}) == 0);
    weft_error *error = engine_run(&model, NULL, NAMES("y"));
    CHECK(setrlimit(RLIMIT_FSIZE, &before) == 0 && signal(SIGXFSZ, handler) != SIG_ERR);
    CHECK_OK(error);
    run_steps(&model, 1);
    CHECK_FAILS(weft_trace_stop(trace), "the trace \"trace.json\": cannot write: File too large");
    CHECK(traced_steps() == 2);
    weft_trace_free(trace);
    test_model_close(&model);
}

TEST(a_pipe_whose_reader_has_left_is_an_error_and_no_signal) {
    CHECK(mkfifo("pipe", 0666) == 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    test_model model = open_counting();
    weft_trace *trace = start(&model, "pipe", 0);
    CHECK(close(reader) == 0);
    run_steps(&model, 2);
    CHECK_FAILS(weft_trace_stop(trace), "Broken pipe");
    weft_trace_free(trace);
    test_model_close(&model);
}

typedef struct {
    test_model model;
    weft_call *call;
    atomic_size_t runs;
    atomic_bool stop;
    pthread_t thread;
} caller;

// Returns an error.
static void *call_until_stopped(void *argument) {
    caller *self = argument;
    weft_error *error = NULL;
    for (; !error && !self->stop; self->runs++) {
        error = weft_call_run(self->call, NULL, NULL);
        usleep(100);
    }
    self->runs = SIZE_MAX;
    return error;
}

// The first of them may have begun already.
static void await_two_runs(const caller *self) {
    for (size_t first = self->runs; self->runs != SIZE_MAX && self->runs < first + 2;)
        usleep(100);
}

TEST(traces_start_and_stop_while_several_callers_run_and_each_has_a_track) {
    enum { ROUNDS = 3 };
    test_model model = open_counting();
    static caller callers[2];
    for (caller *c = callers; c < callers + WF_COUNT(callers); c++) {
        CHECK_OK(weft_context_create(model.session, NULL, &c->model.context));
        c->call = test_model_prepare(&c->model, NULL, NAMES("y"));
        CHECK(pthread_create(&c->thread, NULL, call_until_stopped, c) == 0);
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        weft_trace *trace = start(&model, "trace.json", INT64_MAX);
        await_two_runs(&callers[0]);
        await_two_runs(&callers[1]);
        CHECK_OK(weft_trace_stop(trace));
        weft_trace_free(trace);
    }
    for (caller *c = callers; c < callers + WF_COUNT(callers); c++) {
        void *error = NULL;
        c->stop = true;
        CHECK(pthread_join(c->thread, &error) == 0);
        CHECK_OK(error);
        weft_context_free(c->model.context);
    }
    CHECK(count_in_trace("\"name\":\"caller") == 2 && count_in_trace("\"source n\"") == 2);
    test_model_close(&model);
}
