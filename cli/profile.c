#include "cli/fetches.h"
#include "cli/job.h"
#include "cli/profile_show.h"
#include "cli/ranks.h"
#include "cli/stop.h"
#include "cli/verbs.h"

typedef struct {
    job *job;
    int64_t steps; // with the warm-up; 0 is to the data's end
    int64_t done;
    weft_profile *profile;
} profiling;

static weft_error *start(profiling *self) {
    weft_profile_options setup = {.size = sizeof setup,
                                  .skip_steps = (int64_t)self->job->given->warm_up};
    return weft_profile_start(self->job->session, &setup, &self->profile);
}

// Starting here leaves out planning, and the passes that fit vocabularies.
static weft_error *before_step(weft_step *step, void *user) {
    (void)step;
    profiling *self = user;
    return self->profile ? NULL : start(self);
}

static weft_error *after_step(weft_step *step, void *user) {
    (void)step;
    ((profiling *)user)->done++;
    return NULL;
}

static weft_error *train(profiling *self) {
    weft_loop_options loop = {.size = sizeof loop,
                              .steps = self->steps,
                              .before_step = before_step,
                              .after_step = after_step,
                              .user = self};
    return weft_train(self->job->context, &loop, NULL);
}

static weft_error *check_reads_data(const weft_context *context, const weft_call *call) {
    bool reads = false;
    weft_error *error =
        ranks_ask_any(weft_call_rows(call) || weft_context_bad_rows(context), &reads);
    if (error || reads)
        return error;
    return weft_error_create(WEFT_INVALID_ARGUMENT,
                             "the fetches read no data and would never end: give --steps");
}

static weft_error *repeat_call(profiling *self, const word_list *fetches) {
    weft_context *context = self->job->context;
    weft_call *call = NULL;
    weft_error *error = weft_call_prepare(context, NULL, 0, fetches->items, fetches->count, &call);
    error = error ? error : start(self);
    for (bool ended = false; !error && (!self->steps || self->done < self->steps); self->done++) {
        error = weft_call_run(call, NULL, &ended);
        if (error || ended)
            break;
        if (!self->steps && !self->done)
            error = check_reads_data(context, call);
    }
    return error;
}

static status choose_fetches(const job *work, const char **argument) {
    const word_list *operands = &work->given->operands;
    if (operands->count > 1)
        *argument = operands->items[1];
    else if (job_has_collection(work, "train") && !work->is_read_only)
        *argument = NULL;
    else if (job_has_collection(work, "predict"))
        *argument = "@predict";
    else
        return MISUSE("%s has no \"train\" or \"predict\" collection to run: name the FETCHES",
                      operands->items[0]);
    return STATUS_DONE;
}

// A signal ends the runs in good order, so that endless data can be profiled too.
static status run_steps(profiling *self, const word_list *fetches) {
    stop_watch(self->job->context);
    weft_error *error = fetches->count ? repeat_call(self, fetches) : train(self);
    stop_watch(NULL);
    error = ranks_share_signal(error);
    if (weft_error_code(error) == WEFT_CANCELLED && stop_signal_name())
        weft_error_free(error);
    else
        TRY(checked(error));
    if (self->done == 0)
        return FAILURE("%s", stop_signal_name() ? "stopped before the first step"
                                                : "the data has no rows");
    if ((uint64_t)self->done <= self->job->given->warm_up)
        return FAILURE("no step was left to profile after the warm-up");
    return checked(weft_profile_stop(self->profile));
}

static status run_and_show(profiling *self, fetch_list *fetches, char **json) {
    const char *argument = NULL;
    TRY(fetch_list_check_files(&self->job->given->data, self->job->graph));
    TRY(choose_fetches(self->job, &argument));
    if (argument)
        TRY(fetch_list_read(fetches, self->job->graph, argument));
    if (argument && fetches->names.count == 0)
        return FAILURE("the collection %s is empty", argument);
    TRY(run_steps(self, &fetches->names));
    if (!ranks_is_first())
        return STATUS_DONE;
    TRY(checked(weft_profile_to_json(self->profile, json)));
    return profile_show(self->job->given, *json, self->job->out);
}

static status profile(job *work) {
    const options *given = work->given;
    uint64_t steps = given->steps ? given->steps + given->warm_up : 0;
    profiling self = {.job = work, .steps = steps < INT64_MAX ? (int64_t)steps : INT64_MAX};
    fetch_list fetches = {0};
    char *json = NULL;
    status outcome = run_and_show(&self, &fetches, &json);
    weft_text_free(json);
    weft_profile_free(self.profile);
    fetch_list_free(&fetches);
    return outcome;
}

static status perform(const options *given, output *out) {
    if (given->compare || given->show)
        return given->distributed ? MISUSE("saved profiles need no --distributed")
                                  : profile_show_saved(given, out);
    weft_context_options reading = {.epochs = given->epochs ? (int64_t)given->epochs : 1};
    return job_perform_in_place(given, out, reading, profile);
}

const verb profile_verb = {
    .syntax = {.name = "profile",
               .flags = FLAG_READING | FLAG_STEPS | FLAG_EPOCHS | FLAG_PROFILE | FLAG_DISTRIBUTED,
               .required = {"a GRAPH or a MODEL"},
               .most_operands = 2,
               .ends_files = fetch_list_could_be},
    .summary = "shows where a graph's time goes, and what to fix",
    .usage = "GRAPH_OR_MODEL [FETCHES] [FLAGS]",
    .details = "Trains, or for an export or a graph without `train` predicts, or else runs\n"
               "FETCHES as `weft run` would. It ends with the data, after --steps, or at Ctrl-C,\n"
               "and saves nothing. With --show or --compare, the operands are saved profiles.\n",
    .examples = "  weft profile deepfm.json --data clicks.csv --html profile.html\n"
                "  weft profile model @predict --data new.csv --steps 500 --json > after.json\n"
                "  weft profile --compare before.json after.json\n",
    .perform = perform,
};
