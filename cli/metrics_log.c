#include "cli/metrics_log.h"

#include <inttypes.h>
#include <string.h>

#include "cli/metrics_json.h"
#include "cli/ranks.h"

status metrics_log_open(metrics_log *self, job *work) {
    const options *given = work->given;
    self->job = work;
    if (!given->metrics || !ranks_is_first())
        return STATUS_DONE;
    if (strcmp(given->metrics, "-") == 0) {
        self->out = work->out;
        return STATUS_DONE;
    }
    TRY(output_open(&self->file, given->metrics, given->resume));
    self->out = &self->file;
    return STATUS_DONE;
}

void metrics_log_write(metrics_log *self, const weft_report *report) {
    output *out = self->out;
    bool ends_epoch = report->moment != WEFT_MOMENT_UNDER_WAY;
    if (!out || report->steps == 0 ||
        (!ends_epoch && report->seconds - self->written < METRICS_LOG_SECONDS))
        return;
    self->written = report->seconds;
    output_format(
        out, "{\"event\": \"%s\", \"epoch\": %" PRId64 ", \"step\": %" PRId64 ", \"seconds\": ",
        ends_epoch ? "epoch" : "progress", report->epoch, weft_session_step(self->job->session));
    output_json_number(out, report->seconds);
    output_text(out, ", ");
    metrics_json_members(self->job->given, out, report);
    metrics_json_evaluation(self->job->given, out, "valid", report->valid);
    if (report->valid && report->best_valid)
        output_format(out, ", \"best_epoch\": %" PRId64, report->best_epoch);
    output_text(out, "}\n");
    if (!out->path) // Standard output may share the live line's terminal.
        progress_clear(&self->job->progress);
    output_flush(out);
}

status metrics_log_close(metrics_log *self) {
    return self->out == &self->file ? output_close(&self->file) : STATUS_DONE;
}
