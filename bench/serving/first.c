// Opens a model, scores one record, and prints the score and the monotonic clock in seconds:
//   first_score MODEL RECORD
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "bench/serving/measure.h"

int main(int argc, char **argv) {
    if (argc != 3)
        fail("usage: first_score MODEL RECORD");
    const char *feed = "batch:$records", *fetch = "click";
    const weft_string record = {argv[2], strlen(argv[2])};
    const weft_value records = {.type = {WEFT_DENSE, WEFT_STRING, 1, {1}}, .data = &record};
    weft_server *server = NULL;
    weft_call *call = NULL;
    or_exit(weft_server_open(argv[1], NULL, &server));
    or_exit(weft_server_prepare(server, &feed, 1, &fetch, 1, &call));
    or_exit(weft_call_run(call, &records, NULL));
    printf("%.9g %.6f\n", *(const float *)weft_call_result(call, 0)->data, wf_clock_seconds());
    weft_call_free(call);
    weft_server_free(server);
    return 0;
}
