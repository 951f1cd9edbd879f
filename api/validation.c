#include "api/validation.h"

#include <math.h>
#include <string.h>

#include "api/checkpoints.h"
#include "base/suggestion.h"
#include "runtime/model/model.h"

enum { USUAL_PATIENCE = 2 };

static wf_error *check_options(const weft_loop_options *options, bool resumes) {
    if (!options->early_stop && (options->patience || options->best_path))
        return wf_fail(WF_INVALID_ARGUMENT, "`patience` and `best_path` need `early_stop`");
    if (!options->early_stop)
        return NULL;
    if (!options->valid)
        return wf_fail(WF_INVALID_ARGUMENT, "`early_stop` needs `valid`");
    if (options->patience < 0)
        return wf_fail(WF_INVALID_ARGUMENT, "`patience` cannot be negative");
    if (wf_checkpoints_are_wanted(options) || resumes)
        return wf_fail(WF_INVALID_ARGUMENT, "`early_stop` cannot go with checkpoints or resuming, "
                                            "since a checkpoint does not know the best epoch");
    return options->best_path ? wf_model_check_destination(options->best_path) : NULL;
}

// A sum of losses is known for one by being what an optimizer minimizes.
static bool is_loss(const wf_graph *graph, wf_port port) {
    const char *family = port.node->op->family;
    if (family && strcmp(family, "Losses") == 0)
        return true;
    for (size_t i = 0; i < graph->node_count; i++) {
        const wf_node *node = graph->nodes[i];
        if (node->input_count > 0 && node->output_count > 0 && wf_node_is_update(node) &&
            wf_port_equal(node->inputs[0], port))
            return true;
    }
    return false;
}

static wf_error *find_metric(const wf_collection *metrics, const char *name, size_t *place) {
    wf_suggestion nearest = {.typed = name};
    for (*place = 0; *place < metrics->references.count; ++*place) {
        if (strcmp(metrics->references.items[*place], name) == 0)
            return NULL;
        wf_suggestion_offer(&nearest, metrics->references.items[*place]);
    }
    return wf_fail(WF_INVALID_ARGUMENT, "cannot stop early on %s, which is not in \"metrics\"%s",
                   wf_quote(name).text, wf_suggestion_text(&nearest).text);
}

static wf_error *choose_metric(wf_validation *validation, const wf_collection *metrics) {
    const size_t prefix = strlen("max:");
    const char *name = validation->options->early_stop;
    if (strncmp(name, "max:", prefix) == 0 || strncmp(name, "min:", prefix) == 0) {
        validation->better =
            strncmp(name, "max:", prefix) == 0 ? WF_BETTER_HIGHER : WF_BETTER_LOWER;
        return find_metric(metrics, name + prefix, &validation->metric);
    }
    WF_TRY(find_metric(metrics, name, &validation->metric));
    wf_port port = metrics->ports[validation->metric];
    validation->better =
        is_loss(validation->session->graph, port) ? WF_BETTER_LOWER : port.node->op->better;
    if (validation->better != WF_BETTER_UNKNOWN)
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT,
                   "cannot tell whether a higher or a lower %s is better: write max:%s or min:%s",
                   wf_quote(name).text, name, name);
}

static wf_error *make_kept_report(wf_arena *memory, size_t metric_count, wf_kept_report **kept) {
    WF_TRY(WF_ARENA_NEW(memory, kept, 1));
    return WF_ARENA_NEW(memory, &(*kept)->values, metric_count);
}

wf_error *wf_validation_init(wf_validation *validation, const wf_context *training,
                             const weft_loop_options *options, const weft_value *feeds,
                             wf_arena *memory) {
    *validation = (wf_validation){.session = training->session,
                                  .cancel = training->cancel,
                                  .options = options,
                                  .feeds = feeds};
    WF_TRY(check_options(options, training->options.resume));
    if (!options->valid)
        return NULL;
    WF_TRY(wf_read_options(options->valid, &validation->reading, sizeof validation->reading));
    if (validation->reading.epochs || validation->reading.resume)
        return wf_fail(WF_INVALID_ARGUMENT, "`valid` is read once, without `epochs` or `resume`");
    validation->reading.size = sizeof validation->reading;
    validation->reading.in_order = true;
    const wf_collection *metrics = NULL;
    WF_TRY(wf_graph_find_collection(training->session->graph, "metrics", &metrics));
    WF_TRY(make_kept_report(memory, metrics->references.count, &validation->latest));
    WF_TRY(make_kept_report(memory, metrics->references.count, &validation->best));
    return options->early_stop ? choose_metric(validation, metrics) : NULL;
}

static void keep(wf_kept_report *kept, const weft_report *report) {
    kept->report = *report;
    kept->report.metric_values = kept->values;
    for (size_t i = 0; i < report->metric_count; i++)
        kept->values[i] = report->metric_values[i];
}

static weft_error *repeat_feeds(weft_step *step, void *user) {
    const wf_validation *validation = user;
    for (size_t i = 0; i < validation->options->feed_count; i++)
        step->feeds[i] = validation->feeds[i];
    return NULL;
}

// Each pass has a new context, so that it starts at the first row.
static wf_error *evaluate(wf_validation *validation) {
    weft_context *context = NULL;
    WF_TRY(weft_context_create(validation->session, &validation->reading, &context));
    context->context.cancel = validation->cancel;
    size_t feed_count = validation->options->feed_count;
    weft_loop_options loop = {.size = sizeof loop,
                              .user = validation,
                              .before_step = feed_count ? repeat_feeds : NULL,
                              .feeds = validation->options->feeds,
                              .feed_count = feed_count};
    const weft_report *report = NULL;
    wf_error *error = weft_evaluate(context, &loop, &report);
    if (!error && report->steps == 0)
        error = wf_fail(WF_BAD_DATA, "the validation data has no rows");
    if (!error)
        keep(validation->latest, report);
    weft_context_free(context);
    return error;
}

static wf_error *judge(wf_validation *validation, weft_report *epoch) {
    double value = validation->latest->values[validation->metric];
    double best = validation->best->values[validation->metric];
    if (!epoch->best_valid && isnan(value))
        return wf_fail(WF_BAD_DATA,
                       "cannot stop early on %s, which has no value on the validation data",
                       wf_quote(epoch->metric_names[validation->metric]).text);
    bool improves = validation->better == WF_BETTER_HIGHER ? value > best : value < best;
    if (epoch->best_valid && !improves) {
        validation->epochs_since_best++;
        return NULL;
    }
    validation->epochs_since_best = 0;
    keep(validation->best, &validation->latest->report);
    epoch->best_epoch = epoch->epoch;
    epoch->best_valid = &validation->best->report;
    const char *path = validation->options->best_path;
    return path ? wf_model_save(validation->session, path, &(wf_save_options){0}) : NULL;
}

wf_error *wf_validation_run(wf_validation *validation, weft_report *epoch) {
    WF_TRY(evaluate(validation));
    epoch->valid = &validation->latest->report;
    return validation->options->early_stop ? judge(validation, epoch) : NULL;
}

bool wf_validation_is_out_of_patience(const wf_validation *validation) {
    int64_t patience = validation->options->patience;
    return validation->epochs_since_best >= (patience ? patience : USUAL_PATIENCE);
}
