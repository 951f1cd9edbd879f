#include "ops/optimizer_schedule.h"

#include <math.h>

static const char *const type_names[] = {"constant", "exponential",  "step", "cosine",
                                         "linear",   "inverse_sqrt", NULL};

static const wf_field fields[] = {
    WF_FIELD(wf_schedule, type, CHOICE, "The decay.", .choices = type_names),
    WF_FIELD(wf_schedule, warmup_steps, INT, "The steps over which the rate rises."),
    WF_FIELD(wf_schedule, decay_steps, COUNT, "The decay's unit of time."),
    WF_FIELD(wf_schedule, decay_rate, NON_NEGATIVE, "What each such unit multiplies the rate by."),
    WF_FIELD(wf_schedule, min_factor, NON_NEGATIVE, "Where the decay ends."),
    {0},
};

const wf_form wf_schedule_form = {.fields = fields};

static wf_error *check_key(const wf_json *json, wf_decay type, const char *key, bool applies,
                           bool required) {
    bool given = wf_json_get(json, key) != NULL;
    if (given && !applies)
        return wf_fail(WF_BAD_GRAPH, "\"%s\" has no effect when \"type\" is \"%s\"", key,
                       type_names[type]);
    if (!given && applies && required)
        return wf_fail(WF_BAD_GRAPH, "\"%s\" is required when \"type\" is \"%s\"", key,
                       type_names[type]);
    return NULL;
}

wf_error *wf_schedule_read(const wf_json *json, wf_arena *arena, wf_schedule *schedule) {
    WF_TRY(wf_fields_read(&(wf_field_reader){.arena = arena}, fields, json, schedule));
    if (schedule->warmup_steps < 0)
        return wf_fail(WF_BAD_GRAPH, "\"warmup_steps\" must be at least 0");
    if (schedule->decay_rate > 1 || schedule->min_factor > 1)
        return wf_fail(WF_BAD_GRAPH, "\"%s\" must be at most 1",
                       schedule->decay_rate > 1 ? "decay_rate" : "min_factor");
    wf_decay type = schedule->type;
    if (type == WF_DECAY_INVERSE_SQRT && schedule->decay_steps == 0)
        schedule->decay_steps = schedule->warmup_steps;
    bool decays = type != WF_DECAY_CONSTANT;
    bool geometric = type == WF_DECAY_EXPONENTIAL || type == WF_DECAY_STEP;
    WF_TRY(check_key(json, type, "decay_steps", decays, schedule->decay_steps == 0));
    WF_TRY(check_key(json, type, "decay_rate", geometric, true));
    return check_key(json, type, "min_factor", decays, false);
}

// `time` is in units of decay_steps.
static double decay(const wf_schedule *schedule, double time) {
    double least = schedule->min_factor;
    switch (schedule->type) {
    case WF_DECAY_EXPONENTIAL:
        return fmax(least, pow(schedule->decay_rate, time));
    case WF_DECAY_STEP:
        return fmax(least, pow(schedule->decay_rate, floor(time)));
    case WF_DECAY_COSINE:
        return least + (1 - least) * (1 + cos(M_PI * fmin(time, 1))) / 2;
    case WF_DECAY_LINEAR:
        return least + (1 - least) * (1 - fmin(time, 1));
    default:
        return fmax(least, 1 / sqrt(1 + time));
    }
}

double wf_schedule_factor(const wf_schedule *schedule, int64_t steps) {
    if (steps < schedule->warmup_steps)
        return (double)(steps + 1) / (double)schedule->warmup_steps;
    if (schedule->type == WF_DECAY_CONSTANT)
        return 1;
    return decay(schedule,
                 (double)(steps - schedule->warmup_steps) / (double)schedule->decay_steps);
}
