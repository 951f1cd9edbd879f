// A report's metrics, as they stand in the JSON of train, eval and --metrics.
#ifndef CLI_METRICS_JSON_H
#define CLI_METRICS_JSON_H

#include "cli/options.h"

// Writes `"rows": n, "loss": ...`, the members of a JSON object.
void metrics_json_members(const options *given, output *out, const weft_report *report);
// Writes `, "key": {"rows": n, "loss": ...}`, unless `report` is NULL.
void metrics_json_evaluation(const options *given, output *out, const char *key,
                             const weft_report *report);

#endif
