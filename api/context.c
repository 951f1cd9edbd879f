#include "api/internal.h"

static wf_error *init_context(weft_context *context, weft_session *session,
                              const weft_context_options *given) {
    weft_context_options options;
    WF_TRY(wf_read_options(given, &options, sizeof options));
    if (options.epochs < 0 || options.max_bad_rows < 0)
        return wf_fail(WF_INVALID_ARGUMENT, "`epochs` and `max_bad_rows` cannot be negative");
    wf_context_options own = {.sources = {.epochs = options.epochs,
                                          .in_order = options.in_order,
                                          .pipe_command = options.pipe_command},
                              .max_bad_rows = options.max_bad_rows,
                              .resume = options.resume,
                              .gathers = options.gather_results,
                              .on_notice = options.on_notice,
                              .user = options.user};
    WF_TRY(wf_read_strings(options.files, options.file_count, "files", &own.sources.files));
    return wf_context_init(&context->context, session, &own);
}

weft_error *weft_context_create(weft_session *session, const weft_context_options *options,
                                weft_context **context) {
    WF_REQUIRE(session);
    WF_REQUIRE(context);
    WF_TRY(WF_NEW(context, 1));
    (*context)->session = wf_session_retain(session);
    wf_error *error = init_context(*context, session, options);
    if (error) {
        weft_context_free(*context);
        *context = NULL;
    }
    return error;
}

void weft_context_free(weft_context *context) {
    if (!context)
        return;
    while (context->calls)
        weft_call_free(context->calls);
    wf_context_free(&context->context);
    wf_session_release(context->session);
    wf_arena_free(&context->report_memory);
    wf_free(context);
}

void weft_context_cancel(weft_context *context) {
    if (context)
        wf_cancel_request(context->context.cancel);
}

int64_t weft_context_bad_rows(const weft_context *context) {
    return context ? context->context.bad_rows : 0;
}
