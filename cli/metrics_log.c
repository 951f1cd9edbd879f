#include "cli/metrics_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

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
    int file = open(given->metrics,
                    O_WRONLY | O_CREAT | O_CLOEXEC | (given->resume ? O_APPEND : O_TRUNC), 0666);
    if (file < 0)
        return FAILURE("cannot write to %s: %s", given->metrics, strerror(errno));
    self->file.path = given->metrics;
    self->file.file = file;
    self->out = &self->file;
    return STATUS_DONE;
}

void metrics_log_write(metrics_log *self, const weft_report *report) {
    output *out = self->out;
    bool ends_epoch = report->moment != WEFT_UNDER_WAY;
    if (!out || report->steps == 0 ||
        (!ends_epoch && report->seconds - self->written < METRICS_LOG_SECONDS))
        return;
    self->written = report->seconds;
    output_format(
        out, "{\"event\": \"%s\", \"epoch\": %" PRId64 ", \"step\": %" PRId64 ", \"seconds\": ",
        ends_epoch ? "epoch" : "progress", report->epoch, weft_session_step(self->job->session));
    output_json_number(out, report->seconds);
    output_text(out, ", ");
    job_write_metrics(self->job, out, report);
    job_write_evaluation(self->job, out, "valid", report->valid);
    if (report->valid && report->best_valid)
        output_format(out, ", \"best_epoch\": %" PRId64, report->best_epoch);
    output_text(out, "}\n");
    if (!out->path) // Standard output may share the live line's terminal.
        progress_clear(&self->job->progress);
    output_flush(out);
}

status metrics_log_close(metrics_log *self) {
    if (self->out != &self->file)
        return STATUS_DONE;
    if (close(self->file.file) != 0 && !self->file.failure)
        self->file.failure = errno;
    return output_finish(&self->file);
}
