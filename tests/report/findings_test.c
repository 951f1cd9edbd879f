// What the findings say of each kind of trouble, and that they keep quiet without it.
#include "tests/report/profiles.h"

static const char *member(const wf_json *finding, const char *key) {
    const char *text = wf_json_string(wf_json_get(finding, key));
    return text ? text : "";
}

// Frees the profile.
static void check_only_finding(wf_json *profile, const char *kind, const char *node,
                               const char *words) {
    const wf_json *finding = wf_json_first(wf_json_get(profile, "findings"));
    CHECK_TEXT(member(finding, "kind"), kind);
    CHECK_TEXT(member(finding, "node"), node);
    CHECK_HAS(member(finding, "text"), words);
    CHECK_TEXT(member(wf_json_next(finding), "text"), "");
    wf_json_free(profile);
}

TEST(a_healthy_profile_has_nothing_that_stands_out) {
    check_only_finding(PROFILE("threads=2"), "none", "h1", "workers are busy 90% of the time");
    check_only_finding(PROFILE("steps=0"), "none", "", "Nothing ran");
}

TEST(a_wait_for_input_is_blamed_on_reading_or_on_preparing) {
    const char *wait = "input.sources.0.wait_seconds=0.61";
    check_only_finding(PROFILE(wait, "input.sources.0.read_seconds=0.98"), "input-bound", "batch",
                       "input-bound: 61% of the time goes to waiting for `batch`. Reading a batch "
                       "takes 980 us");
    check_only_finding(PROFILE(wait), "input-bound", "batch", "preparing a batch takes 300 us");
}

TEST(a_dominant_node_is_set_beside_the_peaks) {
    const char *slow = "nodes.2.seconds=3.6";
    check_only_finding(
        PROFILE(slow), "dominant-node", "h1",
        "`h1` (dense) takes 75% of all nodes' time, 3.60 ms a step. It runs at 80% of "
        "this machine's compute peak");
    check_only_finding(PROFILE(slow, "nodes.2.gflops=5", "nodes.2.gb_per_s=9"), "dominant-node",
                       "h1", "90% of this machine's memory peak");
    check_only_finding(PROFILE(slow, "nodes.2.gflops=5"), "dominant-node", "h1",
                       "far from this machine's peaks of compute (10%) and memory (15%)");
}

TEST(a_source_that_nothing_waits_for_is_no_dominant_node) {
    check_only_finding(PROFILE("nodes.2.seconds=3.6", "input.sources.0.node='h1'"), "none", "h1",
                       "Nothing stands out");
}

TEST(a_long_critical_path_is_a_chain_only_while_workers_idle) {
    const char *idle = "critical_path.work_seconds=0.97";
    check_only_finding(PROFILE(idle), "serial-chain", "e",
                       "one chain of 3 nodes, from `e` to `h2`, and workers are idle for 50%");
    check_only_finding(PROFILE(idle, "threads=1"), "none", "h1", "Nothing stands out");
    check_only_finding(PROFILE(idle, "critical_path.seconds=0.4"), "none", "h1", "Nothing");
    check_only_finding(PROFILE(idle, "critical_path.nodes.0.seconds=1e-7"), "none", "h1",
                       "Nothing");
}

TEST(tiny_nodes_and_small_batches_are_found) {
    wf_json *profile = PROFILE("nodes=[]");
    test_profile_add_nodes(profile, 200, 1);
    check_only_finding(profile, "tiny-nodes", "n0", "goes to 200 nodes");
    check_only_finding(PROFILE("steps=100000", "rows=800000"), "small-batches", "batch",
                       "only 8 rows");
    check_only_finding(PROFILE("rows=8000"), "none", "h1", "Nothing"); // its steps are long
}

TEST(time_between_runs_and_numa_traffic_are_found) {
    check_only_finding(PROFILE("time.between_runs=0.5", "time.worker_seconds=16"), "between-runs",
                       "", "50% of the time passes outside the graph, 500 us a step");
    check_only_finding(PROFILE("transfers.numa_bytes=2e9"), "numa-traffic", "e",
                       "50% of the bytes");
}

TEST(evictions_and_refused_ids_are_table_trouble) {
    check_only_finding(PROFILE("tables.0.evictions=45000"), "table-evictions", "e",
                       "`e` lost 45,000 rows while it admitted 60,000");
    check_only_finding(PROFILE("tables.0.admissions=0"), "table-misses", "e", "60% of a batch's");
}

TEST(findings_come_in_the_order_of_the_time_at_stake) {
    const char *const waits[][3] = {
        {"input.wait_seconds=0.7", "input.sources.0.wait_seconds=0.7", "input-bound"},
        {"input.wait_seconds=0.25", "input.sources.0.wait_seconds=0.25", "dominant-node"},
    };
    for (size_t i = 0; i < 2; i++) {
        wf_json *profile = PROFILE(waits[i][0], waits[i][1], "nodes.2.seconds=3.6");
        const wf_json *findings = wf_json_get(profile, "findings");
        CHECK(wf_json_count(findings) == 2);
        CHECK_TEXT(member(wf_json_first(findings), "kind"), waits[i][2]);
        wf_json_free(profile);
    }
}

#define ON_A_GPU(kernels)                                                                          \
    "gpus=[{'device': 'cuda:0', 'peak_gflops': 1000, 'peak_gb_per_s': 100}]",                      \
        "nodes.2.device='cuda:0'", kernels

TEST(a_node_on_a_gpu_is_set_beside_that_gpus_peaks) {
    check_only_finding(PROFILE(ON_A_GPU("gpus.0.gpu_seconds=0.8"), "nodes.2.gpu_seconds=0.4",
                               "nodes.2.gpu_gflops=300", "nodes.2.gpu_gb_per_s=20",
                               "nodes.2.seconds=3.6"),
                       "gpu-bound", "h1",
                       "cuda:0 runs kernels for 80% of the time. `h1` takes 50% of that, at 30% of "
                       "its compute peak and 20% of its memory peak");
    check_only_finding(PROFILE(ON_A_GPU("gpus.0.gpu_seconds=0.1"), "nodes.2.gpu_seconds=0.1",
                               "nodes.2.seconds=3.6"),
                       "dominant-node", "h1", "That is the host's part");
}

TEST(a_wait_for_a_gpu_is_not_blamed_on_threads_or_on_parsing) {
    check_only_finding(PROFILE(ON_A_GPU("gpus.0.gpu_seconds=0.1"), "nodes.2.gpu_seconds=0.1",
                               "critical_path.work_seconds=0.97"),
                       "none", "h1", "Nothing stands out");
    check_only_finding(
        PROFILE("input.sources.0.wait_seconds=0.61", "input.sources.0.gpu_seconds=0.7"),
        "input-bound", "batch", "preparing it there takes 700 us");
}

TEST(copies_count_unless_they_are_made_ahead) {
    check_only_finding(PROFILE("nodes.1.copy_seconds=0.5", "nodes.1.copied_bytes=1024000"),
                       "gpu-copies", "e", "50% of the time goes to copying 1.00 KiB a step");
    check_only_finding(PROFILE("nodes.0.copy_seconds=0.5", "nodes.0.ahead_seconds=0.3"), "none",
                       "h1", "Nothing stands out");
}
