#include "tests/numa/verdict.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool any_wrong;

void count(tally *t, bool is_right) {
    t->right += is_right;
    t->all++;
}

void report(const char *name, const char *what, tally t) {
    bool ok = t.all > 0 && t.right == t.all;
    printf("%-5s %s: %zu of %zu %s\n", ok ? "ok" : "WRONG", name, t.right, t.all, what);
    any_wrong |= !ok;
}

bool any_was_wrong(void) {
    return any_wrong;
}

void or_exit(weft_error *error) {
    if (error)
        errx(2, "%s", weft_error_message(error));
}

wf_json *printed_plan(const weft_graph *graph, const weft_session_options *options) {
    weft_plan_options setup = {.size = sizeof setup,
                               .device = options->device,
                               .topology = options->topology,
                               .json = true};
    char *text = NULL;
    wf_json *plan = NULL;
    or_exit(weft_graph_describe_plan(graph, &setup, &text));
    or_exit(wf_json_parse(text, strlen(text), "the plan", &plan));
    weft_text_free(text);
    return plan;
}

int planned_node(const wf_json *object) {
    const char *colon = strchr(wf_json_string(wf_json_get(object, "device")), ':');
    return colon ? (int)strtol(colon + 1, NULL, 10) : -1;
}

size_t whole(const wf_json *number) {
    int64_t value = 0;
    or_exit(wf_json_int64(number, &value));
    return (size_t)value;
}
