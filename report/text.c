// A profile for a terminal.
#include "report/layout.h"
#include "report/render.h"
#include "report/say.h"

enum { MOST_NODES = 20, MOST_OPS = 12, MOST_LINKS = 12, MOST_WORKERS = 16, MOST_TABLES = 12 };
// A row with less than this share of its table's time joins the tail.
#define LEAST_SHARE 0.002

static wf_phrase per_step(const wf_report *report, double seconds) {
    return wf_say_seconds(wf_ratio(seconds, report->steps));
}

static wf_phrase share_of(double part, double whole) {
    return wf_say_share(wf_ratio(part, whole));
}

static wf_phrase rate_or_dash(double rate) {
    return rate >= 0.005 ? wf_say_number(rate) : wf_say("-");
}

// How many of `count` rows are shown. A tail of one would only stand for itself.
static size_t rows_shown(size_t count, size_t most) {
    return count <= most + 1 ? count : most;
}

static void write_heading(const wf_report *report, wf_text *out) {
    wf_text_format(out, "Profile of %s\n", wf_say_name(report->graph, 60).text);
    wf_text_format(out, "  %s steps in %s on %s thread%s: %s a step",
                   wf_say_whole(report->steps).text, wf_say_seconds(report->seconds).text,
                   wf_say_whole(report->threads).text, report->threads == 1 ? "" : "s",
                   per_step(report, report->seconds).text);
    if (report->rows > 0)
        wf_text_format(out, ", %s rows/s",
                       wf_say_whole(wf_ratio(report->rows, report->seconds)).text);
    wf_text_append(out, "\n");
    if (report->machine.peak_gflops > 0)
        wf_text_format(
            out, "  measured peak of one thread: %s GFLOP/s (%s) and %s GB/s from memory\n",
            wf_say_number(wf_ratio(report->machine.peak_gflops, report->threads)).text,
            wf_say_name(report->machine.kernels, 16).text,
            wf_say_number(wf_ratio(report->machine.peak_gb_per_s, report->threads)).text);
}

static void write_findings(const wf_report *report, wf_text *out) {
    if (report->findings.count)
        wf_text_append(out, "\nFindings\n");
    for (size_t i = 0; i < report->findings.count; i++)
        wf_write_wrapped(out, wf_say("%3zu. ", i + 1).text, report->findings.items[i].text);
}

// ---- Nodes and ops

static void add_node_figures(const wf_report *report, const wf_report_node *node, wf_grid *grid) {
    WF_GRID_ADD(grid, wf_say_count(node->calls).text, wf_say_seconds(node->seconds).text,
                share_of(node->seconds, report->node_seconds).text,
                wf_say_seconds(node->median_seconds).text, wf_say_seconds(node->p99_seconds).text,
                wf_say_seconds(wf_ratio(node->queue_seconds, node->calls)).text,
                rate_or_dash(node->gflops).text, rate_or_dash(node->gb_per_s).text,
                wf_say_bytes(node->buffer_bytes + node->state_bytes).text);
}

// How many get a row.
static size_t count_shown(const wf_report *report, const wf_report_nodes *nodes, size_t most) {
    size_t shown = 0;
    while (shown < WF_MIN(nodes->count, most) &&
           nodes->items[shown].seconds > LEAST_SHARE * report->node_seconds)
        shown++;
    return rows_shown(nodes->count, shown);
}

static void add_tail(const wf_report *report, const wf_report_nodes *nodes, size_t shown,
                     wf_grid *grid) {
    if (shown == nodes->count)
        return;
    double seconds = 0, bytes = 0;
    for (size_t i = shown; i < nodes->count; i++) {
        seconds += nodes->items[i].seconds;
        bytes += nodes->items[i].buffer_bytes + nodes->items[i].state_bytes;
    }
    WF_GRID_ADD(grid, wf_say("(%zu more)", nodes->count - shown).text, "",
                wf_say_seconds(seconds).text, share_of(seconds, report->node_seconds).text, "", "",
                "", "", "", wf_say_bytes(bytes).text);
}

static void write_nodes(const wf_report *report, const wf_report_nodes *nodes, wf_text *out) {
    bool by_op = nodes == &report->ops;
    wf_grid grid = {.columns = 10, .names = 1};
    WF_GRID_ADD(&grid, by_op ? "op (nodes)" : "node", "calls", "total", "share", "median", "p99",
                "queued", "GFLOP/s", "GB/s", "memory");
    size_t shown = count_shown(report, nodes, by_op ? MOST_OPS : MOST_NODES);
    for (size_t i = 0; i < shown; i++) {
        const wf_report_node *node = &nodes->items[i];
        wf_phrase op =
            wf_say("%s (%s)", wf_say_name(node->op, 40).text, wf_say_whole(node->nodes).text);
        WF_GRID_ADD(&grid, by_op ? op.text : node->name);
        add_node_figures(report, node, &grid);
    }
    add_tail(report, nodes, shown, &grid);
    wf_text_append(out, by_op
                            ? "\nBy op\n"
                            : "\nBy node, with its backward and fused work. Times are summed over "
                              "threads, and rates are per thread.\n");
    wf_grid_finish(&grid, out);
}

// ---- GPUs

static void write_gpu(const wf_report *report, const wf_report_gpu *gpu, wf_text *out) {
    wf_text_format(out, "\n%s (%s), with peaks of %s GFLOP/s and %s GB/s\n",
                   wf_say_name(gpu->device, 12).text, wf_say_name(gpu->name, 40).text,
                   wf_say_whole(gpu->peak_gflops).text, wf_say_whole(gpu->peak_gb_per_s).text);
    wf_text_format(out, "  a step has %s of kernels (%s of the time) and %s of copies (%s)\n",
                   per_step(report, gpu->gpu_seconds).text,
                   share_of(gpu->gpu_seconds, report->seconds).text,
                   per_step(report, gpu->copy_seconds).text,
                   share_of(gpu->copy_seconds, report->seconds).text);
}

static void add_gpu_node(const wf_report *report, const wf_report_node *node, wf_grid *grid) {
    WF_GRID_ADD(grid, node->name, wf_say_name(node->device, 12).text,
                share_of(wf_report_gpu_time(node), report->gpu_seconds).text,
                wf_say_seconds(node->gpu_seconds).text, rate_or_dash(node->gpu_gflops).text,
                rate_or_dash(node->gpu_gb_per_s).text, wf_say_seconds(node->copy_seconds).text,
                wf_say_bytes(node->copied_bytes).text);
}

static void write_gpus(const wf_report *report, wf_text *out) {
    for (size_t i = 0; i < report->gpus.count; i++)
        write_gpu(report, &report->gpus.items[i], out);
    size_t count = report->on_gpus.count, shown = rows_shown(count, MOST_NODES);
    if (!count)
        return;
    wf_grid grid = {.columns = 8, .names = 2};
    WF_GRID_ADD(&grid, "node", "device", "share", "kernels", "GFLOP/s", "GB/s", "copies", "copied");
    wf_phrase more = wf_say("(%zu more)", count - shown);
    wf_report_node rest = {.name = more.text, .device = ""};
    for (size_t i = 0; i < shown; i++)
        add_gpu_node(report, &report->on_gpus.items[i], &grid);
    for (size_t i = shown; i < count; i++) {
        rest.gpu_seconds += report->on_gpus.items[i].gpu_seconds;
        rest.copy_seconds += report->on_gpus.items[i].copy_seconds;
        rest.copied_bytes += report->on_gpus.items[i].copied_bytes;
    }
    if (shown < count)
        add_gpu_node(report, &rest, &grid);
    wf_text_append(out, "\nBy node on GPUs. The other tables have only the threads' time, such as "
                        "for queueing this.\n");
    wf_grid_finish(&grid, out);
}

// ---- The critical path

// Whether fewer than MOST_LINKS links are longer.
static bool is_long_link(const wf_report *report, size_t link) {
    const wf_report_link *links = report->critical_path.nodes.items;
    size_t longer = 0;
    for (size_t i = 0; i < report->critical_path.nodes.count && longer < MOST_LINKS; i++)
        longer += links[i].seconds > links[link].seconds ||
                  (links[i].seconds == links[link].seconds && i < link);
    return longer < MOST_LINKS;
}

static void write_critical_path(const wf_report *report, wf_text *out) {
    const wf_report_link *links = report->critical_path.nodes.items;
    size_t count = report->critical_path.nodes.count, shown = 0;
    if (!count)
        return;
    wf_text_format(out, "\nCritical path: %s of a run's %s (%s). In order, in a typical step:\n",
                   per_step(report, report->critical_path.seconds).text,
                   per_step(report, report->critical_path.run_seconds).text,
                   share_of(report->critical_path.seconds, report->critical_path.run_seconds).text);
    double whole = 0, rest = 0;
    for (size_t i = 0; i < count; i++)
        whole += links[i].seconds;
    wf_grid grid = {.columns = 4, .names = 2};
    WF_GRID_ADD(&grid, "node", "phase", "time", "share");
    for (size_t i = 0; i < count; i++) {
        if (count > MOST_LINKS + 1 && !is_long_link(report, i)) {
            rest += links[i].seconds;
            continue;
        }
        shown++;
        WF_GRID_ADD(&grid, links[i].name, links[i].phase, wf_say_seconds(links[i].seconds).text,
                    share_of(links[i].seconds, whole).text);
    }
    if (shown < count)
        WF_GRID_ADD(&grid, wf_say("(%zu shorter)", count - shown).text, "",
                    wf_say_seconds(rest).text, share_of(rest, whole).text);
    wf_grid_finish(&grid, out);
}

// ---- Workers, input and tables

static void write_workers(const wf_report *report, wf_text *out) {
    double whole = report->time.worker_seconds;
    wf_text_format(
        out, "\nWorkers: %s in nodes, %s waiting for input, %s idle, %s between runs, %s other\n",
        share_of(report->time.nodes, whole).text, share_of(report->time.input_wait, whole).text,
        share_of(report->time.idle, whole).text, share_of(report->time.between_runs, whole).text,
        share_of(report->time.unaccounted, whole).text);
    if (report->time.gpu_wait > 0)
        wf_text_format(out, "  and %s waiting for a GPU to finish\n",
                       share_of(report->time.gpu_wait, whole).text);
    wf_grid grid = {.columns = 5, .names = 1};
    WF_GRID_ADD(&grid, "thread", "NUMA node", "busy", "idle", "busy share");
    size_t count = report->workers.count, shown = rows_shown(count, MOST_WORKERS);
    wf_report_worker rest = {0};
    for (size_t i = 0; i < count; i++) {
        const wf_report_worker *worker = &report->workers.items[i];
        if (i >= shown) {
            rest.busy_seconds += worker->busy_seconds;
            rest.idle_seconds += worker->idle_seconds;
            rest.busy_share += worker->busy_share;
            continue;
        }
        WF_GRID_ADD(&grid, worker->thread == 0 ? "0 (caller)" : wf_say_whole(worker->thread).text,
                    wf_say_whole(worker->numa_node).text, wf_say_seconds(worker->busy_seconds).text,
                    wf_say_seconds(worker->idle_seconds).text,
                    wf_say_share(worker->busy_share).text);
    }
    if (shown < count)
        WF_GRID_ADD(&grid, wf_say("(%zu more)", count - shown).text, "",
                    wf_say_seconds(rest.busy_seconds).text, wf_say_seconds(rest.idle_seconds).text,
                    share_of(rest.busy_share, (double)(count - shown)).text);
    wf_grid_finish(&grid, out);
}

static void write_input(const wf_report *report, wf_text *out) {
    if (!report->input.sources.count)
        return;
    wf_text_format(out, "\nInput: runs waited %s for batches, %s of the time\n",
                   wf_say_seconds(report->input.wait_seconds).text,
                   share_of(report->input.wait_seconds, report->seconds).text);
    wf_grid grid = {.columns = 4, .names = 1};
    WF_GRID_ADD(&grid, "source", "waited for", "reading", "preparing");
    for (size_t i = 0; i < report->input.sources.count; i++) {
        const wf_report_source *source = &report->input.sources.items[i];
        WF_GRID_ADD(&grid, source->node, wf_say_seconds(source->wait_seconds).text,
                    wf_say_seconds(source->read_seconds).text,
                    wf_say_seconds(source->prepare_seconds).text);
    }
    wf_grid_finish(&grid, out);
}

static void write_transfers(const wf_report *report, wf_text *out) {
    if (report->transfers.numa_bytes + report->transfers.device_bytes == 0) {
        wf_text_append(out, "\nTransfers: none between NUMA nodes or devices\n");
        return;
    }
    wf_text_format(out, "\nTransfers: %s a step between NUMA nodes, and %s between devices\n",
                   wf_say_bytes(wf_ratio(report->transfers.numa_bytes, report->steps)).text,
                   wf_say_bytes(wf_ratio(report->transfers.device_bytes, report->steps)).text);
}

static void write_group(const wf_report *report, wf_text *out) {
    if (report->group.size > 1)
        wf_text_format(out, "Ranks: this is rank %s of %s, which sends the others %s a step\n",
                       wf_say_count(report->group.rank).text, wf_say_count(report->group.size).text,
                       wf_say_bytes(wf_ratio(report->group.sent_bytes, report->steps)).text);
}

static void add_table(const char *name, const wf_report_table *table, wf_grid *grid) {
    WF_GRID_ADD(grid, name, wf_say_count(table->rows).text, wf_say_bytes(table->bytes).text,
                wf_say_count(table->ids).text, share_of(table->distinct, table->ids).text,
                wf_say_count(table->misses).text, wf_say_count(table->admissions).text,
                wf_say_count(table->evictions).text);
}

static void write_tables(const wf_report *report, wf_text *out) {
    size_t count = report->tables.count, shown = rows_shown(count, MOST_TABLES);
    if (!count)
        return;
    wf_grid grid = {.columns = 8, .names = 1};
    WF_GRID_ADD(&grid, "table", "rows", "memory", "ids read", "distinct", "misses", "admitted",
                "evicted");
    wf_report_table rest = {0};
    for (size_t i = 0; i < count; i++) {
        const wf_report_table *table = &report->tables.items[i];
        if (i < shown) {
            add_table(table->name, table, &grid);
            continue;
        }
        rest.rows += table->rows;
        rest.bytes += table->bytes;
        rest.ids += table->ids;
        rest.distinct += table->distinct;
        rest.misses += table->misses;
        rest.admissions += table->admissions;
        rest.evictions += table->evictions;
    }
    if (shown < count)
        add_table(wf_say("(%zu more)", count - shown).text, &rest, &grid);
    wf_text_append(out, "\nTables\n");
    wf_grid_finish(&grid, out);
}

void wf_report_write_text(const wf_report *report, wf_text *out) {
    write_heading(report, out);
    write_findings(report, out);
    if (report->steps <= 0)
        return;
    write_gpus(report, out);
    write_nodes(report, &report->nodes, out);
    write_nodes(report, &report->ops, out);
    write_critical_path(report, out);
    write_workers(report, out);
    write_input(report, out);
    write_transfers(report, out);
    write_group(report, out);
    write_tables(report, out);
}
