// Schedules: how a learning rate changes as its optimizer takes steps.
#ifndef WF_OPS_OPTIMIZER_SCHEDULE_H
#define WF_OPS_OPTIMIZER_SCHEDULE_H

#include <stdint.h>

#include "base/fields.h"

typedef enum {
    WF_DECAY_CONSTANT,
    WF_DECAY_EXPONENTIAL,
    WF_DECAY_STEP,
    WF_DECAY_COSINE,
    WF_DECAY_LINEAR,
    WF_DECAY_INVERSE_SQRT,
} wf_decay;

// A zeroed struct is a constant rate.
typedef struct {
    wf_decay type;
    int64_t warmup_steps, decay_steps;
    float decay_rate, min_factor;
} wf_schedule;

#define WF_SCHEDULE_DOC                                                                            \
    "An object that scales η by the node's own count of steps: a linear rise over "               \
    "`warmup_steps`, then a decay whose `type` is `constant`, `exponential` or `step` "            \
    "(`decay_steps`, `decay_rate`), or `cosine`, `linear` or `inverse_sqrt` (`decay_steps`), to "  \
    "no less than `min_factor`."

extern const wf_form wf_schedule_form;

wf_error *wf_schedule_read(const wf_json *json, wf_arena *arena, wf_schedule *schedule);

// What the rate is multiplied by in the step that follows `steps` others.
double wf_schedule_factor(const wf_schedule *schedule, int64_t steps);

#endif
