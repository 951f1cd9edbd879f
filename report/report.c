#include "report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Far beyond any real figure, and small enough that sums and products stay finite.
#define LARGEST_FIGURE 1e30

typedef enum { FIGURE, TEXT, OBJECT, LIST } member_kind;

// Where a JSON member goes. Tables of these end with a NULL key.
typedef struct member {
    const char *key;
    member_kind kind;
    size_t offset;
    const struct member *members; // of an object, or of a list's items
    size_t item_size;
} member;

// clang-format off
#define AT(kind, type, name) {#name, kind, offsetof(type, name), NULL, 0}
// NOLINTNEXTLINE(bugprone-macro-parentheses): offsetof takes a bare member
#define IN(object, kind, name) {#name, kind, offsetof(wf_report, object.name), NULL, 0}
#define ITEMS(key, place, type, members) {key, LIST, offsetof(wf_report, place), members, sizeof(type)}
#define WITHIN(key, members) {key, OBJECT, 0, members, 0}

#define NODE(name) AT(FIGURE, wf_report_node, name)
static const member node_members[] = {
    AT(TEXT, wf_report_node, name), AT(TEXT, wf_report_node, op), AT(TEXT, wf_report_node, fused_into),
    NODE(nodes), NODE(calls), NODE(seconds), NODE(median_seconds), NODE(p99_seconds),
    NODE(queue_seconds), NODE(critical_seconds),
    NODE(ahead_seconds), NODE(forward_seconds), NODE(backward_seconds), NODE(update_seconds),
    NODE(flops), NODE(bytes), NODE(gflops), NODE(gb_per_s), NODE(buffer_bytes), NODE(state_bytes),
    AT(TEXT, wf_report_node, device), NODE(gpu_seconds), NODE(gpu_gflops), NODE(gpu_gb_per_s),
    NODE(copy_seconds), NODE(copied_bytes), {0}};
#define GPU(name) AT(FIGURE, wf_report_gpu, name)
static const member gpu_members[] = {
    AT(TEXT, wf_report_gpu, device), AT(TEXT, wf_report_gpu, name), GPU(peak_gflops),
    GPU(peak_gb_per_s), GPU(gpu_seconds), GPU(copy_seconds), GPU(copied_bytes), {0}};
#define TABLE(name) AT(FIGURE, wf_report_table, name)
static const member table_members[] = {
    AT(TEXT, wf_report_table, name), TABLE(rows), TABLE(bytes), TABLE(ids), TABLE(distinct),
    TABLE(distinct_share), TABLE(misses), TABLE(admissions), TABLE(evictions), {0}};
#define WORKER(name) AT(FIGURE, wf_report_worker, name)
static const member worker_members[] = {
    WORKER(thread), WORKER(numa_node), WORKER(busy_seconds), WORKER(idle_seconds),
    WORKER(busy_share), {0}};
static const member source_members[] = {
    AT(TEXT, wf_report_source, node), AT(FIGURE, wf_report_source, wait_seconds),
    AT(FIGURE, wf_report_source, read_seconds), AT(FIGURE, wf_report_source, prepare_seconds),
    AT(FIGURE, wf_report_source, gpu_seconds), {0}};
static const member link_members[] = {
    AT(TEXT, wf_report_link, name), AT(TEXT, wf_report_link, phase),
    AT(FIGURE, wf_report_link, seconds), {0}};
static const member finding_members[] = {AT(TEXT, wf_report_finding, text), {0}};

static const member machine_members[] = {
    IN(machine, TEXT, kernels), IN(machine, FIGURE, peak_gflops), IN(machine, FIGURE, peak_gb_per_s),
    {0}};
static const member time_members[] = {
    IN(time, FIGURE, worker_seconds), IN(time, FIGURE, nodes), IN(time, FIGURE, input_wait),
    IN(time, FIGURE, idle), IN(time, FIGURE, between_runs), IN(time, FIGURE, gpu_wait),
    IN(time, FIGURE, unaccounted), {0}};
static const member input_members[] = {
    IN(input, FIGURE, wait_seconds),
    ITEMS("sources", input.sources, wf_report_source, source_members), {0}};
static const member path_members[] = {
    IN(critical_path, FIGURE, seconds), IN(critical_path, FIGURE, run_seconds),
    IN(critical_path, FIGURE, work_seconds),
    ITEMS("nodes", critical_path.nodes, wf_report_link, link_members), {0}};
static const member transfer_members[] = {
    IN(transfers, FIGURE, numa_bytes), IN(transfers, FIGURE, device_bytes), {0}};
static const member group_members[] = {
    IN(group, FIGURE, rank), IN(group, FIGURE, size), IN(group, FIGURE, sent_bytes), {0}};

static const member report_members[] = {
    AT(TEXT, wf_report, graph), AT(FIGURE, wf_report, steps), AT(FIGURE, wf_report, rows),
    AT(FIGURE, wf_report, seconds), AT(FIGURE, wf_report, threads),
    WITHIN("machine", machine_members), WITHIN("time", time_members),
    WITHIN("input", input_members), WITHIN("critical_path", path_members),
    WITHIN("transfers", transfer_members), WITHIN("group", group_members),
    ITEMS("findings", findings, wf_report_finding, finding_members),
    ITEMS("nodes", nodes, wf_report_node, node_members),
    ITEMS("ops", ops, wf_report_node, node_members),
    ITEMS("workers", workers, wf_report_worker, worker_members),
    ITEMS("gpus", gpus, wf_report_gpu, gpu_members),
    ITEMS("tables", tables, wf_report_table, table_members),
    {0}};
// clang-format on

static wf_error *read_members(wf_arena *memory, const wf_json *json, const member *members,
                              char *target);

static wf_error *read_figure(const wf_json *json, double *figure) {
    WF_TRY(wf_json_double(json, figure));
    return fabs(*figure) < LARGEST_FIGURE ? NULL : wf_json_expected("a number below 1e30", json);
}

static wf_error *read_list(wf_arena *memory, const wf_json *json, const member *list, char *place) {
    if (!wf_json_is(json, WF_JSON_LIST))
        return wf_json_expected("a list", json);
    WF_REPORT_LIST(char) read = {0};
    WF_TRY(wf_arena_alloc(memory, &read.items, wf_json_count(json), list->item_size));
    WF_JSON_EACH (item, json) {
        wf_error *error = wf_json_is(item, WF_JSON_OBJECT)
                              ? read_members(memory, item, list->members,
                                             read.items + read.count * list->item_size)
                              : wf_json_expected("an object", item);
        WF_TRY(wf_error_wrap(error, "item %zu", ++read.count));
    }
    memcpy(place, &read, sizeof read);
    return NULL;
}

// `json` is NULL for a member that is absent.
static wf_error *read_member(wf_arena *memory, const wf_json *json, const member *m, char *target) {
    void *place = target + m->offset;
    switch (m->kind) {
    case FIGURE:
        return json ? read_figure(json, place) : NULL;
    case TEXT:
        *(const char **)place = json ? wf_json_string(json) : "";
        return *(const char **)place ? NULL : wf_json_expected("a string", json);
    case OBJECT:
        if (json && !wf_json_is(json, WF_JSON_OBJECT))
            return wf_json_expected("an object", json);
        return read_members(memory, json, m->members, target);
    default:
        return json ? read_list(memory, json, m, place) : NULL;
    }
}

static wf_error *read_members(wf_arena *memory, const wf_json *json, const member *members,
                              char *target) {
    for (const member *m = members; m->key; m++) {
        const wf_json *value = wf_json_get(json, m->key);
        if (wf_json_is(value, WF_JSON_NULL))
            value = NULL;
        WF_TRY(wf_error_wrap(read_member(memory, value, m, target), "\"%s\"", m->key));
    }
    return NULL;
}

static wf_error *check_format(const wf_json *json) {
    const wf_json *mark = wf_json_get(json, "weft_profile");
    int64_t version = 0;
    if (!mark)
        return wf_fail(WF_BAD_DATA, "not a profile: it has no \"weft_profile\" key, as the output "
                                    "of `weft profile --json` does");
    WF_TRY(wf_error_wrap(wf_json_int64(mark, &version), "\"weft_profile\""));
    if (version != WF_PROFILE_FORMAT)
        return wf_fail(WF_BAD_DATA, "the profile has format %s, and this Weft reads format %d",
                       wf_json_describe(mark).text, WF_PROFILE_FORMAT);
    static const char *const required[] = {"steps", "seconds", "threads", "nodes"};
    for (size_t i = 0; i < WF_COUNT(required); i++)
        if (!wf_json_get(json, required[i]))
            return wf_fail(WF_BAD_DATA, "the profile has no \"%s\"", required[i]);
    return NULL;
}

static int slower_first(const void *left, const void *right) {
    const wf_report_node *a = left, *b = right;
    if (a->seconds != b->seconds)
        return a->seconds > b->seconds ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->op, b->op);
}

static void sort_nodes(wf_report_nodes *nodes) {
    if (nodes->count)
        qsort(nodes->items, nodes->count, sizeof *nodes->items, slower_first);
}

static int slower_on_gpus_first(const void *left, const void *right) {
    double a = wf_report_gpu_time(left), b = wf_report_gpu_time(right);
    return a == b ? slower_first(left, right) : a > b ? -1 : 1;
}

static wf_error *list_nodes_on_gpus(wf_report *report) {
    wf_report_nodes *list = &report->on_gpus;
    WF_TRY(WF_ARENA_NEW(&report->memory, &list->items, report->nodes.count));
    for (size_t i = 0; i < report->nodes.count; i++) {
        const wf_report_node *node = &report->nodes.items[i];
        if (wf_report_gpu_time(node) > 0 || node->copied_bytes > 0)
            list->items[list->count++] = *node;
        report->gpu_seconds += wf_report_gpu_time(node);
    }
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, slower_on_gpus_first);
    return NULL;
}

wf_error *wf_report_read(const wf_json *json, wf_report *report) {
    *report = (wf_report){0};
    WF_TRY(check_format(json));
    WF_TRY(read_members(&report->memory, json, report_members, (char *)report));
    sort_nodes(&report->nodes);
    sort_nodes(&report->ops);
    for (size_t i = 0; i < report->nodes.count; i++) {
        wf_report_node *node = &report->nodes.items[i];
        if (wf_report_find(report, node->name))
            return wf_fail(WF_BAD_DATA, "\"nodes\": %s is there twice", wf_quote(node->name).text);
        WF_TRY(wf_map_put(&report->by_name, node->name, strlen(node->name), node));
        report->node_seconds += node->seconds;
    }
    return list_nodes_on_gpus(report);
}

const wf_report_node *wf_report_find(const wf_report *report, const char *name) {
    return wf_map_get(&report->by_name, name, strlen(name));
}

void wf_report_free(wf_report *report) {
    wf_map_free(&report->by_name);
    wf_arena_free(&report->memory);
}
