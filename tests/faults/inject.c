#include "tests/faults/inject.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"

// A path is the first few frames. Some are this test's own, and more where less is inlined.
#ifdef __SANITIZE_ADDRESS__
enum { PATH_FRAMES = 11 };
#else
enum { PATH_FRAMES = 8 };
#endif
enum { PLACE_FRAMES = 12 };

static fault_plan plan;
static atomic_int planned_kind; // is written after the rest of the plan
static _Atomic(const char *) last_stage;
static atomic_size_t passed[LANES];
static atomic_bool struck;
static fault_point survey[LANES][MOST_FAULT_POINTS];
static void *place[PLACE_FRAMES];

static _Thread_local bool is_in_stage, is_other_thread, is_spared, is_counting;

void faults_plan(fault_plan new_plan) {
    planned_kind = NO_FAULT;
    (void)backtrace(place, 1); // Its first call loads a library.
    memset((void *)place, 0, sizeof place);
    plan = new_plan;
    struck = false;
    passed[OWN_THREAD] = passed[OTHER_THREADS] = 0;
    planned_kind = (int)plan.kind;
}

void faults_enter(const char *stage) {
    is_in_stage = stage != NULL;
    if (stage)
        last_stage = stage;
}

void faults_follow_thread(bool on) {
    is_other_thread = on;
}

UNSANITIZED bool faults_watch_thread(void) {
    return is_in_stage || is_other_thread;
}

void faults_relent(void) {
    planned_kind = NO_FAULT;
}

void faults_spare(bool on) {
    is_spared = on;
}

bool faults_have_struck(void) {
    return struck;
}

bool fault_lasts(void) {
    return plan.lasts;
}

size_t faults_surveyed(fault_lane lane, const fault_point **points) {
    *points = survey[lane];
    return passed[lane];
}

const char *faults_describe_place(void) {
    static char text[PLACE_FRAMES * 20];
    Dl_info program;
    Dl_info owner;
    text[0] = '\0';
    for (size_t i = 0; dladdr(text, &program) && i < PLACE_FRAMES; i++)
        if (dladdr(place[i], &owner) && owner.dli_fbase == program.dli_fbase)
            (void)snprintf(text + strlen(text), sizeof text - strlen(text), " %#tx",
                           (char *)place[i] - (char *)program.dli_fbase - 1);
    return text;
}

static void note_point(fault_lane lane, size_t number) {
    void *frames[PATH_FRAMES] = {0};
    (void)backtrace(frames, PATH_FRAMES);
    if (number <= MOST_FAULT_POINTS)
        survey[lane][number - 1] =
            (fault_point){last_stage, wf_hash_bytes((const void *)frames, sizeof frames, 0)};
}

static bool pass_point(fault_lane lane) {
    size_t number = ++passed[lane];
    if (plan.point == 0)
        note_point(lane, number);
    if (lane != plan.lane || number != plan.point)
        return plan.lasts && struck;
    (void)backtrace(place, PLACE_FRAMES);
    struck = true;
    return true;
}

static bool is_planned(fault_kind kind) {
    return planned_kind == (int)kind;
}

UNSANITIZED bool fault_strikes(fault_kind kind) {
    if (!faults_watch_thread() || is_spared || is_counting)
        return false;
    is_counting = true; // Unwinding may allocate.
    bool strikes = is_planned(kind) && pass_point(is_in_stage ? OWN_THREAD : OTHER_THREADS);
    is_counting = false;
    return strikes;
}
