// Where a profile of real runs says that the time went.
//
// Another program can take the processor for any length of time, and the profile is then right to
// show that. So what needs a quiet moment has a few tries, none of which a fault would pass.
#include <math.h>

#include "base/clock.h"
#include "tests/report/live.h"

enum { TRIES = 8 };

static void check_in_a_few_tries(bool (*holds)(void)) {
    int tries = 0;
    while (tries < TRIES && !holds())
        tries++;
    CHECK(tries < TRIES);
}

// Whether the finding is there, names the node, and has the words.
static bool finds(const wf_json *profile, const char *kind, const char *node, const char *words) {
    const wf_json *finding = live_find(wf_json_get(profile, "findings"), kind);
    return finding && strcmp(live_text(finding, "node"), node) == 0 &&
           strstr(live_text(finding, "text"), words);
}

static bool blames_the_reader(const char *nodes) {
    wf_json *profile = live_profile(live_open(nodes, 2), NAMES("y"), 6);
    bool found = finds(profile, "input-bound", "slow", "waiting for `slow`. Reading a batch takes");
    const wf_json *slow = live_item(wf_json_get(profile, "input"), "sources", "slow");
    found &= live_figure(slow, "read_seconds") >= 5 * 0.010;
    wf_json_free(profile);
    return found;
}

static bool finds_slow_readers(void) {
#define READERS(more) NAP("quick", "", 0, more) NAP("slow", "", 10, more)
    return blames_the_reader(READERS(", 'prefetch': 2") Y("add", "'quick', 'slow'", "")) &&
           blames_the_reader(READERS("") Y("add", "'quick', 'slow'", ""));
}

TEST(a_slow_reader_is_named_with_or_without_its_own_thread) {
    check_in_a_few_tries(finds_slow_readers);
}

static bool finds_the_wide_layer(void) {
    // clang-format off
    const char *nodes =
        NODE("x", "variable", "", ", 'shape': [256, 384], 'trainable': false")
        NODE("wide", "dense", "'x'", ", 'units': 256, 'trainable': false")
        Y("dense", "'wide'", ", 'units': 1");
    // clang-format on
    wf_json *profile = live_profile(live_open(nodes, 1), NAMES("y"), 3);
    bool found = finds(profile, "dominant-node", "wide", "`wide` (dense) takes");
    wf_json_free(profile);
    return found;
}

TEST(an_oversized_layer_is_named) {
    check_in_a_few_tries(finds_the_wide_layer);
}

#define FIRST NODE("x", "variable", "", ", 'shape': [4, 1]") NAP("a", "'x'", 5, "")
#define CHAIN FIRST NAP("b", "'a'", 5, "") NAP("c", "'b'", 5, "") NAP("d", "'c'", 5, "")
#define FAN FIRST NAP("b", "'x'", 5, "") NAP("c", "'x'", 5, "") NAP("d", "'x'", 5, "")
#define JOIN Y("add", "'a', 'b', 'c', 'd'", "")

static bool finds_the_chain_alone(void) {
    wf_json *chain = live_profile(live_open(CHAIN JOIN, 4), NAMES("y"), 4);
    wf_json *fan = live_profile(live_open(FAN JOIN, 4), NAMES("y"), 4);
    bool found = finds(chain, "serial-chain", "a", "one chain of 4 nodes, from `a` to `d`") &&
                 !live_find(wf_json_get(fan, "findings"), "serial-chain");
    CHECK(live_figure(wf_json_get(chain, "critical_path"), "seconds") >= 4 * 4 * 0.005);
    wf_json_free(chain);
    wf_json_free(fan);
    return found;
}

TEST(a_serial_chain_is_named_and_the_same_nodes_side_by_side_are_not) {
    check_in_a_few_tries(finds_the_chain_alone);
}

// On one thread the fan's nodes wait for none, one, two and three of the others.
static bool keeps_waiting_apart(void) {
    wf_json *profile = live_profile(live_open(FAN JOIN, 1), NAMES("y"), 3);
    const wf_json *naps = live_item(profile, "ops", "callback");
    const wf_json *one = live_item(profile, "nodes", "c");
    CHECK(live_figure(naps, "queue_seconds") >= 3 * 6 * 0.005);
    CHECK(live_figure(one, "median_seconds") >= 0.96 * 0.005);
    CHECK(live_figure(one, "p99_seconds") >= live_figure(one, "median_seconds"));
    bool apart = live_figure(naps, "seconds") < live_figure(naps, "queue_seconds");
    wf_json_free(profile);
    return apart;
}

TEST(time_in_the_queue_is_not_time_running) {
    check_in_a_few_tries(keeps_waiting_apart);
}

// Each part is measured by itself, and is too large to be lost in the 5%. The whole is the test's.
static bool adds_up(void) {
    enum { THREADS = 2, STEPS = 5 };
    test_model model = live_open(NAP("x", "", 25, ", 'prefetch': 1") NAP("a", "'x'", 6, "")
                                     NAP("b", "'x'", 6, "") Y("add", "'a', 'b'", ""),
                                 THREADS);
    weft_call *call = test_model_prepare(&model, NULL, NAMES("y"));
    weft_profile *profile = NULL;
    uint64_t began = wf_clock_nanoseconds();
    CHECK_OK(weft_profile_start(model.session, NULL, &profile));
    for (int step = 0; step < STEPS; step++) {
        live_run(call, 1);
        live_sleep(6);
    }
    CHECK_OK(weft_profile_stop(profile));
    double whole = THREADS * (double)(wf_clock_nanoseconds() - began) * 1e-9, sum = 0;
    wf_json *json = live_finish(profile);
    const wf_json *time = wf_json_get(json, "time");
    WF_JSON_EACH (node, wf_json_get(json, "nodes"))
        sum += live_figure(node, "seconds");
    CHECK(sum >= STEPS * 2 * 0.006 && live_figure(time, "between_runs") >= STEPS * 0.006);
    bool holds = true;
    for (const char *const *part = NAMES("input_wait", "idle", "between_runs"); *part; part++) {
        sum += live_figure(time, *part);
        holds &= live_figure(time, *part) > 0.05 * whole;
    }
    holds &= fabs(sum - whole) <= 0.05 * whole &&
             fabs(live_figure(time, "worker_seconds") - whole) <= 0.05 * whole;
    wf_json_free(json);
    test_model_close(&model);
    return holds;
}

TEST(the_times_add_up_to_the_workers_wall_time) {
    check_in_a_few_tries(adds_up);
}

TEST(the_timeline_has_each_node_after_its_inputs) {
    wf_json *profile = live_profile(live_open(CHAIN JOIN, 2), NAMES("y"), 2);
    const wf_json *timeline = wf_json_get(profile, "timeline");
    double ended = 0;
    for (const char *const *name = NAMES("a", "b", "c", "d"); *name; name++) {
        const wf_json *span = live_item(timeline, "spans", *name);
        CHECK(live_figure(span, "begin") >= ended);
        ended = live_figure(span, "end");
        CHECK(ended - live_figure(span, "begin") > 0.0049);
        CHECK_HAS(live_text(span, "track"), "worker ");
    }
    CHECK(ended <= live_figure(timeline, "seconds"));
    wf_json_free(profile);
}
