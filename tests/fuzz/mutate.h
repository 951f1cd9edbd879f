// Changes to a graph's text that keep it JSON, as few changes of random bytes do.
#ifndef WF_TESTS_FUZZ_MUTATE_H
#define WF_TESTS_FUZZ_MUTATE_H

#include <stddef.h>
#include <stdint.h>

// Replaces a number, a name or an op, or adds an attribute or a node. Returns the new size, which
// is at most `room`, or 0 if it found nothing to change.
size_t mutate_graph(char *text, size_t size, size_t room, uint64_t seed);

#endif
