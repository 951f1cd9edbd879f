// Reads, parses and hashes a file on one thread, and prints its rows and the seconds they took:
//   read_rows GRAPH FILE OUTPUT...
#include <inttypes.h>
#include <stdio.h>

#include "api/weft.h"
#include "base/clock.h"

static weft_error *time_reading(weft_context *context, const char *const *outputs, size_t count) {
    weft_call *call = NULL;
    weft_error *error = weft_call_prepare(context, NULL, 0, outputs, count, &call);
    int64_t rows = 0;
    double start = wf_clock_seconds();
    for (bool ended = false; !error && !ended; rows += weft_call_rows(call))
        error = weft_call_run(call, NULL, &ended);
    if (!error)
        printf("%" PRId64 " %.6f\n", rows, wf_clock_seconds() - start);
    return error;
}

int main(int argc, char **argv) {
    if (argc < 4) {
        (void)fputs("usage: read_rows GRAPH FILE OUTPUT...\n", stderr);
        return 2;
    }
    const char *const *arguments = (const char *const *)argv;
    weft_session_options one_thread = {.size = sizeof one_thread, .threads = 1};
    weft_context_options data = {.size = sizeof data, .files = arguments + 2, .file_count = 1};
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_error *error = weft_session_open(arguments[1], &one_thread, &session);
    if (!error)
        error = weft_context_create(session, &data, &context);
    if (!error)
        error = time_reading(context, arguments + 3, (size_t)argc - 3);
    int status = error != NULL;
    if (error)
        (void)fprintf(stderr, "read_rows: %s\n", weft_error_message(error));
    weft_error_free(error);
    weft_context_free(context);
    weft_session_free(session);
    return status;
}
