#include "cli/stop.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

// timeout(1) and its like signal both a process and its group, which is one request and not two.
enum { ECHO_MILLISECONDS = 100 };

static _Atomic(weft_context *) watched;
static atomic_int received;
static _Atomic int64_t received_at;
static int adopted;
static bool has_adopted;

static int64_t milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

_Noreturn static void end_by(int number) {
    enum { SIGNAL_STATUS = 128 };
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    (void)signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    _exit(SIGNAL_STATUS + number); // A container's first process outlives its own signals.
}

static void on_signal(int number) {
    int interrupted_errno = errno;
    if (!received) {
        received_at = milliseconds();
        received = number;
        weft_context_cancel(watched);
    } else if (milliseconds() - received_at > ECHO_MILLISECONDS) {
        end_by(number);
    }
    errno = interrupted_errno;
}

// A signal that the parent has us ignore, as a shell does for a background job, stays ignored.
static void handle(int number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

void stop_watch(weft_context *context) {
    watched = context;
    handle(SIGINT);
    handle(SIGTERM);
}

int stop_signal(void) {
    return has_adopted ? adopted : received;
}

void stop_adopt(int number) {
    adopted = number;
    has_adopted = true;
}

const char *stop_signal_name(void) {
    return !stop_signal() ? NULL : stop_signal() == SIGINT ? "SIGINT" : "SIGTERM";
}

void stop_pass_on(void) {
    if (stop_signal())
        end_by(stop_signal());
}
