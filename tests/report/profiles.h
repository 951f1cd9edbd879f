// Made-up profiles, so that what is said of them does not depend on any clock.
#ifndef WF_TESTS_REPORT_PROFILES_H
#define WF_TESTS_REPORT_PROFILES_H

#include <string.h>

#include "base/json.h"
#include "tests/test.h"

// A healthy profile of 1,000 steps in one second on two threads, with its findings. Each of
// `changes`, which end with NULL, is PATH=JSON as in wf_json_set_at, with ' for ".
wf_json *test_profile(const char *const *changes);
#define PROFILE(...) test_profile((const char *[]){__VA_ARGS__, NULL})

// Adds nodes named n0, n1 and so on, each of which takes `microseconds` a step.
void test_profile_add_nodes(wf_json *profile, int count, int microseconds);
// Frees the profile, and gives its text, for wf_free.
char *test_profile_text(wf_json *profile);

#define CHECK_HAS(text, part)                                                                      \
    (strstr(text, part) ? CHECK(true) : FAIL("no \"%s\" in:\n%s", part, text))

#endif
