// What a process holds, sampled through a long run, and whether that stays flat.
#ifndef WF_TESTS_SOAK_USAGE_H
#define WF_TESTS_SOAK_USAGE_H

#include <stdbool.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

enum { TENTHS = 10 };
enum { RESIDENT_KIB, HEAP_KIB, DESCRIPTORS, MAPPINGS, THREADS, FOLDER_KIB, MEASURES };

// The samples of one tenth of the run. A zeroed struct has none.
typedef struct {
    double sums[MEASURES];
    int count;
} usage;

// The folder is the working one, with all that lies under it.
void usage_sample(usage *tenth);

void usage_print_titles(void);
void usage_print(const usage *tenth);

// Prints each measure that has grown since the warm-up, and returns whether none has.
bool usage_is_flat(const usage tenths[TENTHS]);

#endif
