#include "cli/metrics_json.h"

#include <inttypes.h>

void metrics_json_members(const options *given, output *out, const weft_report *report) {
    output_format(out, "\"rows\": %" PRId64, report->rows);
    if (given->max_bad_rows)
        output_format(out, ", \"bad_rows\": %" PRId64, report->bad_rows);
    for (size_t i = 0; i < report->metric_count; i++) {
        output_json_key(out, false, report->metric_names[i]);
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
