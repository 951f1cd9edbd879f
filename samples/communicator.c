// Splits an MPI job in two, and trains a model on each half with a learning rate of its own:
//
//   mpirun -np 4 communicator samples/deepfm.json clicks.csv
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "weft.h"

static const char *const rates[] = {"step.learning_rate=0.02", "step.learning_rate=0.1"};

// Every rank of the group has the same report, or the same error.
static weft_error *train(weft_group *group, const char *graph, const char *clicks,
                         const char *rate) {
    weft_session_options setup = {
        .size = sizeof setup, .group = group, .settings = &rate, .setting_count = 1};
    weft_context_options data = {.size = sizeof data, .files = &clicks, .file_count = 1};
    weft_session *session = NULL;
    weft_context *context = NULL;
    const weft_report *report = NULL;

    weft_group_begin(group); // so that none is left waiting if another cannot make its context
    weft_error *error = weft_session_open(graph, &setup, &session);
    error = error ? error : weft_context_create(session, &data, &context);
    error = error ? error : weft_train(context, NULL, &report);
    error = weft_group_end(group, error);

    if (!error && report && weft_group_rank(group) == 0)
        printf("%s on %zu ranks: %s %.6f\n", rate, weft_group_size(group), report->metric_names[0],
               report->metric_values[0]);
    weft_context_free(context);
    weft_session_free(session);
    return error;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fputs("usage: communicator GRAPH CLICKS\n", stderr);
        return 2;
    }
    int level = 0, rank = 0;
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);

    weft_group *group = NULL;
    weft_error *error = weft_group_join((const void *)&half, &group);
    error = error ? error : train(group, argv[1], argv[2], rates[rank % 2]);
    if (error && weft_group_rank(group) == 0)
        (void)fprintf(stderr, "communicator: %s\n", weft_error_message(error));
    int status = error ? EXIT_FAILURE : EXIT_SUCCESS;
    weft_error_free(error);
    weft_group_free(group);

    MPI_Comm_free(&half);
    MPI_Finalize();
    return status;
}
