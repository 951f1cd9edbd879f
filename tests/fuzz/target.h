// Fuzz targets: functions that give any bytes to a part of the library. An error from the library
// is a good outcome. A crash, a leak, a hang or a broken promise is a finding.
#ifndef WF_TESTS_FUZZ_TARGET_H
#define WF_TESTS_FUZZ_TARGET_H

#include "api/weft.h"
#include "base/error.h"

typedef struct {
    const char *name;
    // Returns what the library said of the input.
    wf_error *(*run)(const char *name, weft_string input);
    bool holds_json;
} fuzz_target;

// NULL past the last, or if there is none of that name.
const fuzz_target *fuzz_target_at(size_t index);
const fuzz_target *fuzz_target_find(const char *name);

// Moves into a scratch folder, which is removed at exit. `kernels` is as in weft_session_options.
void fuzz_start(const char *kernels);
// Runs one input in the emptied folder, under the guards.
wf_error *fuzz_run(const fuzz_target *target, weft_string input);

// ---- For the targets

wf_error *fuzz_graph(const char *name, weft_string input);
wf_error *fuzz_data(const char *format, weft_string input);
wf_error *fuzz_request(const char *name, weft_string input);
wf_error *fuzz_bytes(const char *name, weft_string input);
wf_error *fuzz_vocabulary(const char *name, weft_string input);
wf_error *fuzz_weights(const char *name, weft_string input);
wf_error *fuzz_checkpoint(const char *name, weft_string input);
wf_error *fuzz_export(const char *name, weft_string input);
wf_error *fuzz_profile(const char *name, weft_string input);

// Reports a broken promise, and aborts.
_Noreturn void fuzz_fail(const char *format, ...) WF_PRINTF(1, 2);
// Whether the error, which may be NULL, is a guard's doing and so says nothing of the input.
bool fuzz_was_stopped(const wf_error *error);
// Fails unless the error is NULL or a guard's, and returns it.
wf_error *fuzz_must(wf_error *error, const char *what);

// For a session that starts no thread.
weft_session_options fuzz_session_options(void);
// A session of the nodes, in which ' stands for ".
wf_error *fuzz_session_create(const char *nodes, weft_session **session);

// For free(). The copy has no terminator, so that reading past its end is seen.
weft_string fuzz_copy(weft_string bytes);
void fuzz_write_file(const char *path, weft_string bytes);
// Takes the first byte off the input, as a choice below `count`. The digit 0 is choice 0.
size_t fuzz_choose(weft_string *input, size_t count);

#endif
