// Lets one thread end another's reads, even one that is blocked.
#ifndef WF_IO_INTERRUPT_H
#define WF_IO_INTERRUPT_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

typedef struct {
    atomic_bool raised;
    int pipe[2];
} wf_interrupt;

wf_error *wf_interrupt_create(wf_interrupt *interrupt);
void wf_interrupt_raise(wf_interrupt *interrupt);
// Only after wf_interrupt_create succeeded.
void wf_interrupt_destroy(wf_interrupt *interrupt);

// In these two, a NULL interrupt is one that is never raised.
bool wf_interrupt_is_raised(const wf_interrupt *interrupt);
// Waits for the interrupt, for `descriptor` to be readable, or for the time to pass; -1 leaves out
// either of the last two. Returns whether a read would now return at once. If not, errno says why.
bool wf_interrupt_wait(const wf_interrupt *interrupt, int descriptor, int milliseconds);

#endif
