// Faults: a kernel's way to say that its step was given something that it cannot take.
//
// A kernel only raises a flag. The host then runs the same step on copies of its inputs, so that
// an error is worded in one place and is the same on every device.
#ifndef WF_RUNTIME_GPU_FAULT_H
#define WF_RUNTIME_GPU_FAULT_H

#include "runtime/frame.h"

// Once the frame's GPUs are done: lowers all flags, and gives the error for the first that was up.
wf_error *wf_fault_take(wf_frame *frame);

#endif
