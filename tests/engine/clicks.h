// A small click model that reads, fits, embeds, drops out and trains, for tests of whole trainings.
#ifndef WF_TESTS_ENGINE_CLICKS_H
#define WF_TESTS_ENGINE_CLICKS_H

#include "tests/engine/engine.h"

// Writes graph.json and its data. The rows are "clicked,price,user,ad", read by the node "log".
void clicks_write(void);
// Also opens it, with a context that makes this many passes.
test_model clicks_open(size_t threads, int64_t epochs);

// A hash of all of a model's state, which it saves as the folder "fingerprinted".
uint64_t clicks_fingerprint(const test_model *model);
// The same for the model that is in that folder now.
uint64_t clicks_saved_fingerprint(void);

#endif
