// Prints one of the machine's limits, as a rate a second over all the cores that it may use.
//
//   bench/limits flops     of bare multiply-adds
//   bench/limits rows      of read-modify-writes of random 256-byte rows in 2 GiB of huge pages
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "base/clock.h"
#include "base/hash.h"
#include "bench/serving/measure.h"

enum { ROW_FLOATS = 64, LINE_FLOATS = 16, ROWS = 1 << 23, BURST = 1 << 14, TRIALS = 6 };

typedef struct worker {
    double (*burst)(struct worker *self); // returns how much it did
    const wf_cpu_kernels *kernels;
    float *table;
    size_t prefetch_distance;
    uint64_t key;
    double stop, done;
    pthread_t thread;
} worker;

static double multiply_and_add(worker *self) {
    return self->kernels->multiply_adds();
}

static float *random_row(const worker *self, uint64_t counter) {
    return self->table + wf_mix64(self->key + counter) % ROWS * ROW_FLOATS;
}

// Threads may meet in a row, whose values nothing reads.
static double modify_rows(worker *self) {
    for (size_t i = 0; i < BURST; i++) {
        const float *later = random_row(self, i + self->prefetch_distance);
        for (size_t j = 0; j < ROW_FLOATS; j += LINE_FLOATS)
            __builtin_prefetch(later + j, 1);
        float *row = random_row(self, i);
#pragma GCC unroll 64
        for (size_t j = 0; j < ROW_FLOATS; j++)
            row[j] += 1;
    }
    self->key += BURST;
    return BURST;
}

static void *work_until_stop(void *argument) {
    worker *shared = argument, self = *shared;
    while (wf_clock_seconds() < self.stop)
        self.done += self.burst(&self);
    shared->done = self.done;
    return NULL;
}

static double rate_of_all_cores(worker each, double seconds) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        fail("cannot count the cores");
    size_t count = (size_t)CPU_COUNT(&cpus);
    worker *workers = new_array(count, sizeof *workers);
    double start = wf_clock_seconds(), done = 0;
    each.stop = start + seconds;
    for (size_t i = 0; i < count; i++) {
        workers[i] = each;
        workers[i].key = wf_random(each.key, i);
        if (pthread_create(&workers[i].thread, NULL, work_until_stop, &workers[i]) != 0)
            fail("cannot start a thread");
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        done += workers[i].done;
    }
    return done / (wf_clock_seconds() - start);
}

static double peak_flops(void) {
    worker each = {.burst = multiply_and_add};
    or_exit(wf_cpu_kernels_find(NULL, &each.kernels));
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++)
        best = fmax(best, rate_of_all_cores(each, 0.05));
    return best;
}

static double peak_rows(void) {
    worker each = {.burst = modify_rows, .table = new_array(ROWS, sizeof(float[ROW_FLOATS]))};
    memset(each.table, 0, ROWS * sizeof(float[ROW_FLOATS]));
    double best = 0;
    for (each.key = 0; each.key < TRIALS; each.key++) {
        each.prefetch_distance = (size_t)4 << each.key;
        best = fmax(best, rate_of_all_cores(each, 0.15));
    }
    return best;
}

int main(int argc, char **argv) {
    if (argc != 2 || (strcmp(argv[1], "flops") != 0 && strcmp(argv[1], "rows") != 0))
        fail("usage: limits flops|rows");
    printf("%.0f\n", strcmp(argv[1], "flops") == 0 ? peak_flops() : peak_rows());
    return 0;
}
