#include "cli/job.h"

#include <inttypes.h>
#include <string.h>

static void print_notice(const char *message, void *user) {
    progress_clear(user);
    message_print("%s", message);
}

weft_error *job_create_context(job *self, const word_list *files, weft_context_options reading,
                               weft_context **context) {
    reading.size = sizeof reading;
    reading.files = files->items;
    reading.file_count = files->count;
    reading.on_notice = print_notice;
    reading.user = &self->progress;
    return weft_context_create(self->session, &reading, context);
}

status job_perform(const options *given, output *out, weft_context_options reading,
                   status (*work)(job *self)) {
    job self = {.given = given, .out = out, .progress = progress_start(reading.epochs)};
    weft_session_options setup = {.size = sizeof setup,
                                  .threads = given->threads,
                                  .seed = given->seed,
                                  .device = given->device,
                                  .settings = given->settings.items,
                                  .setting_count = given->settings.count};
    TRY(checked(weft_session_open(given->operands.items[0], &setup, &self.session)));
    self.graph = weft_session_graph(self.session);
    status outcome = checked(job_create_context(&self, &given->data, reading, &self.context));
    if (outcome == STATUS_DONE)
        outcome = work(&self);
    weft_context_free(self.context);
    weft_session_free(self.session);
    return outcome;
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

void job_write_metrics(job *self, const weft_report *report) {
    output_format(self->out, "\"rows\": %" PRId64, report->rows);
    for (size_t i = 0; i < report->metric_count; i++) {
        output_json_key(self->out, false, report->metric_names[i]);
        output_json_number(self->out, report->metric_values[i]);
    }
}
