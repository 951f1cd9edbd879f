#include "runtime/gpus.h"

#include "runtime/module.h"

static wf_error *describe(wf_gpus *gpus, int gpu) {
    if (gpu >= WF_MOST_GPUS)
        return wf_fail(WF_UNAVAILABLE, "a session can use only the first %d", WF_MOST_GPUS);
    const void *table = gpus->accelerator;
    if (!table)
        WF_TRY(wf_module_load("cuda", &table));
    gpus->accelerator = table;
    return gpus->accelerator->describe(gpu, &gpus->facts[gpu]);
}

wf_error *wf_gpus_require(wf_gpus *gpus, int gpu) {
    if (gpu < WF_MOST_GPUS && (gpus->present >> gpu & 1))
        return NULL;
    WF_TRY(wf_error_wrap(describe(gpus, gpu), "there is no device cuda:%d", gpu));
    gpus->present |= 1U << gpu;
    return NULL;
}
