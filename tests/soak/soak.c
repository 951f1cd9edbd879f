// Trains, exports, reloads and predicts all at once, and fails unless what the process holds stays
// flat. Each round trains on a new file of ids that were never seen before, and saves.
//
// usage: soak GRAPH MINUTES
//
// It writes to the working folder, which should be empty. It rests so as to use a third of a core,
// except that 0 minutes runs the fewest rounds without resting.
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <weft.h>

#include "tests/soak/usage.h"

enum {
    LEAST_ROUNDS_A_TENTH = SANITIZED ? 3 : 10,
    ROWS_A_ROUND = 1024,
    ROUNDS_A_CHECKPOINT = 5,
    ROWS_A_REQUEST = 16,
    REQUESTS_A_CALL = 200,
    RECORD_BYTES = 80,
    CORE_DIVISOR = 3,
};

typedef struct {
    weft_session *session;
    weft_server *server;
    _Atomic int64_t rows; // trained on so far
    _Atomic int64_t predictions, reloads;
    atomic_bool ended;
} soak;

static _Noreturn void fail(const char *message) {
    (void)fprintf(stderr, "soak: %s\n", message);
    _Exit(EXIT_FAILURE);
}

static void check(weft_error *error) {
    if (error)
        fail(weft_error_message(error));
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void rest(long milliseconds) {
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000 * 1000}, NULL);
}

// One token is new, one comes back for a few rounds, and one for ever.
static weft_string record_of(int64_t row, char text[RECORD_BYTES]) {
    int size = snprintf(text, RECORD_BYTES, "%d,u%" PRId64 ",a%" PRId64 ",s%" PRId64, row % 7 < 2,
                        row, row / 16 + row % 251, row % 7);
    return (weft_string){text, (size_t)size};
}

// ---- Predicting

static const char *const feed = "log:$records", *const fetch = "click";

static void request(soak *run, weft_call *call) {
    char texts[ROWS_A_REQUEST][RECORD_BYTES];
    weft_string records[ROWS_A_REQUEST];
    int64_t count = 1 + run->predictions++ % ROWS_A_REQUEST;
    for (int64_t i = 0; i < count; i++)
        records[i] = record_of(llabs(run->rows - i * 500), texts[i]);
    weft_value value = {.type = {.dtype = WEFT_STRING, .rank = 1, .shape = {count}},
                        .data = records};
    check(weft_call_run(call, &value, NULL));
    const float *scores = weft_call_result(call, 0)->data;
    for (int64_t i = 0; i < count; i++)
        if (!(scores[i] >= 0 && scores[i] <= 1))
            fail("a score is no probability");
}

static void request_many(soak *run, weft_call *call) {
    for (int i = 0; i < REQUESTS_A_CALL && !run->ended; i++) {
        request(run, call);
        rest(2);
    }
    weft_call_free(call);
}

static void *predict_from_session(void *argument) {
    soak *run = argument;
    while (!run->ended) {
        weft_context *context = NULL;
        weft_call *call = NULL;
        check(weft_context_create(run->session, NULL, &context));
        check(weft_call_prepare(context, &feed, 1, &fetch, 1, &call));
        request_many(run, call);
        weft_context_free(context);
    }
    return NULL;
}

static void *predict_from_server(void *argument) {
    soak *run = argument;
    while (!run->ended) {
        weft_call *call = NULL;
        check(weft_server_prepare(run->server, &feed, 1, &fetch, 1, &call));
        request_many(run, call);
    }
    return NULL;
}

static void *keep_reloading(void *argument) {
    soak *run = argument;
    while (!run->ended) {
        bool changed = false;
        check(weft_server_reload(run->server, "export", &changed));
        run->reloads += changed;
        rest(20);
    }
    return NULL;
}

// ---- Training

static void write_rows(const char *path, int64_t first) {
    FILE *file = fopen(path, "w");
    char text[RECORD_BYTES];
    for (int64_t i = 0; file && i < ROWS_A_ROUND; i++)
        (void)fprintf(file, "%s\n", record_of(first + i, text).bytes);
    if (!file || fclose(file) != 0)
        fail("cannot write the round's data");
}

static void train_and_save(soak *run) {
    const char *path = "round.csv";
    write_rows(path, run->rows);
    weft_context_options data = {sizeof data, .files = &path, .file_count = 1};
    weft_context *context = NULL;
    check(weft_context_create(run->session, &data, &context));
    check(weft_train(context, NULL, NULL));
    weft_context_free(context);
    run->rows += ROWS_A_ROUND;
    weft_save_options export = {sizeof export, .for_serving = true, .delta = true, .keep = 1};
    check(weft_session_save(run->session, "export", &export));
    if (run->rows / ROWS_A_ROUND % ROUNDS_A_CHECKPOINT == 0)
        check(weft_session_save(run->session, "checkpoint", NULL));
}

static void run_tenth(soak *run, double start, double seconds, usage *tenth) {
    while (tenth->count < LEAST_ROUNDS_A_TENTH || seconds_on(CLOCK_MONOTONIC) - start < seconds) {
        int64_t reloads = run->reloads;
        train_and_save(run);
        while (run->reloads == reloads)
            rest(2);
        usage_sample(tenth);
        double due = start + seconds_on(CLOCK_PROCESS_CPUTIME_ID) * CORE_DIVISOR;
        while (seconds_on(CLOCK_MONOTONIC) < due && seconds_on(CLOCK_MONOTONIC) - start < seconds)
            rest(10);
    }
}

static bool run_and_judge(soak *run, double minutes) {
    usage tenths[TENTHS] = {0};
    double start = seconds_on(CLOCK_MONOTONIC);
    printf("tenth    steps predictions reloads");
    usage_print_titles();
    for (int i = 0; i < TENTHS; i++) {
        run_tenth(run, start, minutes * 60 * (i + 1) / TENTHS, &tenths[i]);
        printf("%5d %8" PRId64 " %11" PRId64 " %7" PRId64, i + 1, weft_session_step(run->session),
               (int64_t)run->predictions, (int64_t)run->reloads);
        usage_print(&tenths[i]);
        (void)fflush(stdout);
    }
    return usage_is_flat(tenths);
}

int main(int argc, char **argv) {
    char *end = NULL;
    double minutes = argc == 3 ? strtod(argv[2], &end) : -1;
    if (!end || *end || !(minutes >= 0))
        fail("usage: soak GRAPH MINUTES");
    soak run = {0};
    weft_session_options options = {sizeof options, .threads = 2};
    check(weft_session_open(argv[1], &options, &run.session));
    train_and_save(&run);
    check(weft_server_open("export", NULL, &run.server));

    void *(*const jobs[])(void *) = {predict_from_session, predict_from_server, predict_from_server,
                                     keep_reloading};
    enum { JOBS = sizeof jobs / sizeof *jobs };
    pthread_t threads[JOBS];
    for (int i = 0; i < JOBS; i++)
        if (pthread_create(&threads[i], NULL, jobs[i], &run) != 0)
            fail("cannot start a thread");
    bool flat = run_and_judge(&run, minutes);
    run.ended = true;
    for (int i = 0; i < JOBS; i++)
        pthread_join(threads[i], NULL);
    weft_server_free(run.server);
    weft_session_free(run.session);
    puts(flat ? "flat" : "not flat");
    return flat ? EXIT_SUCCESS : EXIT_FAILURE;
}
