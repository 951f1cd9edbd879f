#include "runtime/profile/peak.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/threads/thread.h"

enum { TRIALS = 3, TRIAL_NANOSECONDS = 8000000 };
enum { MEMORY_BYTES = 64 << 20, CHUNK_BYTES = 256 << 10, PAGE_BYTES = 4096 };

typedef struct trial {
    double (*work)(struct trial *t); // does a little, and returns how much
    const wf_cpu_kernels *cpu;
    char *memory;
    atomic_size_t next_chunk;
    _Atomic uint64_t deadline; // 0 until every thread has started
    _Atomic uint64_t done;     // by then
} trial;

static double multiply(trial *t) {
    return t->cpu->multiply_adds();
}

// A sanitizer would spend most of a second on its own records of the memory.
__attribute__((no_sanitize("address", "thread"))) static double read_chunk(trial *t) {
    size_t chunk = atomic_fetch_add(&t->next_chunk, 1) % (MEMORY_BYTES / CHUNK_BYTES);
    const volatile char *bytes = t->memory + chunk * CHUNK_BYTES;
    for (size_t at = 0; at < CHUNK_BYTES; at += WF_CACHE_LINE)
        (void)bytes[at];
    return CHUNK_BYTES;
}

// Pages that were never written are all one page of zeros.
__attribute__((no_sanitize("address", "thread"))) static void write_pages(char *memory) {
    for (size_t at = 0; at < MEMORY_BYTES; at += PAGE_BYTES)
        memory[at] = 1;
}

static void *work_to_deadline(void *argument) {
    trial *t = argument;
    while (!t->deadline)
        sched_yield();
    double done = 0;
    while (wf_clock_nanoseconds() < t->deadline)
        done += t->work(t);
    t->done += (uint64_t)done;
    return NULL;
}

// Raises `*best` to the rate reached.
static wf_error *run_trial(trial *t, pthread_t *helpers, size_t count, double *best) {
    wf_error *error = NULL;
    size_t started = 0;
    t->deadline = 0;
    while (started < count && !error) {
        error = wf_thread_start(&helpers[started], "weft-peak", work_to_deadline, t);
        started += !error;
    }
    t->done = 0;
    t->deadline = wf_clock_nanoseconds() + TRIAL_NANOSECONDS;
    t->done += (uint64_t)t->work(t); // so that the rate is never 0, however busy the machine
    work_to_deadline(t);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
    *best = WF_MAX(*best, (double)t->done / (TRIAL_NANOSECONDS * 1e-9));
    return error;
}

static wf_error *run_trials(trial *t, pthread_t *helpers, size_t count, wf_peak *peak) {
    WF_TRY(wf_pages_alloc(&t->memory, MEMORY_BYTES, 1));
    write_pages(t->memory);
    for (size_t i = 0; i < TRIALS; i++) {
        t->work = multiply;
        WF_TRY(run_trial(t, helpers, count, &peak->flops));
        t->work = read_chunk;
        WF_TRY(run_trial(t, helpers, count, &peak->bytes));
    }
    return NULL;
}

wf_error *wf_peak_measure(const wf_cpu_kernels *cpu, size_t threads, wf_peak *peak) {
    trial t = {.cpu = cpu};
    wf_peak best = {0};
    pthread_t *helpers = NULL;
    WF_TRY(WF_NEW(&helpers, threads));
    wf_error *error = run_trials(&t, helpers, threads - 1, &best);
    wf_pages_free(t.memory, MEMORY_BYTES);
    wf_free(helpers);
    if (!error)
        *peak = best;
    return error;
}
