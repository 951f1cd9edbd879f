#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/job.h"
#include "cli/metrics_json.h"
#include "cli/verbs.h"

static bool on_report(const weft_report *report, void *user) {
    if (report->moment == WEFT_MOMENT_UNDER_WAY)
        progress_update(user, report);
    return true;
}

static void write_table(output *out, const weft_report *report) {
    size_t width = strlen("rows");
    for (size_t i = 0; i < report->metric_count; i++)
        if (strlen(report->metric_names[i]) > width)
            width = strlen(report->metric_names[i]);
    output_format(out, "%-*s  %" PRId64 "\n", (int)width, "rows", report->rows);
    for (size_t i = 0; i < report->metric_count; i++) {
        output_format(out, "%-*s  ", (int)width, report->metric_names[i]);
        if (isnan(report->metric_values[i]))
            output_text(out, "undefined\n");
        else
            output_format(out, "%#.6g\n", report->metric_values[i]);
    }
}

static status evaluate(job *self) {
    job_tell_if_untrained(self);
    weft_loop_options loop = {.size = sizeof loop,
                              .steps = (int64_t)self->given->steps,
                              .on_report = on_report,
                              .report_seconds = self->progress.report_seconds,
                              .user = &self->progress};
    const weft_report *report = NULL;
    weft_error *error = weft_evaluate(self->context, &loop, &report);
    TRY(job_end_loop(self, error, &self->given->data, report));
    if (self->given->json) {
        output_text(self->out, "{");
        metrics_json_members(self->given, self->out, report);
        output_text(self->out, "}\n");
    } else {
        write_table(self->out, report);
    }
    return STATUS_DONE;
}

static status perform(const options *given, output *out) {
    return job_perform_scoring(given, out, evaluate);
}

const verb eval_verb = {
    .syntax = {.name = "eval",
               .flags = FLAG_READING | FLAG_STEPS | FLAG_DISTRIBUTED,
               .required = {"a MODEL"},
               .most_operands = 1},
    .summary = "measures a model on labelled data",
    .usage = "MODEL --data FILE... [FLAGS]",
    .details = "Reads every row once and prints the graph's `metrics` collection.\n"
               "A plain scalar, such as a loss, is averaged over rows.\n",
    .examples = "  weft eval model --data held-out.csv\n"
                "  weft eval model --data day5.csv day6.csv --json\n",
    .perform = perform,
};
