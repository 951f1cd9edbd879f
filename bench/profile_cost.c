// What profiling costs: time in training a graph on a file, and memory over a million steps.
//
//   bench/profile_cost time GRAPH DATA [THREADS [ROUNDS]]
//   bench/profile_cost memory
//
// One session trains throughout, in turns of a few steps. A round has a turn with a profile and two
// without, in an order that rotates, and the figures are medians of the ratios within rounds, so
// neither drift nor other programs' bursts move them. The two turns without differ only by noise.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "weft.h"

enum { WARM_UP_STEPS = 300, SETTLING_STEPS = 12, TIMED_STEPS = 12, DEFAULT_ROUNDS = 600 };
enum { OFF, ON, OFF_AGAIN, WAYS };

static void check(weft_error *error) {
    if (!error)
        return;
    (void)fprintf(stderr, "%s\n", weft_error_message(error));
    exit(1);
}

static weft_call *prepare_training(weft_session *session, weft_context *context) {
    const char *const *fetches = NULL;
    size_t count = 0;
    weft_call *call = NULL;
    check(weft_graph_collection(weft_session_graph(session), "train", &fetches, &count));
    check(weft_call_prepare(context, NULL, 0, fetches, count, &call));
    return call;
}

static void run(weft_call *call, long steps) {
    for (long step = 0; step < steps; step++)
        check(weft_call_run(call, NULL, NULL));
}

// ---- Time

typedef struct {
    double wall, cpu;
} cost;

static double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// Batches that were prepared in the last turn are used up before the clocks start.
static cost take_turn(weft_session *session, weft_call *call, bool is_profiled) {
    weft_profile *profile = NULL;
    if (is_profiled)
        check(weft_profile_start(session, NULL, &profile));
    run(call, SETTLING_STEPS);
    cost start = {seconds_on(CLOCK_MONOTONIC), seconds_on(CLOCK_PROCESS_CPUTIME_ID)};
    run(call, TIMED_STEPS);
    cost taken = {seconds_on(CLOCK_MONOTONIC) - start.wall,
                  seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start.cpu};
    weft_profile_free(profile);
    return taken;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The interval is that of the sign test, which assumes nothing of the noise.
static void print_change(const char *title, double *ratios, size_t count) {
    size_t reach = (size_t)ceil(0.98 * sqrt((double)count));
    qsort(ratios, count, sizeof *ratios, compare);
    printf("%-30s %+.2f%% (95%% interval %+.2f%% to %+.2f%%)\n", title,
           100 * (ratios[count / 2] - 1), 100 * (ratios[count / 2 - reach] - 1),
           100 * (ratios[count / 2 + reach] - 1));
}

static void take_rounds(weft_session *session, weft_call *call, size_t rounds) {
    enum { WALL, CPU, NOISE, STEP, COLUMNS };
    double *figures = calloc(COLUMNS * rounds, sizeof *figures);
    if (!figures)
        exit(1);
    for (size_t round = 0; round < rounds; round++) {
        cost costs[WAYS];
        for (size_t turn = 0; turn < WAYS; turn++) {
            size_t way = (round + (round / WAYS % 2 ? WAYS - turn : turn)) % WAYS;
            costs[way] = take_turn(session, call, way == ON);
        }
        figures[WALL * rounds + round] = costs[ON].wall / costs[OFF].wall;
        figures[CPU * rounds + round] = costs[ON].cpu / costs[OFF].cpu;
        figures[NOISE * rounds + round] = costs[OFF_AGAIN].wall / costs[OFF].wall;
        figures[STEP * rounds + round] = costs[OFF].wall / TIMED_STEPS;
    }
    qsort(figures + STEP * rounds, rounds, sizeof *figures, compare);
    printf("a step without a profile takes %.0f us\n", 1e6 * figures[STEP * rounds + rounds / 2]);
    print_change("with one, wall time", figures + WALL * rounds, rounds);
    print_change("with one, CPU time", figures + CPU * rounds, rounds);
    print_change("noise: off against off", figures + NOISE * rounds, rounds);
    free(figures);
}

static void measure_time(const char *graph, const char *data, size_t threads, size_t rounds) {
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_session_options machine = {.size = sizeof machine, .threads = threads};
    weft_context_options reading = {
        .size = sizeof reading, .files = &data, .file_count = 1, .epochs = INT32_MAX};
    check(weft_session_open(graph, &machine, &session));
    check(weft_context_create(session, &reading, &context));
    weft_call *call = prepare_training(session, context);
    run(call, WARM_UP_STEPS);
    take_rounds(session, call, rounds);
    weft_context_free(context);
    weft_session_free(session);
}

// ---- Memory

// Its table is full within the first thousand steps, so only the profile could grow after them.
static const char small_model[] =
    "{\"weft\": 1, \"nodes\": ["
    " {\"name\": \"ids\", \"op\": \"mock_sparse\", \"shape\": [8, 100]},"
    " {\"name\": \"labels\", \"op\": \"mock_dense\", \"shape\": [8, 1], \"value\": 1},"
    " {\"name\": \"table\", \"op\": \"embedding_table\", \"dim\": 4},"
    " {\"name\": \"vectors\", \"op\": \"embedding\", \"inputs\": [\"table\", \"ids\"]},"
    " {\"name\": \"logit\", \"op\": \"dense\", \"inputs\": [\"vectors\"], \"units\": 1},"
    " {\"name\": \"loss\", \"op\": \"sigmoid_cross_entropy\", \"inputs\": [\"logit\", \"labels\"]},"
    " {\"name\": \"step\", \"op\": \"adagrad\", \"inputs\": [\"loss\"], \"learning_rate\": 0.1}],"
    " \"collections\": {\"train\": [\"step\"]}}";

static long resident_kib(void) {
    char line[128] = "", *rest = NULL;
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file || !fgets(line, sizeof line, file))
        exit(1);
    (void)fclose(file);
    (void)strtol(line, &rest, 10); // the virtual size
    return strtol(rest, NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

static void measure_memory(void) {
    weft_graph *graph = NULL;
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_profile *profile = NULL;
    check(weft_graph_parse(small_model, NULL, &graph));
    check(weft_session_create(graph, NULL, &session));
    check(weft_context_create(session, NULL, &context));
    weft_call *call = prepare_training(session, context);
    run(call, 1000);
    printf("resident without a profile: %ld KiB\n", resident_kib());
    long before = resident_kib();
    check(weft_profile_start(session, NULL, &profile));
    for (long done = 0, steps = 1000; steps <= 1000000; done = steps, steps *= 10) {
        run(call, steps - done);
        printf("after %7ld profiled steps: %+ld KiB\n", steps, resident_kib() - before);
    }
    weft_profile_free(profile);
    weft_context_free(context);
    weft_session_free(session);
    weft_graph_free(graph);
}

int main(int argc, char **argv) {
    enum { FEWEST_ROUNDS = 12 };
    long threads = argc > 4 ? strtol(argv[4], NULL, 10) : 0;
    long rounds = argc > 5 ? strtol(argv[5], NULL, 10) : DEFAULT_ROUNDS;
    if (argc == 2 && strcmp(argv[1], "memory") == 0) {
        measure_memory();
    } else if (argc >= 4 && strcmp(argv[1], "time") == 0 && threads >= 0 &&
               rounds >= FEWEST_ROUNDS) {
        measure_time(argv[2], argv[3], (size_t)threads, (size_t)rounds);
    } else {
        (void)fprintf(stderr,
                      "usage: profile_cost time GRAPH DATA [THREADS [ROUNDS, at least %d]]\n"
                      "       profile_cost memory\n",
                      FEWEST_ROUNDS);
        return 2;
    }
    return 0;
}
