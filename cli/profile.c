#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fetches.h"
#include "cli/job.h"
#include "cli/ranks.h"
#include "cli/stop.h"
#include "cli/verbs.h"

typedef struct {
    job *job;
    int64_t steps; // with the warm-up; 0 is to the data's end
    int64_t done;
    weft_profile *profile;
} profiling;

// ---- Running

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

static bool has_collection(const weft_graph *graph, const char *name) {
    for (size_t i = 0; weft_graph_collection_name(graph, i); i++)
        if (strcmp(weft_graph_collection_name(graph, i), name) == 0)
            return true;
    return false;
}

static status choose_fetches(const job *work, const char **argument) {
    const word_list *operands = &work->given->operands;
    if (operands->count > 1)
        *argument = operands->items[1];
    else if (has_collection(work->graph, "train") && !work->is_read_only)
        *argument = NULL;
    else if (has_collection(work->graph, "predict"))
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

// ---- Showing

static status print(weft_error *error, char *text, output *out) {
    TRY(checked(error));
    output_text(out, text);
    weft_text_free(text);
    return STATUS_DONE;
}

static status write_page(const char *path, const char *json) {
    char *page = NULL;
    TRY(checked(weft_profile_render(json, WEFT_PROFILE_HTML, &page)));
    output file = {.path = path,
                   .file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
    status outcome = STATUS_DONE;
    if (file.file < 0) {
        outcome = FAILURE("cannot write to %s: %s", path, strerror(errno));
    } else {
        output_text(&file, page);
        outcome = output_finish(&file);
        close(file.file);
    }
    weft_text_free(page);
    return outcome;
}

static weft_profile_format printed_format(const options *given) {
    return given->json ? WEFT_PROFILE_JSON : WEFT_PROFILE_TEXT;
}

// The page comes last, so that a failure to write it does not lose the profile.
static status show(const options *given, const char *json, output *out) {
    char *text = NULL;
    weft_error *error = weft_profile_render(json, printed_format(given), &text);
    TRY(print(error, text, out));
    return given->html ? write_page(given->html, json) : STATUS_DONE;
}

static status run_and_show(profiling *self, fetch_list *fetches, char **json) {
    const char *argument = NULL;
    TRY(job_check_files_are_not_fetches(self->job));
    TRY(choose_fetches(self->job, &argument));
    if (argument)
        TRY(fetch_list_read(fetches, self->job->graph, argument));
    if (argument && fetches->names.count == 0)
        return FAILURE("the collection %s is empty", argument);
    TRY(run_steps(self, &fetches->names));
    if (!ranks_is_first())
        return STATUS_DONE;
    TRY(checked(weft_profile_json(self->profile, json)));
    return show(self->job->given, *json, self->job->out);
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

// ---- Saved profiles

// `*json` is for free, whatever this returns.
static status read_profile(const char *path, char **json) {
    FILE *file = fopen(path, "re");
    if (!file)
        return FAILURE("cannot read %s: %s", path, strerror(errno));
    size_t capacity = 0;
    bool is_read = getdelim(json, &capacity, '\0', file) > 0;
    const char *cause = ferror(file) ? strerror(errno) : "it is empty";
    (void)fclose(file);
    if (!is_read)
        return FAILURE("cannot read %s: %s", path, cause);
    char *text = NULL; // Showing it alone checks it, so that the message can name the file.
    weft_error *error = weft_profile_render(*json, WEFT_PROFILE_JSON, &text);
    weft_text_free(text);
    status outcome = error ? FAILURE("%s: %s", path, weft_error_message(error)) : STATUS_DONE;
    weft_error_free(error);
    return outcome;
}

static status show_saved(const options *given, char *jsons[2], output *out) {
    for (size_t i = 0; i < given->operands.count; i++)
        TRY(read_profile(given->operands.items[i], &jsons[i]));
    if (given->show)
        return show(given, jsons[0], out);
    char *text = NULL;
    weft_error *error = weft_profile_compare(jsons[0], jsons[1], printed_format(given), &text);
    return print(error, text, out);
}

static status perform_on_saved(const options *given, output *out) {
    if (given->compare && (given->show || given->html))
        return MISUSE("--compare cannot go with %s", given->show ? "--show" : "--html");
    if (given->operands.count != (given->compare ? 2 : 1))
        return MISUSE("%s", given->compare ? "--compare needs two profiles, as --json wrote them"
                                           : "--show needs one profile, as --json wrote it");
    if (given->data.count || given->steps || given->epochs || given->warm_up)
        return MISUSE("%s runs nothing, so it takes no --data, --steps, --epochs or --warm-up",
                      given->compare ? "--compare" : "--show");
    char *jsons[2] = {NULL, NULL};
    status outcome = show_saved(given, jsons, out);
    free(jsons[0]);
    free(jsons[1]);
    return outcome;
}

static status perform(const options *given, output *out) {
    if (given->compare || given->show)
        return given->distributed ? MISUSE("saved profiles need no --distributed")
                                  : perform_on_saved(given, out);
    weft_context_options reading = {.epochs = given->epochs ? (int64_t)given->epochs : 1};
    return job_perform_in_place(given, out, reading, profile);
}

const verb profile_verb = {
    .syntax = {.name = "profile",
               .flags = FLAG_READING | FLAG_STEPS | FLAG_EPOCHS | FLAG_PROFILE | FLAG_DISTRIBUTED,
               .required = {"a GRAPH or a MODEL"},
               .most_operands = 2,
               .ends_files = job_is_fetch_list},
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
