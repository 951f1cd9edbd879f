#include "cli/trace.h"

#include <string.h>

status trace_check_flags(const options *given) {
    if (!given->trace)
        return given->trace_skip || given->trace_steps
                   ? MISUSE("%s needs --trace FILE",
                            given->trace_skip ? "--trace-skip" : "--trace-steps")
                   : STATUS_DONE;
    const char *outputs[] = {given->out, given->html, given->metrics, given->export_path};
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++)
        if (outputs[i] && strcmp(outputs[i], given->trace) == 0)
            return MISUSE("--trace and another flag would both write %s", given->trace);
    return job_check_output(given, "--trace", given->trace);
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
