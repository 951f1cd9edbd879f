#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/job.h"
#include "cli/verbs.h"

typedef struct {
    job *job;
    weft_context *valid_context;
    const weft_report *valid; // the latest, which belongs to valid_context
    status validated;
} training;

// Each pass has a new context, so that it starts at the first row with its metrics at zero.
static status validate(training *self) {
    const word_list *files = &self->job->given->valid;
    weft_context_free(self->valid_context);
    self->valid_context = NULL;
    weft_error *error = job_create_context(
        self->job, files, (weft_context_options){.in_order = true}, &self->valid_context);
    if (!error)
        error = weft_evaluate(self->valid_context, NULL, &self->valid);
    return job_end_loop(self->job, error, files, self->valid);
}

static bool on_report(const weft_report *report, void *user) {
    training *self = user;
    const options *given = self->job->given;
    // Under --steps alone, a small file may repeat thousands of times, which is no news.
    bool counts_epochs = given->epochs || given->valid.count > 0;
    if (report->moment == WEFT_UNDER_WAY || (report->moment == WEFT_EPOCH_END && !counts_epochs)) {
        progress_update(&self->job->progress, report);
    } else if (report->steps > 0) {
        if (given->valid.count > 0)
            self->validated = validate(self);
        if (self->validated == STATUS_DONE)
            progress_end_epoch(&self->job->progress, report, self->valid);
    }
    return self->validated == STATUS_DONE;
}

// Finds now what would otherwise fail only after a whole epoch.
static status check_validation(const job *self) {
    const word_list *files = &self->given->valid;
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->items[i], "-") != 0 && access(files->items[i], R_OK) != 0)
            return FAILURE("cannot open %s: %s", files->items[i], strerror(errno));
    const char *const *metrics = NULL;
    size_t count = 0;
    return files->count ? checked(weft_graph_collection(self->graph, "metrics", &metrics, &count))
                        : STATUS_DONE;
}

static void write_summary(const training *self, const weft_report *report) {
    output *out = self->job->out;
    output_text(out, "{");
    job_write_metrics(self->job, report);
    output_format(out,
                  ", \"epochs\": %" PRId64 ", \"steps\": %" PRId64 ", \"seconds\": ", report->epoch,
                  report->steps);
    output_json_number(out, report->seconds);
    if (self->valid) {
        output_text(out, ", \"valid\": {");
        job_write_metrics(self->job, self->valid);
        output_text(out, "}");
    }
    output_text(out, "}\n");
}

static status train_and_save(training *self) {
    job *work = self->job;
    const options *given = work->given;
    weft_loop_options loop = {.size = sizeof loop,
                              .steps = (int64_t)given->steps,
                              .on_report = on_report,
                              .report_seconds = work->progress.report_seconds,
                              .user = self};
    const weft_report *report = NULL;
    weft_error *error = weft_train(work->context, &loop, &report);
    TRY(job_end_loop(work, error, &given->data, report));
    TRY(self->validated);
    if (given->out)
        TRY(checked(weft_session_save(work->session, given->out)));
    (void)fprintf(stderr, "trained for %" PRId64 " step%s in %.2f s; %s%s\n", report->steps,
                  report->steps == 1 ? "" : "s", report->seconds,
                  given->out ? "saved as " : "not saved", given->out ? given->out : "");
    if (given->json)
        write_summary(self, report);
    return STATUS_DONE;
}

static status train(job *work) {
    TRY(check_validation(work));
    training self = {.job = work};
    status outcome = train_and_save(&self);
    weft_context_free(self.valid_context);
    return outcome;
}

static status perform(const options *given, output *out) {
    if (given->out && given->no_save)
        return MISUSE("--out and --no-save contradict each other");
    if (!given->out && !given->no_save)
        return MISUSE("train needs --out MODEL, or --no-save to keep nothing");
    if (given->out)
        TRY(checked(weft_model_check_destination(given->out)));
    // With --steps alone, the graph's own `repeat` says how far the data goes.
    int64_t epochs = given->epochs || given->steps ? (int64_t)given->epochs : 1;
    return job_perform(given, out, (weft_context_options){.epochs = epochs}, train);
}

const verb train_verb = {
    .syntax = {.name = "train",
               .flags = FLAG_DATA | FLAG_VALID | FLAG_OUT | FLAG_NO_SAVE | FLAG_EPOCHS | FLAG_STEPS,
               .required = {"a GRAPH or a MODEL"},
               .most_operands = 1},
    .summary = "trains a model on data and saves it",
    .usage = "GRAPH_OR_MODEL --data FILE... --out MODEL [FLAGS]",
    .details = "Runs the graph's `train` collection over the data, and shows its `metrics`.\n"
               "A model in place of a graph goes on from its weights, optimizer state and step.\n"
               "The folder at --out is replaced atomically, and only if training succeeds.\n",
    .examples = "  weft train deepfm.json --data clicks.csv --out model\n"
                "  weft train deepfm.json --data day1.csv day2.csv --valid day3.csv --epochs 4 \\\n"
                "      --set step.learning_rate=0.05 --out model\n"
                "  zcat day4.csv.gz | weft train model --data - --out model\n",
    .perform = perform,
};
