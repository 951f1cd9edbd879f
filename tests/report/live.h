// Profiles of real runs.
#ifndef WF_TESTS_REPORT_LIVE_H
#define WF_TESTS_REPORT_LIVE_H

#include "tests/engine/engine.h"
#include "tests/report/profiles.h"

// A node that sleeps for so many milliseconds in each run, and gives four rows of zeros. Sleeping
// takes as long on a busy machine, and under a sanitizer, as on any other.
#define NAP(name, inputs, milliseconds, more)                                                      \
    NODE(name, "callback", inputs,                                                                 \
         ", 'function': 'nap', 'arguments': {'ms': " #milliseconds "},"                            \
         " 'outputs': [{'name': 'x', 'shape': [4, 1]}]" more)

// The graph may have NAP nodes.
test_model live_open(const char *nodes, size_t threads);
void live_sleep(int64_t milliseconds);
void live_run(weft_call *call, int steps);

// These give the JSON, for wf_json_free. The first two free the profile and close the model.
wf_json *live_finish(weft_profile *profile);
wf_json *live_profile(test_model model, const char *const *fetches, int steps);
wf_json *live_so_far(weft_profile *profile);

// The item of `list` whose first member is the text `name`, or NULL.
const wf_json *live_find(const wf_json *list, const char *name);
// The same in one of the profile's lists, where it must be.
const wf_json *live_item(const wf_json *profile, const char *list, const char *name);
// These members must be there.
double live_figure(const wf_json *object, const char *key);
const char *live_text(const wf_json *object, const char *key);

#endif
