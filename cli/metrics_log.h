// --metrics: a JSON line for each of a training's reports.
#ifndef CLI_METRICS_LOG_H
#define CLI_METRICS_LOG_H

#include "cli/job.h"

enum { METRICS_LOG_SECONDS = 1 }; // between lines within an epoch

typedef struct {
    job *job;
    output *out; // the job's own, `file`, or NULL without --metrics
    output file;
    double written; // the loop's seconds at the last line
} metrics_log;

// The log starts zeroed, and must not move afterwards.
status metrics_log_open(metrics_log *self, job *work);
// A failure to write does not stop the training: metrics_log_close reports it.
void metrics_log_write(metrics_log *self, const weft_report *report);
status metrics_log_close(metrics_log *self);

#endif
