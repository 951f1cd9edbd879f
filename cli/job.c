#include "cli/job.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/destinations.h"
#include "cli/ranks.h"
#include "cli/trace.h"

static void print_notice(const char *message, void *user) {
    enum { MOST_NOTICES = 10 };
    job *self = user;
    if (self->quiet || self->notices > MOST_NOTICES)
        return;
    progress_clear(&self->progress);
    message_print("%s", self->notices++ < MOST_NOTICES ? message : "further notices are not shown");
}

weft_context_options job_reading(job *self, const word_list *files, weft_context_options reading) {
    reading.size = sizeof reading;
    reading.files = files->items;
    reading.file_count = files->count;
    reading.on_notice = print_notice;
    reading.user = self;
    reading.pipe_command = self->given->pipe;
    reading.max_bad_rows = (int64_t)self->given->max_bad_rows;
    return reading;
}

weft_error *job_create_context(job *self, const word_list *files, weft_context_options reading,
                               weft_context **context) {
    reading = job_reading(self, files, reading);
    return weft_context_create(self->session, &reading, context);
}

status job_load_graph(const options *given, weft_graph **graph) {
    weft_graph_options setup = {.size = sizeof setup,
                                .settings = given->settings.items,
                                .setting_count = given->settings.count,
                                .registry = given->registry,
                                .group = ranks_group()};
    return checked(weft_graph_load(given->operands.items[0], &setup, graph));
}

static void print_warm_start(const char *message, void *user) {
    (void)user;
    if (ranks_is_first())
        message_print("warm start: %s", message);
}

static status open_session(const options *given, weft_session_options setup,
                           weft_session **session) {
    setup.size = sizeof setup;
    setup.threads = given->threads;
    setup.seed = given->seed;
    setup.device = given->device;
    setup.tf32 = given->tf32;
    setup.topology = given->topology;
    setup.group = ranks_group();
    if (given->resume) {
        weft_graph *graph = NULL;
        TRY(job_load_graph(given, &graph));
        status outcome = checked(weft_session_restore(graph, given->out, &setup, session));
        weft_graph_free(graph);
        return outcome;
    }
    setup.settings = given->settings.items;
    setup.setting_count = given->settings.count;
    setup.registry = given->registry;
    setup.warm_start = given->warm_start;
    setup.on_notice = print_warm_start;
    return checked(weft_session_open(given->operands.items[0], &setup, session));
}

static status check_data_can_be_shared(const options *given) {
    if (!ranks_group() || (job_can_read_again(&given->data) && job_can_read_again(&given->valid)))
        return STATUS_DONE;
    return MISUSE("ranks cannot share standard input or a pipe: with --distributed, the data must "
                  "be files that each of them can read");
}

static void tell_of_unused_seed(const job *self) {
    uint64_t seed = weft_session_seed(self->session);
    if (self->given->seed && self->given->seed != seed && ranks_is_first())
        message_print("--seed has no effect, since the model keeps its own, %" PRIu64, seed);
}

static status perform(const options *given, output *out, weft_session_options setup,
                      weft_context_options reading, status (*work)(job *self)) {
    job self = {.given = given,
                .out = out,
                .progress = progress_start(reading.epochs),
                .is_read_only = setup.read_only};
    TRY(check_data_can_be_shared(given));
    TRY(open_session(given, setup, &self.session));
    self.graph = weft_session_graph(self.session);
    tell_of_unused_seed(&self);
    status outcome = destinations_check_graph(given, self.graph);
    if (outcome == STATUS_DONE)
        outcome = checked(job_create_context(&self, &given->data, reading, &self.context));
    if (outcome == STATUS_DONE)
        outcome = given->trace ? trace_work(&self, work) : work(&self);
    if (outcome == STATUS_DONE)
        job_count_bad_rows(weft_context_bad_rows(self.context), "the data");
    weft_context_free(self.context);
    weft_session_free(self.session);
    return outcome;
}

status job_perform(const options *given, output *out, weft_context_options reading,
                   status (*work)(job *self)) {
    return perform(given, out, (weft_session_options){0}, reading, work);
}

status job_perform_read_only(const options *given, output *out, status (*work)(job *self)) {
    weft_session_options setup = {.read_only = weft_model_exists(given->operands.items[0]),
                                  .verify = true};
    return perform(given, out, setup, (weft_context_options){0}, work);
}

// Only a session that can train reads a checkpoint's optimizer state, stamps and filters.
status job_perform_looking(const options *given, output *out, status (*work)(job *self)) {
    return weft_model_is_export(given->operands.items[0])
               ? job_perform_read_only(given, out, work)
               : job_perform(given, out, (weft_context_options){0}, work);
}

// A checkpoint is loaded, since it may have state that is yet to be fitted.
status job_perform_in_place(const options *given, output *out, weft_context_options reading,
                            status (*work)(job *self)) {
    weft_session_options setup = {0};
    TRY(ranks_ask_first(weft_model_is_export, given->operands.items[0], &setup.read_only));
    return perform(given, out, setup, reading, work);
}

status job_perform_scoring(const options *given, output *out, status (*work)(job *self)) {
    return job_perform_in_place(
        given, out, (weft_context_options){.in_order = true, .gather_results = true}, work);
}

bool job_has_collection(const job *self, const char *name) {
    for (size_t i = 0; weft_graph_collection_name(self->graph, i); i++)
        if (strcmp(weft_graph_collection_name(self->graph, i), name) == 0)
            return true;
    return false;
}

void job_tell_if_untrained(const job *self) {
    const char *path = self->given->operands.items[0];
    if (ranks_is_first() && job_has_collection(self, "train") && !weft_model_exists(path))
        message_print("%s is a graph, so its weights are untrained; `weft train` makes a model",
                      path);
}

bool job_can_read_again(const word_list *files) {
    for (size_t i = 0; i < files->count; i++) {
        struct stat facts;
        if (strcmp(files->items[i], "-") == 0 ||
            (stat(files->items[i], &facts) == 0 && !S_ISREG(facts.st_mode) &&
             !S_ISDIR(facts.st_mode)))
            return false;
    }
    return true;
}

status job_end_loop(job *self, weft_error *error, const word_list *files,
                    const weft_report *report) {
    progress_clear(&self->progress);
    TRY(checked(error));
    if (report->steps > 0)
        return STATUS_DONE;
    if (files->count != 1)
        return FAILURE("the data has no rows");
    return FAILURE("%s has no rows",
                   strcmp(files->items[0], "-") == 0 ? "standard input" : files->items[0]);
}

void job_count_bad_rows(int64_t count, const char *data) {
    if (count > 0 && ranks_is_first())
        message_print("skipped %" PRId64 " bad row%s of %s", count, count == 1 ? "" : "s", data);
}
