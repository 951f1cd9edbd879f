// Choosing which of a program's nodes run on a GPU.
#ifndef WF_RUNTIME_GPU_CHOICE_H
#define WF_RUNTIME_GPU_CHOICE_H

#include "runtime/plan.h"

// Sets each node's `placed`. State is placed together with all that reads or writes it where it
// lies, and rows with all that reads them through pointers.
wf_error *wf_choose_gpus(wf_program *program, const wf_request *request);

#endif
