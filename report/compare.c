// Two profiles side by side. Every time is that of one step, so that their lengths do not matter.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/layout.h"
#include "report/render.h"
#include "report/say.h"

enum { MOST_NODES = 20 };
// A node whose change is less than this share of all nodes' time joins the tail.
#define LEAST_CHANGE 0.002

typedef enum { KEPT, APPEARED, WENT } fate;
static const char *const fate_names[] = {"kept", "appeared", "went"};

typedef struct {
    const char *name, *op;
    fate fate;
    double before, after;
} change;

typedef struct {
    const char *key, *label;
    double before, after;
} total;
enum { TOTAL_COUNT = 5 };

typedef struct {
    total totals[TOTAL_COUNT];
    change *nodes; // the largest first
    size_t count;
} comparison;

static int larger_first(const void *left, const void *right) {
    const change *a = left, *b = right;
    double a_size = fabs(a->after - a->before), b_size = fabs(b->after - b->before);
    return a_size == b_size ? strcmp(a->name, b->name) : a_size > b_size ? -1 : 1;
}

static double time_of(const wf_report_node *node) {
    return node->seconds + wf_report_gpu_time(node);
}

static void list_totals(const wf_report *before, const wf_report *after, total *totals) {
    const total sums[TOTAL_COUNT] = {
        {"step_seconds", "whole step", before->seconds, after->seconds},
        {"input_wait_seconds", "waiting for input", before->input.wait_seconds,
         after->input.wait_seconds},
        {"between_runs_seconds", "between runs", before->time.between_runs,
         after->time.between_runs},
        {"critical_path_seconds", "critical path", before->critical_path.seconds,
         after->critical_path.seconds},
        {"node_seconds",
         before->gpu_seconds + after->gpu_seconds > 0 ? "all nodes, over threads and GPUs"
                                                      : "all nodes, over threads",
         before->node_seconds + before->gpu_seconds, after->node_seconds + after->gpu_seconds},
    };
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        totals[i] = (total){sums[i].key, sums[i].label, sums[i].before / before->steps,
                            sums[i].after / after->steps};
}

static wf_error *compare(const wf_report *before, const wf_report *after, comparison *made) {
    if (before->steps < 1 || after->steps < 1)
        return wf_fail(WF_BAD_DATA, "the %s profile has no steps to compare",
                       before->steps < 1 ? "first" : "second");
    list_totals(before, after, made->totals);
    WF_TRY(WF_NEW(&made->nodes, before->nodes.count + after->nodes.count + 1));
    for (size_t i = 0; i < after->nodes.count; i++) {
        const wf_report_node *node = &after->nodes.items[i];
        const wf_report_node *old = wf_report_find(before, node->name);
        made->nodes[made->count++] =
            (change){node->name, node->op, old ? KEPT : APPEARED,
                     old ? time_of(old) / before->steps : 0, time_of(node) / after->steps};
    }
    for (size_t i = 0; i < before->nodes.count; i++) {
        const wf_report_node *old = &before->nodes.items[i];
        if (!wf_report_find(after, old->name))
            made->nodes[made->count++] =
                (change){old->name, old->op, WENT, time_of(old) / before->steps, 0};
    }
    qsort(made->nodes, made->count, sizeof *made->nodes, larger_first);
    return NULL;
}

static double rows_per_step(const wf_report *report) {
    return wf_ratio(report->rows, report->steps);
}

// ---- As text

static void add_figures(wf_grid *grid, double before, double after, fate what) {
    const char *sign = after > before ? "+" : "";
    wf_phrase relative = what != KEPT ? wf_say("%s", fate_names[what])
                         : before <= 0
                             ? wf_say("-")
                             : wf_say("%s%s", sign, wf_say_share(after / before - 1).text);
    WF_GRID_ADD(grid, what == APPEARED ? "-" : wf_say_seconds(before).text,
                what == WENT ? "-" : wf_say_seconds(after).text,
                wf_say("%s%s", sign, wf_say_seconds(after - before).text).text, relative.text);
}

static void write_side(const char *side, const wf_report *report, wf_text *out) {
    wf_text_format(out, "%s%s: %s steps", side, wf_say_name(report->graph, 40).text,
                   wf_say_whole(report->steps).text);
    if (report->rows > 0)
        wf_text_format(out, " of %s rows", wf_say_whole(rows_per_step(report)).text);
    wf_text_format(out, " on %s thread%s\n", wf_say_whole(report->threads).text,
                   report->threads == 1 ? "" : "s");
}

static void write_summary(const wf_report *before, const wf_report *after, const comparison *made,
                          wf_text *out) {
    write_side("Before  ", before, out);
    write_side("After   ", after, out);
    if (before->rows > 0 && after->rows > 0) {
        double old = wf_ratio(before->rows, before->seconds),
               new = wf_ratio(after->rows, after->seconds);
        wf_text_format(out, "\nRows a second went from %s to %s, which is %s times as many.\n",
                       wf_say_whole(old).text, wf_say_whole(new).text,
                       wf_say_number(wf_ratio(new, old)).text);
    }
    wf_grid grid = {.columns = 5, .names = 1};
    WF_GRID_ADD(&grid, "", "before", "after", "change", "");
    for (size_t i = 0; i < TOTAL_COUNT; i++) {
        WF_GRID_ADD(&grid, made->totals[i].label);
        add_figures(&grid, made->totals[i].before, made->totals[i].after, KEPT);
    }
    wf_text_append(out, "\nTime of one step\n");
    wf_grid_finish(&grid, out);
}

static void write_changes(const comparison *made, wf_text *out) {
    const total *all = &made->totals[TOTAL_COUNT - 1];
    double least = LEAST_CHANGE * WF_MAX(all->before, all->after);
    wf_grid grid = {.columns = 6, .names = 2};
    WF_GRID_ADD(&grid, "node", "op", "before", "after", "change", "");
    change rest = {0};
    size_t hidden = 0;
    for (size_t i = 0; i < made->count; i++) {
        const change *node = &made->nodes[i];
        if (i < MOST_NODES && fabs(node->after - node->before) > least) {
            WF_GRID_ADD(&grid, node->name, node->op);
            add_figures(&grid, node->before, node->after, node->fate);
            continue;
        }
        hidden++;
        rest.before += node->before;
        rest.after += node->after;
    }
    if (hidden) {
        WF_GRID_ADD(&grid, wf_say("(%zu %s)", hidden, hidden < made->count ? "more" : "nodes").text,
                    "");
        add_figures(&grid, rest.before, rest.after, KEPT);
    }
    wf_text_append(out, "\nBy node, the largest change first\n");
    wf_grid_finish(&grid, out);
}

static wf_error *write_names(const comparison *made, fate which, const char *lead, wf_text *out) {
    wf_text names = {0};
    size_t count = 0;
    for (size_t i = 0; i < made->count; i++)
        if (made->nodes[i].fate == which && count++ < MOST_NODES)
            wf_text_format(&names, "%s%s", count > 1 ? ", " : "", made->nodes[i].name);
    if (count > MOST_NODES)
        wf_text_format(&names, ", and %zu more", count - MOST_NODES);
    char *list = NULL;
    WF_TRY(wf_text_finish(&names, &list));
    if (count) {
        wf_text_append(out, "\n");
        wf_write_wrapped(out, lead, list);
    }
    wf_free(list);
    return NULL;
}

wf_error *wf_report_compare_text(const wf_report *before, const wf_report *after, wf_text *out) {
    comparison made = {0};
    WF_TRY(compare(before, after, &made));
    write_summary(before, after, &made, out);
    write_changes(&made, out);
    wf_error *error = write_names(&made, APPEARED, "Appeared: ", out);
    if (!error)
        error = write_names(&made, WENT, "Went: ", out);
    wf_free(made.nodes);
    return error;
}

// ---- As JSON

static void write_side_json(const wf_report *report, const comparison *made, bool is_after,
                            wf_text *out) {
    wf_text_append(out, ",\n ");
    wf_json_put(out, is_after ? "after" : "before", "{");
    wf_json_put_text(out, "graph", report->graph);
    wf_json_put_number(out, "threads", report->threads);
    wf_json_put_number(out, "rows_per_step", rows_per_step(report));
    wf_json_put_number(out, "rows_per_second", wf_ratio(report->rows, report->seconds));
    for (const total *sum = made->totals; sum < made->totals + TOTAL_COUNT; sum++)
        wf_json_put_number(out, sum->key, is_after ? sum->after : sum->before);
    wf_text_append(out, "}");
}

wf_error *wf_report_compare_json(const wf_report *before, const wf_report *after, wf_text *out) {
    comparison made = {0};
    WF_TRY(compare(before, after, &made));
    wf_text_append(out, "{\"weft_profile_comparison\": 1");
    write_side_json(before, &made, false, out);
    write_side_json(after, &made, true, out);
    wf_text_append(out, ",\n \"nodes\": [");
    for (size_t i = 0; i < made.count; i++) {
        const change *node = &made.nodes[i];
        wf_text_append(out, i ? ",\n  {" : "\n  {");
        wf_json_put_text(out, "name", node->name);
        wf_json_put_text(out, "op", node->op);
        wf_json_put_text(out, "status", fate_names[node->fate]);
        wf_json_put_number(out, "before_seconds", node->before);
        wf_json_put_number(out, "after_seconds", node->after);
        wf_json_put_number(out, "change_seconds", node->after - node->before);
        wf_text_append(out, "}");
    }
    wf_text_append(out, "]}\n");
    wf_free(made.nodes);
    return NULL;
}
