// Deciding which values share storage.
//
// Nodes run in whatever order the threads reach them, so a node may reuse storage only if all that
// touched it before are its ancestors. Ancestry is tracked within windows of consecutive steps, and
// storage is shared only within one, which keeps planning linear in the size of the graph.
#include <stdint.h>

#include "runtime/plan/plan.h"

enum {
    WINDOW = 512,
    WORD_BITS = 64,
    MOST_CANDIDATES = 64,
    SCRATCH_CLASS = -1,
    TYPICAL_BATCH = 256
};

typedef struct {
    uint64_t words[WINDOW / WORD_BITS];
} step_set;

typedef struct {
    step_set users; // its producer, its readers and the readers of its views
    bool kept;      // it is needed beyond its window, or after the nodes have run
    bool fetched;   // it or a view of it is, so it shares with none: a caller may lend its storage
} lifetime;

typedef struct {
    size_t storage;
    int size_class, gpu;
    int home; // Pages stay where they were first written, so homes do not share.
    step_set users;
} candidate;

typedef struct {
    wf_plan *plan;
    lifetime *lifetimes; // for each value
    step_set ancestors[WINDOW];
    candidate candidates[MOST_CANDIDATES]; // the storage used last, which is likeliest to be cached
    size_t candidate_count;
    int home; // that of the step in hand
    int gpu;  // of the step being placed, which shares only with steps that work there
} planner;

static void set_add(step_set *set, size_t step) {
    set->words[step % WINDOW / WORD_BITS] |= UINT64_C(1) << (step % WORD_BITS);
}

static void set_merge(step_set *set, const step_set *other) {
    for (size_t i = 0; i < WF_COUNT(set->words); i++)
        set->words[i] |= other->words[i];
}

static bool set_covers(const step_set *set, const step_set *other) {
    for (size_t i = 0; i < WF_COUNT(set->words); i++)
        if (other->words[i] & ~set->words[i])
            return false;
    return true;
}

static bool same_window(size_t a, size_t b) {
    return a / WINDOW == b / WINDOW;
}

// Then the host may read its inputs after the run.
static bool may_fault(const wf_node *node) {
    return wf_node_gpu(node) != WF_HOST && node->op->gpu->may_fault;
}

// The host and a GPU use such memory at times that the dependencies do not order.
static bool has_pinned_memory(const wf_node *node) {
    return wf_node_gpu(node) != WF_HOST && (node->op->gpu->stages || node->op->gpu->host_outputs);
}

static void note_reads(const planner *p, size_t index) {
    const wf_step *step = &p->plan->steps[index];
    const wf_node *node = step->node;
    for (size_t i = 0; i < node->input_count; i++) {
        lifetime *input = &p->lifetimes[wf_plan_value(p->plan, node->inputs[i])];
        set_add(&input->users, index);
        input->kept |=
            node->op->commit || may_fault(node) || !same_window(index, node->inputs[i].node->index);
        if (i == 0 && (node->op->flags & WF_OP_MAY_VIEW)) {
            set_merge(&input->users, &p->lifetimes[step->first_value].users);
            input->kept |= p->lifetimes[step->first_value].kept;
            input->fetched |= p->lifetimes[step->first_value].fetched;
        }
    }
}

// Goes backwards, so that a view's lifetime is known before that of what it views.
static void find_lifetimes(const planner *p) {
    const wf_program *program = &p->plan->program;
    for (size_t i = 0; i < program->fetch_count; i++)
        p->lifetimes[wf_plan_value(p->plan, program->fetches[i])].fetched = true;
    for (size_t index = program->node_count; index-- > 0;) {
        const wf_step *step = &p->plan->steps[index];
        for (size_t i = 0; i < step->node->output_count; i++)
            set_add(&p->lifetimes[step->first_value + i].users, index);
        note_reads(p, index);
    }
}

static const step_set *find_ancestors(planner *p, size_t index) {
    step_set *ancestors = &p->ancestors[index % WINDOW];
    const wf_node *node = p->plan->steps[index].node;
    *ancestors = (step_set){0};
    for (size_t i = 0; i < node->input_count; i++) {
        size_t producer = node->inputs[i].node->index;
        if (same_window(index, producer)) {
            set_add(ancestors, producer);
            set_merge(ancestors, &p->ancestors[producer % WINDOW]);
        }
    }
    return ancestors;
}

// Values share only with others of about their size, so that small ones do not tie up large
// buffers.
static int size_class(const wf_type *type) {
    uint64_t bytes = wf_dtype_size(type->dtype);
    for (int axis = 0; axis < type->shape.rank; axis++)
        bytes *= type->shape.dims[axis] < 0 ? TYPICAL_BATCH : (uint64_t)type->shape.dims[axis];
    return WORD_BITS - __builtin_clzll(bytes | 1);
}

static void remove_candidate(planner *p, size_t index) {
    for (p->candidate_count--; index < p->candidate_count; index++)
        p->candidates[index] = p->candidates[index + 1];
}

static size_t take_storage(planner *p, const step_set *ancestors, int class) {
    for (size_t i = p->candidate_count; i-- > 0;) {
        candidate found = p->candidates[i];
        if (found.size_class == class && found.home == p->home && found.gpu == p->gpu &&
            set_covers(ancestors, &found.users)) {
            remove_candidate(p, i);
            return found.storage;
        }
    }
    return p->plan->storage_count++;
}

static size_t place(planner *p, const step_set *ancestors, int class, const lifetime *life) {
    size_t storage = take_storage(p, ancestors, class);
    if (life->kept)
        return storage;
    if (p->candidate_count == MOST_CANDIDATES)
        remove_candidate(p, 0);
    p->candidates[p->candidate_count++] = (candidate){storage, class, p->gpu, p->home, life->users};
    return storage;
}

static void place_step(planner *p, size_t index) {
    wf_plan *plan = p->plan;
    wf_step *step = &plan->steps[index];
    const wf_op *op = step->node->op;
    const step_set *ancestors = find_ancestors(p, index);
    p->home = step->home;
    p->gpu = wf_node_gpu(step->node);
    // Views, and nodes without inputs, seldom use their storage and would only keep it from others.
    // What may end the data cannot be run again, so its values are kept for runtime/not_finite.c.
    bool shares = step->stage == WF_STAGE_RUN && !op->commit && step->node->input_count &&
                  !has_pinned_memory(step->node) && !(op->flags & (WF_OP_MAY_VIEW | WF_OP_MAY_END));
    for (size_t i = 0; i < step->node->output_count; i++) {
        const wf_type *type = &step->node->outputs[i].type;
        size_t value = step->first_value + i;
        // Ops that rearrange strings go on pointing at their inputs' bytes.
        plan->storage_of[value] = shares && type->dtype != WF_STRING && !p->lifetimes[value].fetched
                                      ? place(p, ancestors, size_class(type), &p->lifetimes[value])
                                      : plan->storage_count++;
    }
    lifetime own = {0};
    set_add(&own.users, index);
    step->scratch = shares ? place(p, ancestors, SCRATCH_CLASS, &own) : plan->storage_count++;
}

static wf_error *place_all(planner *p) {
    wf_plan *plan = p->plan;
    WF_TRY(WF_ARENA_NEW(&plan->program.arena, &plan->storage_of, plan->value_count));
    WF_TRY(WF_NEW(&p->lifetimes, plan->value_count));
    find_lifetimes(p);
    for (size_t index = 0; index < plan->program.node_count; index++) {
        if (index % WINDOW == 0)
            p->candidate_count = 0;
        place_step(p, index);
    }
    return NULL;
}

wf_error *wf_plan_memory(wf_plan *plan) {
    planner *p = NULL;
    WF_TRY(WF_NEW(&p, 1));
    p->plan = plan;
    wf_error *error = place_all(p);
    wf_free(p->lifetimes);
    wf_free(p);
    return error;
}
