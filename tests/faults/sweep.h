// Makes one journey through the API again and again, with a fault at each of its points in turn.
//
// A step may fail only because of the fault, with an error that says so. The journey then either
// repeats the step, and must end with the bits of one without a fault, or just frees what it holds.
// Either way it must leak nothing.
//
// Of allocations, only those with a new call path are tried, and a sanitizer or a slow journey gets
// only some points. WEFT_FAULTS=paths lifts the second limit, and WEFT_FAULTS=all both. Either
// prints counts.
#ifndef WF_TESTS_FAULTS_SWEEP_H
#define WF_TESTS_FAULTS_SWEEP_H

#include "tests/engine/engine.h"
#include "tests/faults/inject.h"

// One making of a journey. Whatever it holds is freed when it ends.
typedef struct {
    const void *given;
    weft_registry *registry;
    weft_builder *builder;
    weft_graph *graph;
    weft_session *session;
    weft_context *context;
    weft_server *server;
    weft_call *call; // belongs to the context or the server
    weft_profile *profile;
    weft_trace *trace;
    weft_value *values[2];
    char *text;

    int failures; // of the step under way
    uint64_t digest;
} trip;

typedef struct {
    const char *name;
    void (*make)(trip *t);
    const void *given;
    // Called after a step has failed, and before it is repeated. May be NULL.
    void (*inspect)(trip *t, const char *message);
    size_t stride; // if set, it tries only one point in so many, as a sanitizer does
} journey;

void sweep(fault_kind kind, const journey *way);
bool sweep_tries_all(void);
// Makes every call path new again.
void sweep_forget_paths(void);

// Makes a call, and makes it again if it fails. It leaves the journey if that is not to go on.
#define STEP(stage, call)                                                                          \
    do {                                                                                           \
        faults_enter(stage);                                                                       \
    } while (trip_repeats(call))

// Makes a call that cannot be repeated, after which nothing may be noted.
#define LAST_STEP(stage, call)                                                                     \
    do {                                                                                           \
        faults_enter(stage);                                                                       \
        if (trip_repeats(call))                                                                    \
            return;                                                                                \
    } while (0)

bool trip_repeats(weft_error *error);
// Fails the test with the fault's place, and leaves the journey.
_Noreturn void trip_fail(const char *format, ...) WF_PRINTF(1, 2);

// Leaves the journey unfinished.
_Noreturn void trip_leave(void);

// These add to what must not depend on the fault.
void trip_note(trip *t, const void *bytes, size_t size);
// Also frees `t->text`.
void trip_note_text(trip *t);
void trip_note_file(trip *t, const char *path);

#endif
