#include "backends/mpi/ranks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "base/memory.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // guards the next two
static size_t users;
static bool must_end_mpi;

wf_error *wf_mpi_check(int code, const char *action) {
    if (code == MPI_SUCCESS)
        return NULL;
    char cause[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    (void)MPI_Error_string(code, cause, &length);
    return wf_fail(WF_UNAVAILABLE, "cannot %s: %s", action, cause);
}

// Open MPI's plugins may not be linked to its library, which came in hidden behind this module.
static void expose_library(void) {
    Dl_info symbol;
    if (dladdr((const void *)PMPI_Init_thread, &symbol))
        (void)dlopen(symbol.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

// Open MPI and its network plugins install handlers, which are undone here, and start threads,
// which inherit a mask that leaves signals to the program's own.
static wf_error *start_mpi(void) {
    static const int kept[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGPIPE, SIGSEGV, SIGTERM};
    struct sigaction actions[WF_COUNT(kept)];
    sigset_t blocked, before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    for (size_t i = 0; i < WF_COUNT(kept); i++)
        sigaction(kept[i], NULL, &actions[i]);
    expose_library();
    int level = 0;
    int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    for (size_t i = 0; i < WF_COUNT(kept); i++)
        sigaction(kept[i], &actions[i], NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    must_end_mpi = code == MPI_SUCCESS;
    return must_end_mpi ? NULL : wf_fail(WF_UNAVAILABLE, "cannot start MPI: error %d", code);
}

static wf_error *make_ready(bool may_start) {
    int has_started = 0, has_ended = 0, level = 0;
    (void)MPI_Initialized(&has_started);
    (void)MPI_Finalized(&has_ended);
    if (has_ended)
        return wf_fail(WF_UNAVAILABLE, "MPI has been ended, and a process can start it only once");
    if (!has_started && !may_start)
        return wf_fail(WF_INVALID_ARGUMENT, "a communicator was given, but the Open MPI that Weft "
                                            "was built with has not been started");
    if (!has_started)
        WF_TRY(start_mpi());
    WF_TRY(wf_mpi_check(MPI_Query_thread(&level), "ask MPI about threads"));
    if (level < MPI_THREAD_SERIALIZED)
        return wf_fail(WF_INVALID_ARGUMENT, "Weft calls MPI from its own threads: start MPI with "
                                            "MPI_Init_thread and MPI_THREAD_SERIALIZED or more");
    return NULL;
}

static wf_error *use_mpi(bool may_start) {
    pthread_mutex_lock(&mutex);
    wf_error *error = make_ready(may_start);
    users += !error;
    pthread_mutex_unlock(&mutex);
    return error;
}

// MPI_Finalize would wait for ranks that are out of reach. Exiting without it ends the whole job.
static void stop_using_mpi(bool is_sound) {
    pthread_mutex_lock(&mutex);
    must_end_mpi &= is_sound;
    if (--users == 0 && must_end_mpi)
        (void)MPI_Finalize();
    pthread_mutex_unlock(&mutex);
}

static wf_error *copy_communicator(MPI_Comm given, wf_ranks *ranks) {
    static const char action[] = "copy the communicator";
    int joins_two_groups = 0;
    if (!given || given == MPI_COMM_NULL)
        return wf_fail(WF_INVALID_ARGUMENT, "the communicator is MPI_COMM_NULL");
    WF_TRY(wf_mpi_check(MPI_Comm_test_inter(given, &joins_two_groups), action));
    if (joins_two_groups)
        return wf_fail(WF_INVALID_ARGUMENT, "an intercommunicator cannot be a group");
    WF_TRY(wf_mpi_check(MPI_Comm_dup(given, &ranks->communicator), action));
    WF_TRY(wf_mpi_check(MPI_Comm_set_errhandler(ranks->communicator, MPI_ERRORS_RETURN), action));
    WF_TRY(wf_mpi_check(MPI_Comm_rank(ranks->communicator, &ranks->rank), action));
    WF_TRY(wf_mpi_check(MPI_Comm_size(ranks->communicator, &ranks->size), action));
    return wf_alloc(&ranks->requests, 2 * (size_t)ranks->size, sizeof(MPI_Request));
}

wf_error *wf_mpi_open(const void *communicator, wf_ranks **ranks, int *rank, int *size) {
    WF_TRY(use_mpi(!communicator));
    MPI_Comm given = communicator ? *(const MPI_Comm *)communicator : MPI_COMM_WORLD;
    wf_ranks made = {0};
    wf_error *error = copy_communicator(given, &made);
    error = error ? error : WF_NEW(ranks, 1);
    if (error) {
        wf_free(made.requests);
        stop_using_mpi(wf_error_code(error) == WF_INVALID_ARGUMENT);
        return error;
    }
    **ranks = made;
    *rank = made.rank;
    *size = made.size;
    return NULL;
}

void wf_mpi_close(wf_ranks *ranks, bool is_sound) {
    int has_ended = 0;
    (void)MPI_Finalized(&has_ended);
    if (is_sound && !has_ended)
        (void)MPI_Comm_free(&ranks->communicator);
    wf_free(ranks->requests);
    wf_free(ranks);
    stop_using_mpi(is_sound && !has_ended);
}
