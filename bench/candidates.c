// Times scoring one history against 200 items, on one thread: fed as records, as fields, and as
// fields with the history shared. For samples/models/two-tower.json and din.json, trained or not.
//
//   bench/candidates MODEL_OR_GRAPH
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "weft.h"

enum { CANDIDATES = 200, HISTORY = 20, ROUNDS = 2001, TEXT_SIZE = 256 };
enum { RECORDS, FIELDS, SHARED, WAYS };

typedef struct {
    const char *title;
    const char *names[2];
    size_t count;
    weft_value values[2];
    weft_call *call;
    double seconds[ROUNDS];
} way;

static void check(weft_error *error) {
    if (!error)
        return;
    (void)fprintf(stderr, "%s\n", weft_error_message(error));
    exit(1);
}

// The calling thread does all the work, and its own clock leaves out other programs' turns.
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static weft_value vector(const weft_string *strings, int64_t count) {
    return (weft_value){.type = {WEFT_DENSE, WEFT_STRING, 1, {count}}, .data = strings};
}

// The fields point into the records.
static void make_feeds(way *ways) {
    static char texts[CANDIDATES][TEXT_SIZE];
    static weft_string records[CANDIDATES], items[CANDIDATES], histories[CANDIDATES];
    for (int row = 0; row < CANDIDATES; row++) {
        char *text = texts[row];
        size_t item = (size_t)snprintf(text, TEXT_SIZE, "i%d", row);
        size_t size = item;
        for (int i = 0; i < HISTORY; i++)
            size += (size_t)snprintf(text + size, TEXT_SIZE - size, "%ci%d", i ? ' ' : ',', 7 * i);
        records[row] = (weft_string){text, size};
        items[row] = (weft_string){text, item};
        histories[row] = (weft_string){text + item + 1, size - item - 1};
    }
    ways[RECORDS].values[0] = vector(records, CANDIDATES);
    ways[FIELDS].values[0] = ways[SHARED].values[0] = vector(items, CANDIDATES);
    ways[FIELDS].values[1] = vector(histories, CANDIDATES);
    ways[SHARED].values[1] = vector(histories, 1);
}

// The ways take turns, so that a busy machine slows each alike.
static void measure(way *ways) {
    for (int round = 0; round < ROUNDS; round++) {
        for (way *w = ways; w < ways + WAYS; w++) {
            double start = now();
            check(weft_call_run(w->call, w->values, NULL));
            w->seconds[round] = now() - start;
        }
    }
    for (way *w = ways; w < ways + WAYS; w++)
        qsort(w->seconds, ROUNDS, sizeof *w->seconds, compare);
}

// Returns whether every way gave the same bits.
static bool report(const way *ways) {
    bool all_same = true;
    for (const way *w = ways; w < ways + WAYS; w++) {
        double median = w->seconds[ROUNDS / 2];
        bool same = memcmp(weft_call_result(w->call, 0)->data,
                           weft_call_result(ways->call, 0)->data, CANDIDATES * sizeof(float)) == 0;
        printf("%-8s median %7.1f us of CPU time, %.2fx as fast as fields, %s scores\n", w->title,
               median * 1e6, ways[FIELDS].seconds[ROUNDS / 2] / median,
               same ? "the same" : "OTHER");
        all_same &= same;
    }
    return all_same;
}

int main(int argc, char **argv) {
    static way ways[WAYS] = {
        {.title = "records", .names = {"log:$records"}, .count = 1},
        {.title = "fields", .names = {"log[item]", "log[history]"}, .count = 2},
        {.title = "shared", .names = {"log[item]", "shared log[history]"}, .count = 2}};
    if (argc != 2) {
        (void)fprintf(stderr, "usage: candidates MODEL_OR_GRAPH\n");
        return 2;
    }
    weft_session *session = NULL;
    weft_context *context = NULL;
    const char *const *fetches = NULL;
    size_t fetch_count = 0;
    weft_session_options options = {.size = sizeof options, .threads = 1};
    check(weft_session_open(argv[1], &options, &session));
    check(weft_context_create(session, NULL, &context));
    check(weft_graph_collection(weft_session_graph(session), "predict", &fetches, &fetch_count));
    for (way *w = ways; w < ways + WAYS; w++)
        check(weft_call_prepare(context, w->names, w->count, fetches, fetch_count, &w->call));
    make_feeds(ways);
    measure(ways);
    bool same = report(ways);
    weft_context_free(context);
    weft_session_free(session);
    return same ? 0 : 1;
}
