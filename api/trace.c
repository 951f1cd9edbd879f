#include "runtime/profile/trace.h"

#include "api/internal.h"

weft_error *weft_trace_start(weft_session *session, const char *path,
                             const weft_trace_options *options, weft_trace **trace) {
    WF_REQUIRE(session);
    WF_REQUIRE(path);
    WF_REQUIRE(trace);
    *trace = NULL;
    weft_trace_options given;
    WF_TRY(wf_read_options(options, &given, sizeof given));
    if (given.skip_steps < 0 || given.steps < 0)
        return wf_fail(WF_INVALID_ARGUMENT, "`%s` cannot be negative",
                       given.steps < 0 ? "steps" : "skip_steps");
    wf_trace_options own = {.skip_steps = (uint64_t)given.skip_steps,
                            .steps = (uint64_t)given.steps};
    return wf_trace_start(session, path, &own, trace);
}

weft_error *weft_trace_stop(weft_trace *trace) {
    WF_REQUIRE(trace);
    return wf_trace_stop(trace);
}

void weft_trace_free(weft_trace *trace) {
    wf_trace_free(trace);
}
