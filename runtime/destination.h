// Destinations: the caller's own buffers, in which a call's runs leave their dense results.
#ifndef WF_RUNTIME_DESTINATION_H
#define WF_RUNTIME_DESTINATION_H

#include "runtime/frame.h"

// A zeroed struct is none.
typedef struct {
    void *data;
    size_t bytes;
} wf_destination;

// Fails unless the `index`th of a request's `destinations` may become `wanted`.
wf_error *wf_destinations_check(const wf_destination *destinations, const wf_request *request,
                                size_t index, wf_destination wanted);

// Below, there is a destination for each of the fetches of the frame's plan.

// Whether a run would write over any of a value's elements.
bool wf_destinations_overlap(const wf_destination *destinations, const wf_frame *frame,
                             const wf_value *value);

// Before a run: offers each to the step that computes its result, in place of any earlier offer.
void wf_destinations_lend(const wf_destination *destinations, wf_frame *frame);

// After its steps: copies the results that are elsewhere. Fails if one does not fit.
wf_error *wf_destinations_fill(const wf_destination *destinations, const wf_frame *frame);

#endif
