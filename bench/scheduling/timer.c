// Times runs of a graph of 1,000 tiny nodes on two threads, as tbb_peer.cpp does for oneTBB, or
// measures the CPU time that a session uses between runs.
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "api/call.h"
#include "base/clock.h"
#include "bench/serving/measure.h"

enum { NODES = 1000, WARM_RUNS = 200, TIMED_RUNS = 2000, THREADS = 2, IDLE_THREADS = 8 };

static const char *add_node(weft_builder *builder, const char *op, size_t number, const char *a,
                            const char *b) {
    char name[32];
    (void)snprintf(name, sizeof name, "%s%zu", op, number);
    return weft_builder_add(builder, name, op, a, b, NULL);
}

// Each node adds x to the one before.
static const char *add_chain(weft_builder *builder, const char *x) {
    const char *last = x;
    for (size_t i = 0; i < NODES; i++)
        last = add_node(builder, "add", i, last, x);
    return last;
}

// The first node doubles x, each one in the middle adds its own number to that, and the last sums
// them.
static const char *add_fan(weft_builder *builder, const char *x) {
    const char *root = weft_builder_add(builder, "root", "add", x, x, NULL);
    const char *sum = weft_builder_add(builder, "sum", "add", NULL);
    for (size_t i = 1; i < NODES - 1; i++) {
        const char *number = add_node(builder, "constant", i, NULL, NULL);
        weft_builder_set_float(builder, number, "value", (float)i);
        weft_builder_add_input(builder, sum, add_node(builder, "add", i, root, number));
    }
    return sum;
}

static weft_call *prepare(const char *(*add_nodes)(weft_builder *, const char *)) {
    weft_builder *builder = NULL;
    weft_graph *graph = NULL;
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_call *call = NULL;
    or_exit(weft_builder_create(NULL, &builder));
    const char *x = weft_builder_add(builder, "x", "placeholder", NULL);
    weft_builder_set_json(builder, x, "shape", "[]");
    const char *last = add_nodes(builder, x);
    or_exit(weft_builder_finish(builder, NULL, &graph));
    weft_session_options options = {.size = sizeof options, .threads = THREADS};
    or_exit(weft_session_create(graph, &options, &session));
    or_exit(weft_context_create(session, NULL, &context));
    or_exit(weft_call_prepare(context, &x, 1, &last, 1, &call));
    if (call->bound->call.plan->stages[WF_STAGE_RUN].count != NODES)
        fail("some nodes were fused, merged or folded, so the comparison would be unfair");
    return call;
}

// The results' sum lets the two sides be compared.
static void time_runs(weft_call *call) {
    samples times = {0};
    double sum = 0;
    for (int run = 0; run < WARM_RUNS + TIMED_RUNS; run++) {
        float x = (float)(run % 8);
        weft_value feed = {{WEFT_DENSE, WEFT_FLOAT32, 0, {0}}, .data = &x};
        double began = wf_clock_seconds();
        or_exit(weft_call_run(call, &feed, NULL));
        if (run >= WARM_RUNS)
            samples_add(&times, (wf_clock_seconds() - began) / NODES);
        sum += *(const float *)weft_call_result(call, 0)->data;
    }
    samples_report(&times, "node", 1);
    printf("%.0f\n", sum);
}

static double cpu_seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// Which leaves out what this thread spends on its own sleep.
static double other_threads_cpu_seconds(void) {
    double own = cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
    return cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - own;
}

// Trains until the workers and the reader are all at work, and leaves the session open.
static void measure_idleness(const char *graph, const char *data) {
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_session_options options = {.size = sizeof options, .threads = IDLE_THREADS};
    weft_context_options reading = {.size = sizeof reading, .files = &data, .file_count = 1};
    weft_loop_options loop = {.size = sizeof loop, .steps = 20};
    or_exit(weft_session_open(graph, &options, &session));
    or_exit(weft_context_create(session, &reading, &context));
    or_exit(weft_train(context, &loop, NULL));
    pause_for(0.5); // for the batches that are read ahead
    double before = other_threads_cpu_seconds();
    double began = wf_clock_seconds();
    pause_for(2);
    printf("%g\n", (other_threads_cpu_seconds() - before) / (wf_clock_seconds() - began));
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "chain") == 0)
        time_runs(prepare(add_chain));
    else if (argc == 2 && strcmp(argv[1], "fan") == 0)
        time_runs(prepare(add_fan));
    else if (argc == 4 && strcmp(argv[1], "idle") == 0)
        measure_idleness(argv[2], argv[3]);
    else
        fail("usage: node_timer chain | fan | idle GRAPH DATA");
    return 0;
}
