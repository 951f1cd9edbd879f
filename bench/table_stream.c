// Trains a table on a stream of ever-new ids, with recurring ones mixed in, and reports its speed
// and the process's memory along the way.
//
//   table_stream [MILLIONS_OF_NEW_IDS [CAP_IN_MIB]]     a cap of 0 is none
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "weft.h"

enum { DIM = 16, NEW_A_STEP = 8192, OLD_A_STEP = 1024, RECURRING = 32 * OLD_A_STEP, STAGES = 10 };

// A row's weights and its Adagrad accumulators.
static const double row_bytes = 2.0 * DIM * sizeof(float);

// Rows start at 0, and every update lowers them, so a row that was evicted shows.
static const char graph_text[] =
    "{\"weft\": 1, \"nodes\": ["
    "{\"name\": \"ids\", \"op\": \"placeholder\", \"dtype\": \"id\", \"shape\": [-1]},"
    "{\"name\": \"table\", \"op\": \"embedding_table\", \"dim\": 16, \"init\": 0},"
    "{\"name\": \"rows\", \"op\": \"embedding\", \"inputs\": [\"table\", \"ids\"]},"
    "{\"name\": \"size\", \"op\": \"table_size\", \"inputs\": [\"table\"]},"
    "{\"name\": \"step\", \"op\": \"adagrad\", \"inputs\": [\"rows\"], \"learning_rate\": 1}]}";

static void check(weft_error *error) {
    if (error) {
        (void)fprintf(stderr, "table_stream: %s\n", weft_error_message(error));
        exit(EXIT_FAILURE);
    }
}

static double resident_mib(void) {
    char line[256];
    double kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmRSS:", 6) == 0)
            kib = strtod(line + 6, NULL);
    if (status)
        (void)fclose(status);
    return kib / 1024;
}

static weft_session *open_session(long cap_mib) {
    char setting[64];
    const char *settings = setting;
    (void)snprintf(setting, sizeof setting, "table.max_bytes=%ld", cap_mib << 20);
    weft_graph_options options = {
        .size = sizeof options, .settings = &settings, .setting_count = cap_mib > 0};
    weft_graph *graph = NULL;
    weft_session *session = NULL;
    check(weft_graph_parse(graph_text, &options, &graph));
    check(weft_session_create(graph, NULL, &session));
    weft_graph_free(graph);
    return session;
}

typedef struct {
    weft_call *train, *read;
    uint64_t steps;
    size_t lost_recurring, lost_new;
    uint64_t ids[OLD_A_STEP + NEW_A_STEP];
} stream;

static size_t count_absent(const weft_call *call, size_t begin, size_t end) {
    const float *rows = weft_call_result(call, 0)->data;
    size_t absent = 0;
    for (size_t i = begin; i < end; i++)
        absent += rows[i * DIM] == 0;
    return absent;
}

static void run(stream *s, weft_call *call) {
    weft_value ids = {{WEFT_DENSE, WEFT_ID, 1, {OLD_A_STEP + NEW_A_STEP}}, .data = s->ids};
    check(weft_call_run(call, &ids, NULL));
}

static void take_step(stream *s) {
    for (size_t i = 0; i < OLD_A_STEP; i++)
        s->ids[i] = (s->steps * OLD_A_STEP + i) % RECURRING;
    for (size_t i = 0; i < NEW_A_STEP; i++)
        s->ids[OLD_A_STEP + i] = RECURRING + s->steps * NEW_A_STEP + i;
    run(s, s->train);
    if (s->steps++ >= RECURRING / OLD_A_STEP)
        s->lost_recurring += count_absent(s->train, 0, OLD_A_STEP);
}

static void run_stage(stream *s, uint64_t steps, double idle_mib) {
    double start = wf_clock_seconds();
    for (uint64_t i = 0; i < steps; i++)
        take_step(s);
    double rate = (double)steps * (OLD_A_STEP + NEW_A_STEP) / (wf_clock_seconds() - start);
    run(s, s->read);
    s->lost_new += count_absent(s->read, OLD_A_STEP, OLD_A_STEP + NEW_A_STEP);
    double rows = (double)*(const int64_t *)weft_call_result(s->read, 1)->data;
    double mib = resident_mib() - idle_mib;
    printf("%9.1f %12.2f %10.0f %8.0f %20.1f\n", (double)s->steps * NEW_A_STEP / 1e6, rate / 1e6,
           rows, mib, mib * (1 << 20) / rows - row_bytes);
}

int main(int argc, char **argv) {
    static stream s;
    double millions = argc > 1 ? strtod(argv[1], NULL) : 50;
    weft_session *session = open_session(argc > 2 ? strtol(argv[2], NULL, 10) : 256);
    weft_context *context = NULL;
    const char *feed = "ids";
    check(weft_context_create(session, NULL, &context));
    check(weft_call_prepare(context, &feed, 1, (const char *[]){"rows", "step"}, 2, &s.train));
    check(weft_call_prepare(context, &feed, 1, (const char *[]){"rows", "size"}, 2, &s.read));
    double idle_mib = resident_mib();
    puts("M new ids  M ids a sec       rows      MiB  other bytes for each");
    for (int stage = 0; stage < STAGES; stage++)
        run_stage(&s, (uint64_t)(millions * 1e6 / STAGES / NEW_A_STEP) + 1, idle_mib);
    printf("recurring ids found without a row: %zu; newest ids without one: %zu\n",
           s.lost_recurring, s.lost_new);
    weft_context_free(context);
    weft_session_free(session);
    return s.lost_recurring || s.lost_new ? EXIT_FAILURE : EXIT_SUCCESS;
}
