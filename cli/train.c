#include <inttypes.h>
#include <stdio.h>

#include "cli/job.h"
#include "cli/verbs.h"

typedef struct {
    job *job;
    weft_context *valid_context;
    const weft_report *valid; // the latest, which belongs to valid_context
    status validated;
} training;

// Each pass has a new context, so that it starts at the first row with its metrics at zero.
static status validate(training *self, const weft_loop_options *loop) {
    const word_list *files = &self->job->given->valid;
    weft_context_free(self->valid_context);
    self->valid_context = NULL;
    weft_error *error = job_create_context(
        self->job, files, (weft_context_options){.in_order = true}, &self->valid_context);
    if (!error)
        error = weft_evaluate(self->valid_context, loop, &self->valid);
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
            self->validated = validate(self, NULL);
        if (self->validated == STATUS_DONE)
            progress_end_epoch(&self->job->progress, report, self->valid);
    }
    return self->validated == STATUS_DONE;
}

// Finds now what would otherwise fail only after a whole epoch. It needs a session of its own,
// since evaluating would fit the model's vocabularies on the validation data.
static status try_validation(job *trial) {
    const word_list *files = &trial->given->valid;
    TRY(checked(weft_data_check_files(files->items, files->count)));
    const char *const *metrics = NULL;
    size_t count = 0;
    TRY(checked(weft_graph_collection(trial->graph, "metrics", &metrics, &count)));
    if (!job_can_read_again(files))
        return STATUS_DONE;
    trial->quiet = true;
    training self = {.job = trial};
    status outcome =
        validate(&self, &(weft_loop_options){.size = sizeof(weft_loop_options), .steps = 1});
    weft_context_free(self.valid_context);
    return outcome;
}

static void write_summary(const training *self, const weft_report *report) {
    output *out = self->job->out;
    output_text(out, "{");
    job_write_metrics(self->job, self->job->context, report);
    output_format(out,
                  ", \"epochs\": %" PRId64 ", \"steps\": %" PRId64 ", \"seconds\": ", report->epoch,
                  report->steps);
    output_json_number(out, report->seconds);
    if (self->valid) {
        output_text(out, ", \"valid\": {");
        job_write_metrics(self->job, self->valid_context, self->valid);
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
                              .user = self,
                              .checkpoint_path = given->checkpoint_every ? given->out : NULL,
                              .checkpoint_steps = (int64_t)given->checkpoint_every};
    int64_t first_step = weft_session_step(work->session);
    if (given->resume)
        (void)fprintf(stderr, "resuming %s after step %" PRId64 "\n", given->out, first_step);
    const weft_report *report = NULL;
    weft_error *error = weft_train(work->context, &loop, &report);
    if (!error && given->resume && weft_session_step(work->session) == first_step) {
        (void)fprintf(stderr, "the run is already finished; %s is unchanged\n", given->out);
        if (given->json)
            write_summary(self, report);
        return STATUS_DONE;
    }
    TRY(job_end_loop(work, error, &given->data, report));
    TRY(self->validated);
    if (given->out)
        TRY(checked(weft_session_save(work->session, given->out)));
    (void)fprintf(stderr, "trained for %" PRId64 " step%s in %.2f s; %s%s\n", report->steps,
                  report->steps == 1 ? "" : "s", report->seconds,
                  given->out ? "saved as " : "not saved", given->out ? given->out : "");
    job_count_bad_rows(self->valid_context, "the validation data");
    if (given->json)
        write_summary(self, report);
    return STATUS_DONE;
}

static status train(job *work) {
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
    if (given->no_save && (given->resume || given->checkpoint_every))
        return MISUSE("%s needs --out MODEL", given->resume ? "--resume" : "--checkpoint-every");
    if (given->out)
        TRY(checked(weft_model_check_destination(given->out)));
    // With --steps alone, the graph's own `repeat` says how far the data goes.
    int64_t epochs = given->epochs || given->steps ? (int64_t)given->epochs : 1;
    if (epochs != 1 && !job_can_read_again(&given->valid))
        return MISUSE("--valid is read after each epoch, but a pipe can be read only once; save it "
                      "to a file, or give --epochs 1");
    options run = *given;
    run.resume = given->resume && weft_model_exists(given->out);
    options trial = run;
    trial.warm_start = NULL;
    if (given->valid.count > 0)
        TRY(job_perform(&trial, out, (weft_context_options){0}, try_validation));
    return job_perform(&run, out, (weft_context_options){.epochs = epochs, .resume = run.resume},
                       train);
}

const verb train_verb = {
    .syntax = {.name = "train",
               .flags = FLAG_READING | FLAG_VALID | FLAG_OUT | FLAG_NO_SAVE | FLAG_WARM_START |
                        FLAG_EPOCHS | FLAG_STEPS | FLAG_CHECKPOINTS,
               .required = {"a GRAPH or a MODEL"},
               .most_operands = 1},
    .summary = "trains a model on data and saves it",
    .usage = "GRAPH_OR_MODEL --data FILE... --out MODEL [FLAGS]",
    .details = "Runs the graph's `train` collection over the data, and shows its `metrics`.\n"
               "A model in place of a graph goes on from its weights, optimizer state and step.\n"
               "The folder at --out is replaced atomically, at the end and at each checkpoint.\n",
    .examples = "  weft train deepfm.json --data clicks.csv --out model\n"
                "  weft train deepfm.json --data day1.csv day2.csv --valid day3.csv --epochs 4 \\\n"
                "      --set step.learning_rate=0.05 --out model\n"
                "  weft train model --data day4.csv.gz --out model\n"
                "  weft train deepfm.json --data logs/ --out model \\\n"
                "      --checkpoint-every 10000 --resume\n",
    .perform = perform,
};
