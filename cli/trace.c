#include "cli/trace.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

static status check_outside_models(const char *path) {
    char *copy = strdup(path);
    if (!copy)
        return OUT_OF_MEMORY();
    bool is_inside = weft_model_exists(dirname(copy));
    free(copy);
    return is_inside
               ? MISUSE("--trace cannot write %s, since a model's folder holds nothing else", path)
               : STATUS_DONE;
}

status trace_check_flags(const options *given) {
    if (!given->trace)
        return given->trace_skip || given->trace_steps
                   ? MISUSE("%s needs --trace FILE",
                            given->trace_skip ? "--trace-skip" : "--trace-steps")
                   : STATUS_DONE;
    if (job_is_input(given, given->trace))
        return MISUSE("--trace would overwrite %s, which is an input", given->trace);
    const char *outputs[] = {given->out, given->html, given->metrics, given->export_path};
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++)
        if (outputs[i] && strcmp(outputs[i], given->trace) == 0)
            return MISUSE("--trace and another flag would both write %s", given->trace);
    return check_outside_models(given->trace);
}

status trace_work(job *self, status (*work)(job *self)) {
    const options *given = self->given;
    weft_trace_options setup = {
        .size = sizeof setup,
        .skip_steps = (int64_t)(given->trace_skip ? given->trace_skip : given->warm_up),
        .steps = (int64_t)given->trace_steps};
    weft_trace *trace = NULL;
    TRY(checked(weft_trace_start(self->session, given->trace, &setup, &trace)));
    // The file may have been put in the empty folder where the model is to go.
    status outcome = given->out ? checked(weft_model_check_destination(given->out)) : STATUS_DONE;
    if (outcome == STATUS_DONE)
        outcome = work(self);
    status written = checked(weft_trace_stop(trace));
    weft_trace_free(trace);
    return outcome == STATUS_DONE ? written : outcome;
}
