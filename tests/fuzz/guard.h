// What keeps an input from harming the machine or stalling the fuzzer. The library is refused files
// outside the scratch folder, commands, modules, and memory past a budget; long runs are cancelled.
#ifndef WF_TESTS_FUZZ_GUARD_H
#define WF_TESTS_FUZZ_GUARD_H

#include "api/weft.h"

void guard_start(void);

// The budgets hold between these two.
void guard_begin_input(void);
void guard_end_input(void);

// Whether this input has been refused memory.
bool guard_has_refused(void);

// Names the one context to cancel when the input's time is up. Pass NULL before freeing it.
void guard_watch(weft_context *context);

#endif
