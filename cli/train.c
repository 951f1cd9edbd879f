#include <inttypes.h>
#include <string.h>

#include "cli/job.h"
#include "cli/metrics_json.h"
#include "cli/metrics_log.h"
#include "cli/ranks.h"
#include "cli/stop.h"
#include "cli/verbs.h"

typedef struct {
    job *job;
    metrics_log log;
    weft_save_options saving;
    int64_t first_step, best_epoch;
} training;

static bool on_report(const weft_report *report, void *user) {
    training *self = user;
    const options *given = self->job->given;
    metrics_log_write(&self->log, report);
    self->best_epoch = report->best_epoch;
    // Under --steps alone, a small file may repeat thousands of times, which is no news.
    bool counts_epochs = given->epochs || given->valid.count > 0;
    if (report->moment == WEFT_MOMENT_UNDER_WAY ||
        (report->moment == WEFT_MOMENT_EPOCH_END && !counts_epochs))
        progress_update(&self->job->progress, report);
    else if (report->steps > 0)
        progress_end_epoch(&self->job->progress, report);
    return true;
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
    weft_context *context = NULL;
    TRY(checked(
        job_create_context(trial, files, (weft_context_options){.in_order = true}, &context)));
    const weft_report *report = NULL;
    weft_loop_options loop = {.size = sizeof loop, .steps = 1};
    weft_error *error = weft_evaluate(context, &loop, &report);
    status outcome = job_end_loop(trial, error, files, report);
    weft_context_free(context);
    return outcome;
}

static void write_summary(const job *work, const weft_report *report) {
    output *out = work->out;
    output_text(out, "{");
    metrics_json_members(work->given, out, report);
    output_format(out,
                  ", \"epochs\": %" PRId64 ", \"steps\": %" PRId64 ", \"seconds\": ", report->epoch,
                  report->steps);
    output_json_number(out, report->seconds);
    metrics_json_evaluation(work->given, out, "valid", report->valid);
    if (report->best_valid)
        output_format(out, ", \"stopped_early\": %s, \"best_epoch\": %" PRId64,
                      report->stopped_early ? "true" : "false", report->best_epoch);
    metrics_json_evaluation(work->given, out, "best_valid", report->best_valid);
    output_text(out, "}\n");
}

static void print_outcome(const options *given, const weft_report *report) {
    if (report->stopped_early)
        message_tell("stopped early: no epoch after %" PRId64 " improved on its valid %s\n",
                     report->best_epoch, given->early_stop);
    message_tell("trained for %" PRId64 " step%s in %.2f s; ", report->steps,
                 report->steps == 1 ? "" : "s", report->seconds);
    if (report->best_valid)
        message_tell("epoch %" PRId64 " was the best, and is ", report->best_epoch);
    message_tell("%s%s\n", given->out ? "saved as " : "not saved", given->out ? given->out : "");
    if (report->valid)
        job_count_bad_rows(report->valid->bad_rows, "the validation data");
}

static weft_error *run_loop(training *self, const weft_report **report) {
    job *work = self->job;
    const options *given = work->given;
    weft_context_options valid = job_reading(work, &given->valid, (weft_context_options){0});
    weft_loop_options loop = {.size = sizeof loop,
                              .steps = (int64_t)given->steps,
                              .on_report = on_report,
                              .report_seconds = work->progress.report_seconds,
                              .user = self,
                              .checkpoint_path = given->out,
                              .checkpoint_steps = (int64_t)given->checkpoint_every,
                              .checkpoint_seconds = (double)given->checkpoint_seconds,
                              .checkpoint = &self->saving,
                              .valid = given->valid.count > 0 ? &valid : NULL,
                              .early_stop = given->early_stop,
                              .patience = (int64_t)given->patience,
                              .best_path = given->early_stop ? given->out : NULL};
    if (given->metrics && loop.report_seconds > METRICS_LOG_SECONDS)
        loop.report_seconds = METRICS_LOG_SECONDS;
    return weft_train(work->context, &loop, report);
}

// What a callback reads from is its own affair, so no model knows its place there.
static bool can_resume(const weft_graph *graph) {
    bool reads = false;
    bool calls = false;
    for (size_t i = 0; i < weft_graph_node_count(graph); i++) {
        reads |= strcmp(weft_graph_node_op(graph, i), "read") == 0;
        calls |= strcmp(weft_graph_node_op(graph, i), "callback") == 0;
    }
    return reads || !calls;
}

static void print_way_on(const job *work) {
    const options *given = work->given;
    if (!can_resume(work->graph))
        message_tell("; to go on, train that model in place of the graph\n");
    else
        message_tell("; to go on, repeat the command with --resume%s\n",
                     job_can_read_again(&given->data) ? "" : " and the same input");
}

static status save_after_signal(const training *self) {
    const job *work = self->job;
    const options *given = work->given;
    int64_t step = weft_session_step(work->session);
    bool saves = given->out && !given->early_stop && step > self->first_step;
    message_tell("stopped by %s after step %" PRId64 "%s\n", stop_signal_name(), step,
                 saves ? "; saving, unless another signal comes" : "");
    if (saves) {
        TRY(checked(weft_session_save(work->session, given->out, &self->saving)));
        message_tell("saved as %s", given->out);
        print_way_on(work);
    } else if (self->best_epoch) {
        message_tell("epoch %" PRId64 " was the best so far, and is %s%s\n", self->best_epoch,
                     given->out ? "saved as " : "not saved", given->out ? given->out : "");
    } else {
        message_tell("nothing was saved\n");
    }
    return STATUS_DONE;
}

// The signal may have killed the data's producer too. The model is at a whole step all the same.
static status end_by_signal(const training *self, weft_error *error) {
    progress_clear(&self->job->progress);
    if (weft_error_code(error) != WEFT_CANCELLED && ranks_is_first())
        message_print("%s", weft_error_message(error));
    weft_error_free(error);
    return save_after_signal(self);
}

static status train_and_save(training *self) {
    job *work = self->job;
    const options *given = work->given;
    if (given->resume)
        message_tell("resuming %s after step %" PRId64 "\n", given->out, self->first_step);
    const weft_report *report = NULL;
    weft_error *error = ranks_share_signal(run_loop(self, &report));
    if (error && stop_signal_name())
        return end_by_signal(self, error);
    if (!error && given->resume && weft_session_step(work->session) == self->first_step) {
        message_tell("the run is already finished; %s is unchanged\n", given->out);
    } else {
        TRY(job_end_loop(work, error, &given->data, report));
        if (given->out && !given->early_stop)
            TRY(checked(weft_session_save(work->session, given->out, &self->saving)));
        print_outcome(given, report);
    }
    if (given->json)
        write_summary(work, report);
    return STATUS_DONE;
}

static status train(job *work) {
    training self = {.job = work,
                     .saving = {.size = sizeof self.saving,
                                .delta = work->given->delta_checkpoints,
                                .keep = work->given->keep_checkpoints},
                     .first_step = weft_session_step(work->session)};
    TRY(metrics_log_open(&self.log, work));
    stop_watch(work->context);
    status outcome = train_and_save(&self);
    stop_watch(NULL);
    status logged = metrics_log_close(&self.log);
    return outcome == STATUS_DONE ? logged : outcome;
}

// One of the flags given that treat --out as the latest step, or NULL.
static const char *checkpoint_flag(const options *given) {
    return given->resume               ? "--resume"
           : given->checkpoint_every   ? "--checkpoint-every"
           : given->checkpoint_seconds ? "--checkpoint-seconds"
           : given->keep_checkpoints   ? "--keep-checkpoints"
           : given->delta_checkpoints  ? "--delta-checkpoints"
                                       : NULL;
}

static status check_early_stop(const options *given) {
    if (!given->early_stop)
        return given->patience ? MISUSE("--patience needs --early-stop METRIC") : STATUS_DONE;
    if (given->valid.count == 0)
        return MISUSE("--early-stop needs --valid FILE..., on which it judges each epoch");
    if (checkpoint_flag(given))
        return MISUSE(
            "--early-stop cannot go with %s: --out holds the best epoch, not the latest step",
            checkpoint_flag(given));
    if (!given->epochs && !given->steps)
        return MISUSE("--early-stop needs --epochs N, the most that it may train");
    return STATUS_DONE;
}

static status perform(const options *given, output *out) {
    TRY(check_early_stop(given));
    if (given->out && given->no_save)
        return MISUSE("--out and --no-save contradict each other");
    if (!given->out && !given->no_save)
        return MISUSE("train needs --out MODEL, or --no-save to keep nothing");
    if (given->no_save && checkpoint_flag(given))
        return MISUSE("%s needs --out MODEL", checkpoint_flag(given));
    if (given->out && ranks_is_first())
        TRY(checked(weft_model_check_destination(given->out)));
    // With --steps alone, the graph's own `repeat` says how far the data goes.
    int64_t epochs = given->epochs || given->steps ? (int64_t)given->epochs : 1;
    if (epochs != 1 && !job_can_read_again(&given->valid))
        return MISUSE("--valid is read after each epoch, but a pipe can be read only once; save it "
                      "to a file, or give --epochs 1");
    options run = *given;
    if (given->resume)
        TRY(ranks_ask_first(weft_model_exists, given->out, &run.resume));
    options trial = run;
    trial.warm_start = trial.trace = NULL;
    trial.seed = 0;
    if (given->valid.count > 0)
        TRY(job_perform(&trial, out, (weft_context_options){0}, try_validation));
    return job_perform(&run, out, (weft_context_options){.epochs = epochs, .resume = run.resume},
                       train);
}

const verb train_verb = {
    .syntax = {.name = "train",
               .flags = FLAG_READING | FLAG_VALID | FLAG_OUT | FLAG_NO_SAVE | FLAG_WARM_START |
                        FLAG_EPOCHS | FLAG_STEPS | FLAG_CHECKPOINTS | FLAG_DISTRIBUTED,
               .required = {"a GRAPH or a MODEL"},
               .most_operands = 1},
    .summary = "trains a model on data and saves it",
    .usage = "GRAPH_OR_MODEL --data FILE... --out MODEL [FLAGS]",
    .details = "Runs the graph's `train` collection over the data, and shows its `metrics`.\n"
               "A model in place of a graph goes on from its weights, optimizer state and step.\n"
               "The folder at --out is replaced atomically, at the end and at each checkpoint.\n"
               "SIGINT and SIGTERM save and stop, and --resume goes on from there.\n"
               "Under --early-stop --out holds the best epoch. METRIC is a name in `metrics`;\n"
               "write max:NAME or min:NAME if it is neither a loss nor a metric op.\n",
    .examples = "  weft train deepfm.json --data clicks.csv --out model\n"
                "  weft train deepfm.json --data day1.csv day2.csv --valid day3.csv --epochs 4 \\\n"
                "      --set step.learning_rate=0.05 --out model\n"
                "  weft train deepfm.json --data day1.csv --valid day2.csv --epochs 20 \\\n"
                "      --early-stop auc --metrics log.jsonl --out model\n"
                "  weft train model --data day4.csv.gz --out model\n"
                "  weft train deepfm.json --data logs/ --out model \\\n"
                "      --checkpoint-every 10000 --resume\n"
                "  mpirun -np 4 weft train deepfm.json --data logs/ --out model --distributed\n",
    .perform = perform,
};
