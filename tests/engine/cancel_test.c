// weft_context_cancel.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/engine/clicks.h"

#define CHECK_CANCELLED(call) check_cancelled(call, __LINE__)

static void check_cancelled(weft_error *error, int line) {
    if (weft_error_code(error) != WEFT_CANCELLED)
        test_fail(__FILE__, line, "not cancelled: %s", weft_error_message(error));
    weft_error_free(error);
}

#define COUNTING NODE("n", "range", "", ", 'batch_size': 1, 'stop': 9")
#define READ_ROWS                                                                                  \
    NODE("n", "read", "",                                                                          \
         ", 'files': 'rows.csv', 'batch_size': 1, 'header': false, 'delimiter': ',', 'columns': "  \
         "[{'name': 'n', 'type': 'int64'}]")

TEST(requests_before_a_run_fail_that_one_run) {
    test_model model = test_model_open(COUNTING Y("add", "'n', 'n'", ""), (test_machine){0});
    CHECK_FETCH(&model, "y", "[0]");
    weft_context_cancel(model.context);
    weft_context_cancel(model.context);
    CHECK_CANCELLED(engine_run(&model, NULL, NAMES("y")));
    CHECK_FETCH(&model, "y", "[2]");
    test_model_close(&model);
}

// ---- From within a run

typedef struct {
    weft_context *context;
    atomic_int calls;
    int cancelling_call;
} tripwire;

static weft_error *pass_through(weft_invocation *call) {
    tripwire *wire = weft_invocation_user(call);
    if (++wire->calls == wire->cancelling_call)
        weft_context_cancel(wire->context);
    return weft_invocation_set_output(call, 0, weft_invocation_input(call, 0));
}

// "trip" is both an op and a function.
static test_model open_with_tripwire(const char *nodes, size_t threads, tripwire *wire) {
    weft_op_definition op = {sizeof op, "trip", "", NAMES("x"), .run = pass_through, .user = wire};
    weft_function_definition function = {sizeof function, "trip", pass_through, .user = wire};
    weft_registry *registry = NULL;
    CHECK_OK(weft_registry_create(&registry));
    CHECK_OK(weft_registry_add_op(registry, &op));
    CHECK_OK(weft_registry_add_function(registry, &function));
    test_model model =
        test_model_open(nodes, (test_machine){.threads = threads, .registry = registry});
    weft_registry_free(registry);
    wire->context = model.context;
    return model;
}

TEST(a_run_stops_between_nodes_and_changes_nothing) {
    for (size_t threads = 1; threads <= 3; threads += 2) {
        tripwire wire = {.cancelling_call = 3};
        test_model model = open_with_tripwire(
            COUNTING NODE("first", "trip", "'n'", "") NODE("second", "trip", "'first'", "")
                NODE("w", "variable", "", "") Y("sgd", "'w'", ", 'learning_rate': 1"),
            threads, &wire);
        CHECK_OK(engine_run(&model, NULL, NAMES("second", "y")));
        CHECK_CANCELLED(engine_run(&model, NULL, NAMES("second", "y")));
        CHECK(wire.calls == 3 && weft_session_step(model.session) == 1);
        CHECK_FETCH(&model, "w", "-1.0");
        CHECK_FETCH(&model, "second", "[1]");
        test_model_close(&model);
    }
}

TEST(a_run_that_has_called_a_callback_is_finished_and_the_next_is_cancelled) {
    tripwire wire = {.cancelling_call = 1};
    test_model model = open_with_tripwire(
        COUNTING NODE("c", "callback", "'n'",
                      ", 'function': 'trip', 'outputs': [{'name': 'x', 'shape': [-1], 'dtype': "
                      "'int64'}]") Y("add", "'c', 'c'", ""),
        1, &wire);
    CHECK_FETCH(&model, "y", "[0]");
    CHECK_CANCELLED(engine_run(&model, NULL, NAMES("y")));
    CHECK_FETCH(&model, "y", "[2]");
    test_model_close(&model);
}

TEST(a_cancelled_fit_starts_afresh) {
    tripwire wire = {.cancelling_call = 4};
    test_model model = open_with_tripwire(
        COUNTING NODE("seen", "trip", "'n'", "")
            NODE("words", "vocabulary", "'seen'", ", 'dtype': 'int64', 'oov_buckets': 0")
                Y("table_size", "'words'", ""),
        2, &wire);
    CHECK_CANCELLED(engine_run(&model, NULL, NAMES("y")));
    CHECK(wire.calls == 4);
    CHECK_FETCH(&model, "y", "9");
    test_model_close(&model);
}

// ---- From outside

static _Atomic(weft_context *) signalled;

static void cancel_on_signal(int number) {
    (void)number;
    weft_context_cancel(signalled);
}

// A run that has not begun to wait by then is cancelled all the same.
static void give_time_to_block(void) {
    enum { MICROSECONDS = 20000 };
    usleep(MICROSECONDS);
}

static void *cancel_soon(void *context) {
    give_time_to_block();
    weft_context_cancel(context);
    return NULL;
}

static void *signal_soon(void *thread) {
    give_time_to_block();
    pthread_kill(*(pthread_t *)thread, SIGUSR1);
    return NULL;
}

static void check_wait_is_cancelled(const test_model *model, void *(*body)(void *),
                                    void *argument) {
    pthread_t other;
    CHECK(pthread_create(&other, NULL, body, argument) == 0);
    weft_error *error = engine_run(model, NULL, NAMES("y"));
    CHECK(pthread_join(other, NULL) == 0);
    CHECK_CANCELLED(error);
}

TEST(a_wait_for_an_idle_pipe_is_cancelled_and_the_pipe_is_read_on) {
    CHECK(mkfifo("rows.csv", 0666) == 0);
    int writer = open("rows.csv", O_RDWR);
    test_model model =
        test_model_open(READ_ROWS Y("add", "'n:n', 'n:n'", ""), (test_machine){.threads = 2});
    check_wait_is_cancelled(&model, cancel_soon, model.context);

    signalled = model.context;
    pthread_t self = pthread_self();
    struct sigaction before;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = cancel_on_signal, .sa_flags = SA_RESTART},
              &before);
    check_wait_is_cancelled(&model, signal_soon, &self);
    sigaction(SIGUSR1, &before, NULL);

    CHECK(dprintf(writer, "4\n5\n") > 0 && close(writer) == 0);
    CHECK_FETCH(&model, "y", "[[8]]");
    CHECK_FETCH(&model, "y", "[[10]]");
    test_model_close(&model);
}

TEST(validation_is_cancelled_with_its_training) {
    CHECK(mkfifo("valid.csv", 0666) == 0);
    int writer = open("valid.csv", O_RDWR);
    test_model model = clicks_open(2, 1);
    weft_context_options valid = {sizeof valid, NAMES("valid.csv"), .file_count = 1};
    pthread_t other;
    CHECK(pthread_create(&other, NULL, cancel_soon, model.context) == 0);
    weft_loop_options loop = {.size = sizeof loop, .steps = 1, .valid = &valid};
    weft_error *error = weft_train(model.context, &loop, NULL);
    CHECK(pthread_join(other, NULL) == 0 && close(writer) == 0);
    CHECK_CANCELLED(error);
    test_model_close(&model);
}

typedef struct {
    weft_context *context;
    atomic_bool wanted, done;
} heckler;

static void *heckle(void *argument) {
    heckler *self = argument;
    for (uint64_t random = 1; !self->done;) {
        usleep((useconds_t)(test_uniform(&random) * 200));
        if (atomic_exchange(&self->wanted, false))
            weft_context_cancel(self->context);
    }
    return NULL;
}

// One request for each step that has been taken, so that training always gets on.
static weft_error *invite_heckler(weft_step *step, void *user) {
    heckler *self = user;
    self->wanted = true;
    if (weft_session_step(step->session) == 1)
        weft_context_cancel(self->context);
    return NULL;
}

TEST(training_that_is_cancelled_at_any_moment_and_continued_has_the_same_bits) {
    enum { EPOCHS = 4 };
    test_model unbroken = clicks_open(1, EPOCHS);
    CHECK_OK(weft_train(unbroken.context, NULL, NULL));
    test_model model = clicks_open(3, EPOCHS);
    heckler other = {.context = model.context};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, heckle, &other) == 0);
    weft_loop_options loop = {.size = sizeof loop, .after_step = invite_heckler, .user = &other};
    weft_error *error = weft_train(model.context, &loop, NULL);
    size_t cancelled = 0;
    for (; weft_error_code(error) == WEFT_CANCELLED; cancelled++) {
        weft_error_free(error);
        error = weft_train(model.context, &loop, NULL);
    }
    other.done = true;
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK_OK(error);
    CHECK(cancelled > 0 && clicks_fingerprint(&model) == clicks_fingerprint(&unbroken));
    test_model_close(&model);
    test_model_close(&unbroken);
}
