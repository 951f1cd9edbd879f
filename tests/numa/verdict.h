// Comparing what the kernel says with the printed plan, and telling the outcome.
#ifndef WF_TESTS_NUMA_VERDICT_H
#define WF_TESTS_NUMA_VERDICT_H

#include "api/weft.h"
#include "base/json.h"

typedef struct {
    size_t right, all;
} tally;

void count(tally *t, bool is_right);
// Prints a line that starts with "ok" or "WRONG". An empty tally is wrong.
void report(const char *name, const char *what, tally t);
bool any_was_wrong(void);

void or_exit(weft_error *error);

// What `weft check --plan --json` would print, for wf_json_free.
wf_json *printed_plan(const weft_graph *graph, const weft_session_options *options);
// N from an object's "device": "cpu:N", or -1.
int planned_node(const wf_json *object);
size_t whole(const wf_json *number);

#endif
