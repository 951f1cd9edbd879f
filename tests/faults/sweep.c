#include "tests/faults/sweep.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

enum { MOST_PROBLEMS = 5, MOST_STAGES = 32, PATH_SLOTS = 1 << 16, WATCHDOG_SECONDS = 300 };

#if defined __SANITIZE_THREAD__
enum { STRIDE = 31 };
#elif defined __SANITIZE_ADDRESS__
enum { STRIDE = 7 };
#else
enum { STRIDE = 1 };
#endif

static const journey *way;
static fault_plan plan;
static trip current;
static jmp_buf way_out;
static bool was_left;
static char problem[1024];

// Thousands of saves would mostly wait for a disk.
__attribute__((constructor)) static void prefer_files_in_memory(void) {
    if (access("/dev/shm", W_OK) == 0)
        (void)setenv("TMPDIR", "/dev/shm", 0);
}

// ---- One trip

void trip_fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    (void)vsnprintf(problem, sizeof problem, format, args);
    va_end(args);
    trip_leave();
}

void trip_leave(void) {
    longjmp(way_out, 1);
}

static bool names_the_cause(weft_code code, const char *message) {
    if (plan.kind == FILE_FAULT)
        return code == WEFT_IO_FAILED &&
               strstr(message, plan.lasts ? "No space left on device" : "Input/output error");
    return (code == WEFT_NO_MEMORY && strstr(message, "memory")) ||
           (code == WEFT_UNAVAILABLE && strstr(message, "cannot start a thread"));
}

bool trip_repeats(weft_error *error) {
    faults_enter(NULL);
    current.failures = error ? current.failures + 1 : 0;
    if (!error)
        return false;
    char message[512];
    weft_code code = weft_error_code(error);
    (void)snprintf(message, sizeof message, "%s", weft_error_message(error));
    weft_error_free(error);
    if (!faults_have_struck() || !names_the_cause(code, message))
        trip_fail("the wrong error, of code %d: %s", (int)code, message);
    // A source whose thread has failed says so until its context is replaced.
    if (current.failures > (plan.lane == OTHER_THREADS ? 2 : 1))
        trip_fail("the error does not pass: %s", message);
    if (plan.kind == MEMORY_FAULT && plan.lasts)
        trip_leave();
    faults_relent();
    if (way->inspect)
        way->inspect(&current, message);
    return true;
}

void trip_note(trip *t, const void *bytes, size_t size) {
    t->digest = wf_hash_bytes(bytes, size, t->digest);
}

void trip_note_text(trip *t) {
    trip_note(t, t->text, strlen(t->text));
    weft_text_free(t->text);
    t->text = NULL;
}

void trip_note_file(trip *t, const char *path) {
    char *bytes = NULL;
    size_t size = 0;
    CHECK_OK(wf_file_read(path, 1 << 24, &bytes, &size));
    trip_note(t, bytes, size);
    wf_free(bytes);
}

static void free_all(trip *t) {
    faults_enter("free");
    weft_trace_free(t->trace);
    weft_profile_free(t->profile);
    weft_context_free(t->context);
    weft_server_free(t->server);
    weft_session_free(t->session);
    weft_graph_free(t->graph);
    weft_builder_free(t->builder);
    weft_registry_free(t->registry);
    weft_value_free(t->values[0]);
    weft_value_free(t->values[1]);
    weft_text_free(t->text);
    faults_enter(NULL);
}

// Returns how much more the process holds afterwards.
static holdings travel(void) {
    holdings before = faults_count_holdings();
    current = (trip){.given = way->given};
    problem[0] = '\0';
    was_left = true;
    faults_plan(plan);
    if (setjmp(way_out) == 0) {
        way->make(&current);
        was_left = false;
    }
    free_all(&current);
    faults_relent();
    holdings after = faults_count_holdings();
    return (holdings){after.heap - before.heap, after.mapped - before.mapped,
                      after.descriptors - before.descriptors};
}

static bool is_leak(holdings gain) {
    return gain.heap > 0 || gain.mapped > 0 || gain.descriptors > 0;
}

static bool goes_well(uint64_t digest) {
    holdings gain = travel();
    if (is_leak(gain) && !problem[0])
        gain = travel(); // libc keeps some things for later, but only once.
    if (!problem[0] && is_leak(gain))
        (void)snprintf(problem, sizeof problem, "it leaks %d of heap, %d pages and %d descriptors",
                       (int)gain.heap, (int)gain.mapped, (int)gain.descriptors);
    if (!problem[0] && !was_left && current.digest != digest)
        (void)snprintf(problem, sizeof problem, "it ends with other bits");
    return !problem[0];
}

// ---- Choosing and counting points

bool sweep_tries_all(void) {
    const char *choice = getenv("WEFT_FAULTS");
    return choice && strcmp(choice, "all") == 0;
}

static uint64_t tried[PATH_SLOTS];

void sweep_forget_paths(void) {
    memset(tried, 0, sizeof tried);
}

static bool is_new_path(uint64_t path) {
    bool is_new = tried[path % PATH_SLOTS] != path;
    tried[path % PATH_SLOTS] = path;
    return is_new;
}

static bool is_worth_trying(const fault_point *point) {
    static size_t candidates;
    if (plan.kind == MEMORY_FAULT && !sweep_tries_all() && !is_new_path(point->path))
        return false;
    return getenv("WEFT_FAULTS") || candidates++ % (STRIDE * WF_MAX(way->stride, 1)) == 0;
}

typedef struct {
    const char *stages[MOST_STAGES];
    size_t points[MOST_STAGES];
    size_t problems;
} tally;

static void count_point(tally *counts, const char *stage) {
    size_t i = 0;
    while (counts->stages[i] && strcmp(counts->stages[i], stage) != 0)
        i++;
    counts->stages[i] = stage;
    counts->points[i]++;
}

static void print_tally(const tally *counts) {
    printf("%s:", way->name);
    for (size_t i = 0; counts->stages[i]; i++)
        printf("%s %s %zu", i ? "," : "", counts->stages[i], counts->points[i]);
    printf("\n");
}

static void try_point(const fault_point *point, uint64_t digest, tally *counts) {
    alarm(WATCHDOG_SECONDS); // The whole sweep may take longer.
    for (int lasts = 0; lasts < 2; lasts++) {
        plan.lasts = lasts;
        if (goes_well(digest))
            continue;
        printf("%s, %s, point %zu%s%s: %s\n  at%s\n", way->name, point->stage, plan.point,
               plan.lane == OTHER_THREADS ? " of other threads" : "", lasts ? " onward" : "",
               problem, faults_describe_place());
        counts->problems++;
        return;
    }
    if (faults_have_struck())
        count_point(counts, point->stage);
}

void sweep(fault_kind kind, const journey *new_way) {
    static fault_point points[LANES][MOST_FAULT_POINTS];
    size_t point_counts[LANES];
    way = new_way;
    plan = (fault_plan){.kind = kind};
    (void)travel();
    uint64_t digest = current.digest;
    if (problem[0] || !goes_well(digest))
        FAIL("%s, without a fault: %s", way->name, problem);
    for (fault_lane lane = 0; lane < LANES; lane++) {
        const fault_point *surveyed = NULL;
        point_counts[lane] = faults_surveyed(lane, &surveyed);
        CHECK(point_counts[lane] <= MOST_FAULT_POINTS);
        memcpy(points[lane], surveyed, point_counts[lane] * sizeof *surveyed);
    }
    CHECK(point_counts[OWN_THREAD] > 0);
    tally counts = {0};
    for (plan.lane = 0; plan.lane < LANES; plan.lane++)
        for (plan.point = 1;
             plan.point <= point_counts[plan.lane] && counts.problems < MOST_PROBLEMS; plan.point++)
            if (is_worth_trying(&points[plan.lane][plan.point - 1]))
                try_point(&points[plan.lane][plan.point - 1], digest, &counts);
    if (getenv("WEFT_FAULTS"))
        print_tally(&counts);
    CU_assertImplementation(counts.problems == 0, __LINE__, way->name, __FILE__, "", CU_FALSE);
}
