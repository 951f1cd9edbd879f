#include "runtime/compute.h"

const wf_gpu_def wf_gpu_plain = {0};
const wf_gpu_def wf_gpu_may_fault = {.may_fault = true};
