#ifndef WF_TESTS_NUMA_STEPS_H
#define WF_TESTS_NUMA_STEPS_H

#include "api/weft.h"

// Runs steps that are pinned to `nodes` from a caller on each allowed node in turn, and checks that
// each ran on the node that the plan gives it. It leaves this thread bound to one CPU.
void check_steps(const weft_session_options *options, const char *nodes);

#endif
