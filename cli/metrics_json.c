#include "cli/metrics_json.h"

#include <inttypes.h>
#include <string.h>

// Those of the command's own members that may stand beside a metric.
static bool is_own_key(const char *name) {
    static const char *const keys[] = {"rows",       "bad_rows",   "event",   "epoch",
                                       "epochs",     "step",       "steps",   "valid",
                                       "best_epoch", "best_valid", "seconds", "stopped_early"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (strcmp(name, keys[i]) == 0)
            return true;
    return false;
}

// No output's name holds a dot, so the longer key is no other metric's.
static void write_metric_key(output *out, const char *name) {
    if (is_own_key(name))
        output_format(out, ", \"metrics.%s\": ", name);
    else
        output_json_key(out, false, name);
}

void metrics_json_members(const options *given, output *out, const weft_report *report) {
    output_format(out, "\"rows\": %" PRId64, report->rows);
    if (given->max_bad_rows)
        output_format(out, ", \"bad_rows\": %" PRId64, report->bad_rows);
    for (size_t i = 0; i < report->metric_count; i++) {
        write_metric_key(out, report->metric_names[i]);
        output_json_number(out, report->metric_values[i]);
    }
}

void metrics_json_evaluation(const options *given, output *out, const char *key,
                             const weft_report *report) {
    if (!report)
        return;
    output_json_key(out, false, key);
    output_text(out, "{");
    metrics_json_members(given, out, report);
    output_text(out, "}");
}
