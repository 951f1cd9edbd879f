// Using whatever model an input has made, so that what loading let through is reached.
#ifndef WF_TESTS_FUZZ_EXERCISE_H
#define WF_TESTS_FUZZ_EXERCISE_H

#include "tests/fuzz/target.h"

// Adds every element of a value to a hash, which does not depend on how rows are cut into values.
void exercise_digest(const weft_value *value, uint64_t *hash);

// Fails with WEFT_NO_MEMORY for a graph with a value so large that one node could take seconds.
wf_error *exercise_check_size(const weft_graph *graph);

// Runs the outputs that nothing reads, and then each update, on made-up feeds. Returns the first
// error, but not an update's unless it `may_update`. A saved model reads no file of its own accord,
// so `data` names one, unless it is empty.
wf_error *exercise_runs(weft_session *session, const char *data, bool may_update);

// Reads every variable and table.
void exercise_states(weft_session *session);

#endif
