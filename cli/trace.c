#include "cli/trace.h"

status trace_check_flags(const options *given) {
    if (!given->trace && (given->trace_skip || given->trace_steps))
        return MISUSE("%s needs --trace FILE",
                      given->trace_skip ? "--trace-skip" : "--trace-steps");
    return STATUS_DONE;
}

status trace_work(job *self, status (*work)(job *self)) {
    const options *given = self->given;
    weft_trace_options setup = {
        .size = sizeof setup,
        .skip_steps = (int64_t)(given->trace_skip ? given->trace_skip : given->warm_up),
        .steps = (int64_t)given->trace_steps};
    weft_trace *trace = NULL;
    TRY(checked(weft_trace_start(self->session, given->trace, &setup, &trace)));
    status outcome = work(self);
    status written = checked(weft_trace_stop(trace));
    weft_trace_free(trace);
    return outcome == STATUS_DONE ? written : outcome;
}
