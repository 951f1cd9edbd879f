// Scores the records on standard input from several threads, and takes up each new model or delta
// that is saved to the folder meanwhile:
//
//   scorer model 'log:$records' click
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "weft.h"

enum { THREADS = 4 };

static atomic_int scoring = THREADS;

// Returns whether all went well.
static bool report(weft_error *error) {
    if (error)
        (void)fprintf(stderr, "scorer: %s\n", weft_error_message(error));
    bool ok = !error;
    weft_error_free(error);
    return ok;
}

// A bad record fails its own request, and no other.
static void score(weft_call *call, weft_string record) {
    weft_value feed = {.type = {.dtype = WEFT_STRING, .rank = 1, .shape = {1}}, .data = &record};
    if (!report(weft_call_run(call, &feed, NULL)))
        return;
    char text[WEFT_FLOAT_TEXT_SIZE];
    weft_format_float(*(const float *)weft_call_result(call, 0)->data, text);
    printf("%.*s -> %s\n", (int)record.size, record.bytes, text);
    (void)fflush(stdout);
}

static void *score_lines(void *call) {
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size = 0; (size = getline(&line, &capacity, stdin)) > 0;)
        if (line[0] != '\n')
            score(call, (weft_string){line, (size_t)size - (line[size - 1] == '\n')});
    free(line);
    scoring--;
    return NULL;
}

// If a reload fails, the old model goes on serving.
static void watch(weft_server *server, const char *path) {
    while (scoring > 0) {
        bool changed = false;
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        if (!report(weft_server_reload(server, path, &changed)) || !changed)
            continue;
        weft_session *model = weft_server_session(server);
        (void)fprintf(stderr, "now serving step %lld\n", (long long)weft_session_step(model));
        weft_session_free(model);
    }
}

int main(int argc, char **argv) {
    if (argc != 4) {
        (void)fputs("usage: scorer MODEL FEED FETCH\n", stderr);
        return 2;
    }
    const char *path = argv[1], *feed = argv[2], *fetch = argv[3];
    weft_server *server = NULL;
    if (!report(weft_server_open(path, NULL, &server)))
        return EXIT_FAILURE;

    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        weft_call *call = NULL;
        if (!report(weft_server_prepare(server, &feed, 1, &fetch, 1, &call)) ||
            pthread_create(&threads[i], NULL, score_lines, call) != 0)
            return EXIT_FAILURE;
    }
    watch(server, path);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    weft_server_free(server);
    return EXIT_SUCCESS;
}
