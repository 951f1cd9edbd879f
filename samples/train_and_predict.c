// Trains a click model on a log, then scores two rows that are held in memory:
//
//   train_and_predict samples/deepfm.json clicks.csv
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "weft.h"

static void check(weft_error *error) {
    if (error) {
        (void)fprintf(stderr, "train_and_predict: %s\n", weft_error_message(error));
        weft_error_free(error);
        exit(EXIT_FAILURE);
    }
}

static void train(weft_session *session, const char *path) {
    weft_context_options data = {.size = sizeof data, .files = &path, .file_count = 1, .epochs = 2};
    weft_context *context = NULL;
    check(weft_context_create(session, &data, &context));

    const weft_report *report = NULL;
    check(weft_train(context, NULL, &report));
    for (size_t i = 0; i < report->metric_count; i++)
        printf("%s %.4f\n", report->metric_names[i], report->metric_values[i]);
    weft_context_free(context);
}

// The graph's own `read` node parses the rows, so they are treated just as in training.
static void predict(weft_session *session) {
    const char *feed = "log:$records", *fetch = "click";
    weft_context *context = NULL;
    weft_call *call = NULL;
    check(weft_context_create(session, NULL, &context));
    check(weft_call_prepare(context, &feed, 1, &fetch, 1, &call));

    // slot, price, user, ad, site, device: a row to be scored needs no label.
    const char *top = "1,5,u0,ad0,site0,phone", *bottom = "8,400,u0,ad0,site0,phone";
    weft_string rows[] = {{top, strlen(top)}, {bottom, strlen(bottom)}};
    weft_value records = {.type = {.dtype = WEFT_STRING, .rank = 1, .shape = {2}}, .data = rows};
    check(weft_call_run(call, &records, NULL));

    const float *clicks = weft_call_result(call, 0)->data;
    printf("%s -> %.4f\n%s -> %.4f\n", top, clicks[0], bottom, clicks[1]);
    weft_context_free(context);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fputs("usage: train_and_predict GRAPH CLICKS\n", stderr);
        return 2;
    }
    weft_session *session = NULL;
    check(weft_session_open(argv[1], NULL, &session));
    train(session, argv[2]);
    predict(session);
    weft_session_free(session);
    return EXIT_SUCCESS;
}
