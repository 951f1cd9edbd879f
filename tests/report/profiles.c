#include "tests/report/profiles.h"

#include <stdio.h>

#include "base/json_path.h"
#include "base/memory.h"
#include "report/findings.h"

static const char healthy[] =
    "{'weft_profile': 1, 'graph': 'g.json', 'steps': 1000, 'rows': 512000, 'seconds': 1, "
    "'threads': 2,"
    " 'machine': {'kernels': 'avx2', 'peak_gflops': 100, 'peak_gb_per_s': 20},"
    " 'time': {'worker_seconds': 2, 'nodes': 1.8, 'input_wait': 0.02, 'idle': 0.14, "
    "'between_runs': 0.04},"
    " 'input': {'wait_seconds': 0.01, 'sources': [{'node': 'batch', 'wait_seconds': 0.01,"
    "           'read_seconds': 0.1, 'prepare_seconds': 0.3}]},"
    " 'nodes': ["
    "  {'name': 'batch', 'op': 'read', 'calls': 1000, 'seconds': 0.3},"
    "  {'name': 'e', 'op': 'embedding', 'calls': 1000, 'seconds': 0.4, 'bytes': 3e9},"
    "  {'name': 'h1', 'op': 'dense', 'calls': 1000, 'seconds': 0.6, 'median_seconds': 0.00059,"
    "   'p99_seconds': 0.00125, 'queue_seconds': 0.002, 'gflops': 40, 'gb_per_s': 1.5, 'bytes': "
    "1e9,"
    "   'buffer_bytes': 1048576, 'state_bytes': 524288},"
    "  {'name': 'h2', 'op': 'dense', 'calls': 1000, 'seconds': 0.5}],"
    " 'ops': [{'op': 'dense', 'nodes': 2, 'calls': 1000, 'seconds': 1.1}],"
    " 'critical_path': {'seconds': 0.9, 'run_seconds': 0.97, 'work_seconds': 1.8, 'nodes': ["
    "  {'name': 'e', 'phase': 'forward', 'seconds': 0.0001},"
    "  {'name': 'h1', 'phase': 'forward', 'seconds': 0.0002},"
    "  {'name': 'h2', 'phase': 'forward', 'seconds': 0.0002},"
    "  {'name': 'h1', 'phase': 'backward', 'seconds': 0.0004}]},"
    " 'workers': [{'thread': 0, 'busy_seconds': 0.95, 'busy_share': 0.95},"
    "             {'thread': 1, 'busy_seconds': 0.85, 'busy_share': 0.85}],"
    " 'tables': [{'name': 'e', 'rows': 60000, 'bytes': 4e6, 'ids': 400000, 'distinct': 100000,"
    "             'misses': 60000, 'admissions': 60000}]}";

static wf_json *parse(const char *text) {
    char *copy = NULL;
    wf_json *json = NULL;
    CHECK_OK(WF_NEW(&copy, strlen(text) + 1));
    for (size_t i = 0; text[i]; i++)
        copy[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    CHECK_OK(wf_json_parse(copy, strlen(copy), NULL, &json));
    wf_free(copy);
    return json;
}

wf_json *test_profile(const char *const *changes) {
    wf_json *profile = parse(healthy);
    for (; *changes; changes++) {
        char path[64];
        const char *equals = strchr(*changes, '=');
        (void)snprintf(path, sizeof path, "%.*s", (int)(equals - *changes), *changes);
        CHECK_OK(wf_json_set_at(profile, path, parse(equals + 1)));
    }
    CHECK_OK(wf_profile_add_findings(profile));
    return profile;
}

void test_profile_add_nodes(wf_json *profile, int count, int microseconds) {
    for (int i = 0; i < count; i++) {
        char node[128];
        (void)snprintf(node, sizeof node,
                       "{'name': 'n%d', 'op': 'add', 'calls': 1000, 'seconds': %de-3}", i,
                       microseconds);
        CHECK_OK(wf_json_append(wf_json_get(profile, "nodes"), parse(node)));
    }
    CHECK_OK(wf_profile_add_findings(profile));
}

char *test_profile_text(wf_json *profile) {
    wf_text out = {0};
    char *text = NULL;
    wf_json_write(&out, profile);
    wf_json_free(profile);
    CHECK_OK(wf_text_finish(&out, &text));
    return text;
}
