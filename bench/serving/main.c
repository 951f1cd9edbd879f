// The timed parts of bench/serve. All but `fetch`, which writes raw data, print lines of JSON.
//
//   serve_timer fetch   MODEL REQUESTS OUTPUT
//
//   serve_timer latency MODEL REQUESTS INDICES PEER PEER_MODEL
//
//   serve_timer threads MODEL REQUESTS
//
//   serve_timer reload  MODEL REQUESTS NEXT_MODEL...
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "base/clock.h"
#include "base/memory.h"
#include "bench/serving/measure.h"
#include "bench/serving/scorer.h"

static const size_t batch_sizes[] = {1, 128};

static void write_output(const weft_value *value) {
    size_t count = weft_value_count(value);
    size_t size = value->type.dtype == WEFT_ID ? sizeof(uint64_t) : sizeof(float);
    if (fwrite(value->data, size, count, stdout) != count)
        fail("cannot write the output");
}

// ---- latency

enum { IDS, TEXT, MAPPED, PEER, SIDES };

// Also the warm-up: it takes every side through every request.
static void compare_scores(scorer sides[SIDES], const float *expected) {
    size_t rows = sides[IDS].batch.rows;
    samples differences = {0};
    for (size_t first = 0; first + rows <= sides[IDS].all->count; first += rows) {
        for (size_t side = 0; side < SIDES; side++) {
            scorer_step(&sides[side]);
            const float *scores = scorer_scores(&sides[side]);
            for (size_t i = 0; i < rows; i++) {
                float difference = fabsf(scores[i] - expected[first + i]);
                if (!(difference <= (side == PEER ? 1e-5F : 0)))
                    fail(side == PEER ? "the peer's scores differ" : "Weft's own scores differ");
                if (side == PEER)
                    samples_add(&differences, difference);
            }
        }
    }
    samples_report(&differences, "difference", rows);
}

// A turn starts untimed, until the side has the caches back.
static void take_turn(scorer *side, samples *times) {
    size_t calls = side->batch.rows == 1 ? 256 : 16;
    for (size_t i = 0; i < calls / 4; i++)
        scorer_step(side);
    for (size_t i = 0; i < calls; i++)
        samples_add(times, scorer_step(side));
}

// What the dense layers cannot do without: their multiply-adds, and one read of their weights.
typedef struct {
    size_t weight_count;
    const float *weights;
    samples arithmetic, streaming;
} floors;

static floors find_floors(weft_server *server) {
    floors f = {0};
    weft_session *session = weft_server_session(server);
    const weft_state_info *const *states = NULL;
    or_exit(weft_session_list_states(session, &states));
    for (size_t i = 0; states[i]; i++)
        if (states[i]->type.kind == WEFT_DENSE && states[i]->type.rank == 2)
            f.weight_count += weft_value_count(&(weft_value){.type = states[i]->type});
    weft_states_free(states);
    weft_session_free(session);
    size_t bytes = wf_round_up(f.weight_count * sizeof(float), WF_HUGE_PAGE);
    f.weights = memset(new_array(bytes, 1), 1, bytes);
    return f;
}

static void load_each_line(const void *memory, size_t bytes) {
    for (size_t at = 0; at < bytes; at += WF_CACHE_LINE)
        (void)((const volatile char *)memory)[at];
}

static void time_floors(floors *f, size_t rows) {
    for (int i = 0; i < 10; i++) {
        double start = wf_clock_seconds(), operations = wf_cpu_kernels_at(0)->multiply_adds();
        samples_add(&f->arithmetic, (wf_clock_seconds() - start) / operations * 2 *
                                        (double)(rows * f->weight_count));
    }
    for (int i = 0; i < 10; i++) {
        double start = wf_clock_seconds();
        load_each_line(f->weights, f->weight_count * sizeof(float));
        samples_add(&f->streaming, wf_clock_seconds() - start);
    }
}

static void time_latency(weft_server *server, weft_server *mapped, const requests *all, size_t rows,
                         char **peer) {
    enum { ROUNDS = 128 };
    static const char *const names[SIDES] = {"ids", "text", "mapped", "peer"};
    scorer sides[SIDES] = {scorer_of_ids(all, rows, server), scorer_of_text(all, rows, server),
                           scorer_of_ids(all, rows, mapped),
                           scorer_of_peer(all, rows, peer[0], peer[1])};
    compare_scores(sides, requests_fetch(all, server, "click")->data);
    samples times[SIDES] = {0};
    floors f = find_floors(server);
    size_t next = 0;
    for (int round = 0; round < ROUNDS; round++) {
        // The two that share a model also share a place, so neither finds rows that the other read.
        for (size_t side = IDS; side <= TEXT; side++) {
            sides[side].next = next;
            take_turn(&sides[side], &times[side]);
            next = sides[side].next;
        }
        for (size_t side = MAPPED; side <= PEER; side++)
            take_turn(&sides[side], &times[side]);
        time_floors(&f, rows);
    }
    for (size_t side = 0; side < SIDES; side++)
        samples_report(&times[side], names[side], rows);
    samples_report(&f.arithmetic, "arithmetic", rows);
    samples_report(&f.streaming, "streaming", rows);
}

// ---- threads and reload

typedef enum { QUIET, RELOADING, STOPPED } phase;

typedef struct {
    scorer scorer;
    _Atomic phase *phase;
    samples times[STOPPED];
    double rate; // batches a second
    pthread_t thread;
    char apart[2 * WF_CACHE_LINE];
} worker;

static void *score_until_stopped(void *argument) {
    worker *w = argument;
    double start = wf_clock_seconds();
    size_t batches = 0;
    for (phase at = *w->phase; at != STOPPED; at = *w->phase, batches++)
        samples_add(&w->times[at], scorer_step(&w->scorer));
    w->rate = (double)batches / (wf_clock_seconds() - start);
    return NULL;
}

static void start_worker(worker *w, _Atomic phase *shared) {
    w->phase = shared;
    if (pthread_create(&w->thread, NULL, score_until_stopped, w))
        fail("cannot start a thread");
}

static double total_rate(worker *workers, size_t count) {
    _Atomic phase shared = QUIET;
    for (size_t i = 0; i < count; i++)
        start_worker(&workers[i], &shared);
    pause_for(0.1);
    shared = STOPPED;
    double rate = 0;
    for (size_t i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        workers[i].times[QUIET].count = 0;
        rate += workers[i].rate;
    }
    return rate;
}

static void time_threads(weft_server *server, const requests *all, size_t rows) {
    enum { ROUNDS = 101 };
    worker workers[2] = {{.scorer = scorer_of_ids(all, rows, server)},
                         {.scorer = scorer_of_ids(all, rows, server)}};
    samples gains = {0};
    for (int round = 0; round < ROUNDS; round++) {
        double alone = total_rate(workers, 1);
        workers[1].scorer.next = (workers[0].scorer.next + all->count / 2) % all->count;
        samples_add(&gains, total_rate(workers, 2) / alone);
    }
    samples_report(&gains, "gain", rows);
}

static void time_reloads(weft_server *server, const requests *all, char **models) {
    _Atomic phase shared = QUIET;
    worker w = {.scorer = scorer_of_ids(all, 1, server)};
    samples reloads = {0};
    start_worker(&w, &shared);
    for (; *models; models++) {
        pause_for(0.2);
        shared = RELOADING;
        bool changed = false;
        double start = wf_clock_seconds();
        or_exit(weft_server_reload(server, *models, &changed));
        samples_add(&reloads, wf_clock_seconds() - start);
        if (!changed)
            fail("a reload changed nothing");
        pause_for(0.01); // The first runs on the new model count too.
        shared = QUIET;
    }
    shared = STOPPED;
    pthread_join(w.thread, NULL);
    samples_report(&w.times[QUIET], "quiet", 1);
    samples_report(&w.times[RELOADING], "reloading", 1);
    samples_report(&reloads, "reload", 1);
}

static weft_server *open_server(const char *model, bool in_memory) {
    const weft_session_options options = {sizeof options, .in_memory = in_memory};
    weft_server *server = NULL;
    or_exit(weft_server_open(model, &options, &server));
    return server;
}

int main(int argc, char **argv) {
    static const char usage[] = "usage: serve_timer PART MODEL REQUESTS ...; bench/serve runs it";
    if (argc < 4)
        fail(usage);
    const char *part = argv[1];
    weft_server *server = open_server(argv[2], false);
    requests all = requests_read(server, argv[3]);
    if (strcmp(part, "fetch") == 0 && argc == 5) {
        write_output(requests_fetch(&all, server, argv[4]));
    } else if (strcmp(part, "latency") == 0 && argc == 7) {
        requests_read_indices(&all, argv[4]);
        weft_server *in_memory = open_server(argv[2], true);
        for (size_t i = 0; i < WF_COUNT(batch_sizes); i++)
            time_latency(in_memory, server, &all, batch_sizes[i], argv + 5);
    } else if (strcmp(part, "threads") == 0) {
        for (size_t i = 0; i < WF_COUNT(batch_sizes); i++)
            time_threads(server, &all, batch_sizes[i]);
    } else if (strcmp(part, "reload") == 0) {
        time_reloads(server, &all, argv + 4);
    } else {
        fail(usage);
    }
    return 0;
}
