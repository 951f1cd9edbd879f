// Values share buffers, so by the time of a failure most are gone, and checking each in every run
// would be slow. Instead the failed run is repeated, and each value is checked as it is made.
#include "runtime/not_finite.h"

#include "runtime/gpu/frame_gpus.h"

static bool is_finite(const wf_cpu_kernels *cpu, const wf_value *value) {
    if (value->type.kind != WF_DENSE && value->type.kind != WF_SPARSE)
        return true;
    if (value->type.dtype == WF_FLOAT32 &&
        !wf_all_finite(cpu, value->data, wf_value_entries(value)))
        return false;
    return value->type.kind == WF_DENSE || !value->weights ||
           wf_all_finite(cpu, value->weights, wf_value_entries(value));
}

// One that cannot be read is not blamed.
static bool is_port_finite(wf_frame *frame, wf_port port) {
    wf_storage storage = {0};
    wf_value value;
    wf_error *error = wf_frame_read_value(frame, port, &storage, &value);
    bool finite = error || is_finite(frame->runs[port.node->index].env->cpu, &value);
    wf_error_free(error);
    wf_storage_free(&storage);
    return finite;
}

// `causes` has, for each value that is not finite, the earliest node that is to blame for it.
static const wf_node *cause_of_inputs(const wf_plan *plan, const wf_node *const *causes,
                                      const wf_node *node) {
    const wf_node *earliest = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        const wf_node *cause = causes[wf_plan_value(plan, node->inputs[i])];
        if (cause && (!earliest || cause->index < earliest->index))
            earliest = cause;
    }
    return earliest;
}

// Only what reaches the failure is blamed: an infinity that masks a softmax, say, is not.
static const wf_node *find_cause(wf_frame *frame, const wf_node **causes) {
    const wf_plan *plan = frame->plan;
    for (size_t index = 0; index < plan->program.node_count; index++) {
        const wf_step *step = &plan->steps[index];
        const wf_run *run = &frame->runs[index];
        const wf_node *inherited = cause_of_inputs(plan, causes, step->node);
        // Other steps' values have buffers of their own.
        bool repeats = step->stage == WF_STAGE_RUN && !(step->node->op->flags & WF_OP_MAY_END);
        wf_error *error =
            repeats ? wf_frame_gpus_settle(frame, wf_frame_run_step(frame, index)) : NULL;
        if (error) {
            wf_error_free(error);
            return inherited;
        }
        for (size_t i = 0; i < step->node->output_count; i++)
            if (run->wanted[i] && !is_port_finite(frame, wf_node_port(step->node, i)))
                causes[step->first_value + i] = inherited ? inherited : step->node;
    }
    return NULL;
}

static const char *describe_role(const wf_node *cause) {
    if (cause->op == &wf_feed_op)
        return "the value fed to";
    return cause->is_backward ? "the backward pass of" : "the output of";
}

wf_error *wf_not_finite_explain(wf_frame *frame, wf_error *error) {
    if (!error || wf_error_code(error) != WF_NOT_FINITE)
        return error;
    const wf_node **causes = NULL;
    wf_error_free(WF_NEW(&causes, frame->plan->value_count)); // The error can stand without this.
    const wf_node *cause = causes ? find_cause(frame, causes) : NULL;
    wf_free(causes);
    if (!cause)
        return error;
    const wf_node *origin = cause->origin;
    wf_error *explained = wf_fail(WF_NOT_FINITE, "%s; it began in %s node \"%s\" (%s) at %s:%d",
                                  wf_error_message(error), describe_role(cause), origin->name,
                                  origin->op->name, origin->file, origin->line);
    explained = wf_error_set_row(explained, wf_error_row(error));
    wf_error_free(error);
    return explained;
}
