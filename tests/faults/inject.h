// Makes the nth request for memory, or the nth call that touches a file, fail.
#ifndef WF_TESTS_FAULTS_INJECT_H
#define WF_TESTS_FAULTS_INJECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    NO_FAULT,
    MEMORY_FAULT, // malloc's family, whoever calls it, and the library's mappings and threads
    FILE_FAULT,
} fault_kind;

// Points are counted apart for the test's thread and for all others, so that their numbers depend
// little on timing.
typedef enum { OWN_THREAD, OTHER_THREADS, LANES } fault_lane;

typedef struct {
    fault_kind kind;
    fault_lane lane;
    size_t point; // from 1; with 0 nothing fails, and the points are surveyed
    bool lasts;   // all later points fail too: memory has run out, or the disk is full
} fault_plan;

typedef struct {
    const char *stage;
    uint64_t path; // a hash of the innermost calls that led there
} fault_point;

enum { MOST_FAULT_POINTS = 1 << 16 };

// For the test's thread, while no other one runs the library's code.
void faults_plan(fault_plan plan);
// Its own points count only within a stage. NULL ends one.
void faults_enter(const char *stage);
// Ends a fault that lasts.
void faults_relent(void);
bool faults_have_struck(void);
// The points that a survey has passed.
size_t faults_surveyed(fault_lane lane, const fault_point **points);
// Where the fault struck, as addresses for addr2line.
const char *faults_describe_place(void);

// What the process holds: heap, mappings and descriptors. Only differences mean anything.
typedef struct {
    int64_t heap, mapped, descriptors;
} holdings;

holdings faults_count_holdings(void);

// Makes every other write be interrupted, and the rest write only half.
void faults_stammer(bool on);

// Notes a letter for each call that a power cut could undo or that prevents it, until it is given
// NULL: s and F for syncing a file and a folder, r and M for renaming a file and the manifest, and
// u for removing one. `letters` is zeroed.
void faults_keep_journal(char *letters, size_t size);

// ---- For the replaced functions. Some run before a sanitizer has started.

#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

// Counts a point, and returns whether it is to fail.
bool fault_strikes(fault_kind kind);
bool fault_lasts(void);
// Spares this thread's points, or stops sparing them.
void faults_spare(bool on);
// Counts this thread's points among those of OTHER_THREADS, or stops.
void faults_follow_thread(bool on);
// Whether this thread is in a stage or followed. Only then is a thread that it starts followed.
bool faults_watch_thread(void);
int64_t faults_count_descriptors(void);

// Declares real_NAME and starts faulty_NAME, to which the linker sends the program's calls.
// NOLINTBEGIN(bugprone-macro-parentheses): the last argument brings its own
#define WRAPPED(result, name, parameters)                                                          \
    result real_##name parameters __asm__("__real_" #name);                                        \
    result faulty_##name parameters __asm__("__wrap_" #name);                                      \
    result faulty_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

#endif
