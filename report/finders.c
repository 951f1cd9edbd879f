#include "report/finders.h"

#include <string.h>

#include "report/say.h"

// From what share of its whole each thing is worth a finding.
static const struct {
    double input_wait;   // of the wall time
    double between_runs; // likewise
    double one_node;     // of all nodes' time
    double near_peak;    // of the machine's peak
    double chain;        // the critical path, of the runs' time
    double chain_idle;   // of the workers' time in runs
    double link;         // a node in a chain, of its nodes' mean time
    double evictions;    // of a table's admissions
    double misses;       // of a table's distinct ids
    double numa;         // of the bytes that nodes move
    double gpu_busy;     // a GPU's kernels, of the wall time
    double gpu_copies;   // likewise
} threshold = {
    .input_wait = 0.2,
    .between_runs = 0.25,
    .one_node = 0.4,
    .near_peak = 0.5,
    .chain = 0.75,
    .chain_idle = 0.35,
    .link = 0.05,
    .evictions = 0.25,
    .misses = 0.25,
    .numa = 0.2,
    .gpu_busy = 0.6,
    .gpu_copies = 0.3,
};

// A node that takes less than this costs about as much to schedule as to run.
#define TINY_SECONDS 2e-6
// A step that is shorter than this, on few rows, is mostly fixed costs.
#define SHORT_STEP_SECONDS 500e-6
enum { MANY_NODES = 50, FEW_ROWS = 64, SHORTEST_CHAIN = 3, NAME_WIDTH = 60 };

static wf_phrase name(const char *text) {
    return wf_say("`%s`", wf_say_name(text, NAME_WIDTH).text);
}

// The share of the wall time in which runs had their batches.
static double running_share(const wf_report *report) {
    double outside = report->input.wait_seconds + report->time.between_runs;
    return WF_MAX(0, 1 - wf_ratio(outside, report->seconds));
}

// ---- Time outside the nodes

static void find_input_bound(const wf_report *report, wf_finding *found) {
    const wf_report_source *worst = NULL;
    for (size_t i = 0; i < report->input.sources.count; i++)
        if (!worst || report->input.sources.items[i].wait_seconds > worst->wait_seconds)
            worst = &report->input.sources.items[i];
    double share = worst ? wf_ratio(worst->wait_seconds, report->seconds) : 0;
    if (!worst || share < threshold.input_wait)
        return;
    *found = (wf_finding){"input-bound", worst->node, share, share, {0}};
    wf_text_format(&found->text, "%s of the time goes to waiting for %s. ",
                   wf_say_share(share).text, name(worst->node).text);
    double preparing = wf_ratio(worst->prepare_seconds, report->threads);
    if (worst->gpu_seconds > WF_MAX(worst->read_seconds, preparing))
        wf_text_format(&found->text,
                       "Copying a batch to a GPU and preparing it there takes %s: read fewer "
                       "fields, or shorter bags.",
                       wf_say_seconds(wf_ratio(worst->gpu_seconds, report->steps)).text);
    else if (worst->read_seconds >= preparing)
        wf_text_format(
            &found->text,
            "Reading a batch takes %s on its one thread: speed up what feeds it, such as "
            "the disk, decompression, a command or a callback.",
            wf_say_seconds(wf_ratio(worst->read_seconds, report->steps)).text);
    else
        wf_text_format(&found->text,
                       "Parsing and preparing a batch takes %s of work: add threads, or read and "
                       "cross fewer fields.",
                       wf_say_seconds(wf_ratio(worst->prepare_seconds, report->steps)).text);
}

static void find_time_between_runs(const wf_report *report, wf_finding *found) {
    double share = wf_ratio(report->time.between_runs, report->seconds);
    if (share < threshold.between_runs)
        return;
    *found = (wf_finding){"between-runs", NULL, share, share, {0}};
    wf_text_format(
        &found->text,
        "%s of the time passes outside the graph, %s a step. Look at what the caller does "
        "between runs: hooks, saves, logging, or making feeds.",
        wf_say_share(share).text,
        wf_say_seconds(wf_ratio(share * report->seconds, report->steps)).text);
}

// ---- GPUs

// NULL unless one is busy enough to set the pace.
static const wf_report_gpu *bounding_gpu(const wf_report *report) {
    const wf_report_gpu *busiest = NULL;
    for (size_t i = 0; i < report->gpus.count; i++)
        if (!busiest || report->gpus.items[i].gpu_seconds > busiest->gpu_seconds)
            busiest = &report->gpus.items[i];
    return busiest && wf_ratio(busiest->gpu_seconds, report->seconds) >= threshold.gpu_busy
               ? busiest
               : NULL;
}

static void find_gpu_bound(const wf_report *report, wf_finding *found) {
    const wf_report_gpu *gpu = bounding_gpu(report);
    const wf_report_node *slowest = NULL;
    for (size_t i = 0; gpu && i < report->on_gpus.count; i++) {
        const wf_report_node *node = &report->on_gpus.items[i];
        if (strcmp(node->device, gpu->device) == 0 &&
            (!slowest || node->gpu_seconds > slowest->gpu_seconds))
            slowest = node;
    }
    if (!slowest)
        return;
    double share = WF_MIN(wf_ratio(gpu->gpu_seconds, report->seconds), 1);
    *found = (wf_finding){"gpu-bound", slowest->name, share, share, {0}};
    wf_text_format(&found->text,
                   "%s runs kernels for %s of the time. %s takes %s of that, at %s of its compute "
                   "peak and %s of its memory peak. Make that node smaller or, if it is far from "
                   "both, try larger batches.",
                   wf_say_name(gpu->device, NAME_WIDTH).text, wf_say_share(share).text,
                   name(slowest->name).text,
                   wf_say_share(wf_ratio(slowest->gpu_seconds, gpu->gpu_seconds)).text,
                   wf_say_share(wf_ratio(slowest->gpu_gflops, gpu->peak_gflops)).text,
                   wf_say_share(wf_ratio(slowest->gpu_gb_per_s, gpu->peak_gb_per_s)).text);
}

// Those of batches that are read ahead overlap with the steps, and hold them up only as input does.
static void find_gpu_copies(const wf_report *report, wf_finding *found) {
    const wf_report_node *worst = NULL;
    double seconds = 0, bytes = 0;
    for (size_t i = 0; i < report->on_gpus.count; i++) {
        const wf_report_node *node = &report->on_gpus.items[i];
        if (node->ahead_seconds > node->seconds / 2)
            continue;
        seconds += node->copy_seconds;
        bytes += node->copied_bytes;
        worst = !worst || node->copy_seconds > worst->copy_seconds ? node : worst;
    }
    double share = WF_MIN(wf_ratio(seconds, report->seconds), 1);
    if (!worst || share < threshold.gpu_copies)
        return;
    *found = (wf_finding){"gpu-copies", worst->name, share, share, {0}};
    wf_text_format(&found->text,
                   "%s of the time goes to copying %s a step to and from GPUs, the most for %s. "
                   "Put it on one device with its neighbours.",
                   wf_say_share(share).text, wf_say_bytes(wf_ratio(bytes, report->steps)).text,
                   name(worst->name).text);
}

// ---- The nodes

static void advise_by_rate(const wf_report *report, const wf_report_node *node, wf_text *text) {
    double compute = wf_ratio(node->gflops * report->threads, report->machine.peak_gflops);
    double memory = wf_ratio(node->gb_per_s * report->threads, report->machine.peak_gb_per_s);
    if (wf_report_gpu_time(node) > 0)
        wf_text_append(text,
                       "That is the host's part, with queueing and staging for a GPU: try "
                       "larger batches, or put it on one device with its table and neighbours.");
    else if (compute <= 0 && memory <= 0)
        wf_text_append(text, "Make it cheaper, or give it less to do.");
    else if (compute >= threshold.near_peak)
        wf_text_format(text,
                       "It runs at %s of this machine's compute peak, so only a smaller layer or "
                       "more cores will help.",
                       wf_say_share(compute).text);
    else if (memory >= threshold.near_peak)
        wf_text_format(text,
                       "It moves bytes at %s of this machine's memory peak, so make its values "
                       "narrower, or its batches larger if it has large weights.",
                       wf_say_share(memory).text);
    else
        wf_text_format(
            text,
            "It is far from this machine's peaks of compute (%s) and memory (%s), as "
            "thin shapes and scattered reads are: make it smaller, or try larger batches.",
            wf_say_share(compute).text, wf_say_share(memory).text);
}

static bool is_source(const wf_report *report, const wf_report_node *node) {
    for (size_t i = 0; i < report->input.sources.count; i++)
        if (strcmp(report->input.sources.items[i].node, node->name) == 0)
            return true;
    return false;
}

// A slow source matters only if runs wait for it, which is a finding of its own.
static void find_dominant_node(const wf_report *report, wf_finding *found) {
    if (!report->nodes.count)
        return;
    const wf_report_node *node = &report->nodes.items[0];
    double share = wf_ratio(node->seconds, report->node_seconds);
    if (share < threshold.one_node || is_source(report, node) || bounding_gpu(report))
        return;
    *found = (wf_finding){"dominant-node", node->name, share, share * running_share(report), {0}};
    wf_text_format(&found->text, "%s (%s) takes %s of all nodes' time, %s a step. ",
                   name(node->name).text, wf_say_name(node->op, NAME_WIDTH).text,
                   wf_say_share(share).text,
                   wf_say_seconds(wf_ratio(node->seconds, report->steps)).text);
    advise_by_rate(report, node, &found->text);
}

typedef struct {
    const char *first, *last;
    size_t length;
} chain;

// The critical path up to where it turns back, since a gradient only retraces the forward nodes.
// Links far shorter than the mean, such as views and variables, do not make it a chain.
static chain outward_chain(const wf_report *report) {
    const wf_report_link *links = report->critical_path.nodes.items;
    size_t count = 0;
    double seconds = 0;
    while (count < report->critical_path.nodes.count &&
           strcmp(links[count].phase, "backward") != 0 && strcmp(links[count].phase, "update") != 0)
        seconds += links[count++].seconds;
    chain found = {0};
    for (size_t i = 0; i < count; i++) {
        if (links[i].seconds < threshold.link * seconds / (double)count)
            continue;
        found.length += !found.last || strcmp(links[i].name, found.last) != 0;
        found.first = found.first ? found.first : links[i].name;
        found.last = links[i].name;
    }
    return found;
}

// Threads do not set the pace of a chain that runs on a GPU.
static void find_serial_chain(const wf_report *report, wf_finding *found) {
    double run = report->critical_path.run_seconds;
    double share = wf_ratio(report->critical_path.seconds, run);
    double idle = 1 - wf_ratio(report->critical_path.work_seconds, run * report->threads);
    chain path = outward_chain(report);
    if (report->threads < 2 || report->on_gpus.count || path.length < SHORTEST_CHAIN ||
        share < threshold.chain || idle < threshold.chain_idle)
        return;
    *found = (wf_finding){"serial-chain", path.first, share, idle * running_share(report), {0}};
    wf_text_format(
        &found->text,
        "%s of a run's time is one chain of %zu nodes, from %s to %s, and workers are idle "
        "for %s of it. Shorten the chain, make batches large enough for its nodes to be "
        "split among threads, or use fewer threads.",
        wf_say_share(share).text, path.length, name(path.first).text, name(path.last).text,
        wf_say_share(idle).text);
}

static void find_tiny_nodes(const wf_report *report, wf_finding *found) {
    const wf_report_node *first = NULL;
    size_t count = 0;
    double seconds = 0;
    for (size_t i = 0; i < report->nodes.count; i++) {
        const wf_report_node *node = &report->nodes.items[i];
        if (node->seconds <= 0 || node->seconds >= TINY_SECONDS * node->calls)
            continue;
        first = first ? first : node;
        count++;
        seconds += node->seconds;
    }
    double share = wf_ratio(seconds, report->node_seconds);
    if (count < MANY_NODES || share < threshold.one_node || bounding_gpu(report))
        return;
    *found = (wf_finding){"tiny-nodes", first->name, share, share * running_share(report), {0}};
    wf_text_format(
        &found->text,
        "%s of all nodes' time goes to %zu nodes, such as %s, that take under %s each, "
        "much of which is the cost of starting them. Merge them into fewer, wider nodes, "
        "or use larger batches.",
        wf_say_share(share).text, count, name(first->name).text, wf_say_seconds(TINY_SECONDS).text);
}

static void find_small_batches(const wf_report *report, wf_finding *found) {
    double rows = wf_ratio(report->rows, report->steps);
    double run = wf_ratio(report->critical_path.run_seconds, report->steps);
    if (rows <= 0 || rows >= FEW_ROWS || run >= SHORT_STEP_SECONDS || !report->input.sources.count)
        return;
    const char *source = report->input.sources.items[0].node;
    double share = running_share(report);
    *found = (wf_finding){"small-batches", source, share, share * (1 - rows / FEW_ROWS), {0}};
    wf_text_format(&found->text,
                   "a batch from %s has only %s row%s and runs in %s, so each step's fixed costs "
                   "weigh heavily. Try batches of a few hundred rows or more.",
                   name(source).text, wf_say_whole(rows).text, rows < 1.5 ? "" : "s",
                   wf_say_seconds(run).text);
}

// ---- Tables and memory

// These cost quality or memory more than time, so they follow any large loss of time.
#define TABLE_WEIGHT 0.25

static double evicted_share(const wf_report_table *table) {
    return wf_ratio(table->evictions, WF_MAX(table->admissions, table->evictions));
}

// An id that is admitted on its first miss is how a table grows, and no trouble.
static double refused_share(const wf_report_table *table) {
    return wf_ratio(table->misses - table->admissions, table->distinct);
}

static const wf_report_table *worst_table(const wf_report *report,
                                          double (*share)(const wf_report_table *), double least) {
    const wf_report_table *worst = NULL;
    for (size_t i = 0; i < report->tables.count; i++) {
        const wf_report_table *table = &report->tables.items[i];
        if (share(table) >= least && (!worst || share(table) > share(worst)))
            worst = table;
    }
    return worst;
}

static void find_evictions(const wf_report *report, wf_finding *found) {
    const wf_report_table *table = worst_table(report, evicted_share, threshold.evictions);
    if (!table)
        return;
    double share = evicted_share(table);
    *found = (wf_finding){"table-evictions", table->name, share, TABLE_WEIGHT * share, {0}};
    wf_text_format(&found->text,
                   "%s lost %s rows while it admitted %s, and what they had learnt is gone. Raise "
                   "its cap or its time to live, or admit only ids that recur.",
                   name(table->name).text, wf_say_whole(table->evictions).text,
                   wf_say_whole(table->admissions).text);
}

static void find_misses(const wf_report *report, wf_finding *found) {
    const wf_report_table *table = worst_table(report, refused_share, threshold.misses);
    if (!table)
        return;
    double share = refused_share(table);
    *found = (wf_finding){"table-misses", table->name, share, TABLE_WEIGHT * share, {0}};
    wf_text_format(&found->text,
                   "%s of a batch's distinct ids have no row in %s and get none. Check that it was "
                   "trained on such data, or that its admission rule is not too strict.",
                   wf_say_share(share).text, name(table->name).text);
}

static void find_numa_traffic(const wf_report *report, wf_finding *found) {
    const wf_report_node *busiest = NULL;
    double moved = 0, crossed = report->transfers.numa_bytes;
    for (size_t i = 0; i < report->nodes.count; i++) {
        const wf_report_node *node = &report->nodes.items[i];
        moved += node->bytes;
        busiest = !busiest || node->bytes > busiest->bytes ? node : busiest;
    }
    double share = wf_ratio(crossed, WF_MAX(moved, crossed));
    if (!busiest || share < threshold.numa)
        return;
    // A remote read costs about half as much again as a local one.
    *found =
        (wf_finding){"numa-traffic", busiest->name, share, share / 3 * running_share(report), {0}};
    wf_text_format(&found->text,
                   "%s of the bytes that nodes move cross between NUMA nodes, %s a step; %s moves "
                   "the most. Compare with a run on one NUMA node's CPUs, under taskset.",
                   wf_say_share(share).text, wf_say_bytes(wf_ratio(crossed, report->steps)).text,
                   name(busiest->name).text);
}

// ---- All of them

void wf_find_nothing(const wf_report *report, wf_finding *found) {
    *found = (wf_finding){.kind = "none"};
    if (report->steps <= 0 || !report->nodes.count) {
        wf_text_append(&found->text, "Nothing ran while the profile was being taken.");
        return;
    }
    const wf_report_node *node = &report->nodes.items[0];
    found->node = node->name;
    found->share = wf_ratio(node->seconds, report->node_seconds);
    wf_text_format(&found->text,
                   "Nothing stands out: workers are busy %s of the time, %s goes to waiting for "
                   "input, and the slowest node, %s, takes %s of all nodes' time.",
                   wf_say_share(wf_ratio(report->time.nodes, report->time.worker_seconds)).text,
                   wf_say_share(wf_ratio(report->input.wait_seconds, report->seconds)).text,
                   name(node->name).text, wf_say_share(found->share).text);
}

wf_finder *const wf_finders[] = {
    find_input_bound,  find_time_between_runs, find_dominant_node, find_serial_chain,
    find_tiny_nodes,   find_small_batches,     find_evictions,     find_misses,
    find_numa_traffic, find_gpu_bound,         find_gpu_copies,
};
_Static_assert(WF_COUNT(wf_finders) == WF_FINDER_COUNT, "the header counts them");
