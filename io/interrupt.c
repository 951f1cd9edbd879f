#include "io/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/memory.h"

wf_error *wf_interrupt_create(wf_interrupt *interrupt) {
    atomic_init(&interrupt->raised, false);
    return pipe2(interrupt->pipe, O_CLOEXEC) ? wf_fail_errno(errno, "cannot make a pipe") : NULL;
}

void wf_interrupt_raise(wf_interrupt *interrupt) {
    // With its writing end closed, the pipe wakes every poll from now on.
    if (!atomic_exchange(&interrupt->raised, true))
        close(interrupt->pipe[1]);
}

void wf_interrupt_destroy(wf_interrupt *interrupt) {
    wf_interrupt_raise(interrupt);
    close(interrupt->pipe[0]);
}

bool wf_interrupt_is_raised(const wf_interrupt *interrupt) {
    return interrupt && atomic_load(&interrupt->raised);
}

bool wf_interrupt_wait(const wf_interrupt *interrupt, int descriptor, int milliseconds) {
    struct pollfd watched[] = {{.fd = descriptor, .events = POLLIN},
                               {.fd = interrupt ? interrupt->pipe[0] : -1, .events = POLLIN}};
    if (poll(watched, WF_COUNT(watched), milliseconds) < 0)
        return false;
    errno = EINTR;
    return watched[0].revents != 0;
}
