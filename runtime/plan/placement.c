// Three passes: give homes to what devices pin; draw other steps to those homes where the cost
// model says so, forwards and then backwards; and find the longest paths.
#include "runtime/plan/placement.h"

#include "runtime/gpu/choice.h"
#include "runtime/gpu/transfer.h"
#include "runtime/plan/cost.h"
#include "runtime/plan/sizes.h"

// What a step exchanges with its neighbours at one home.
typedef struct {
    double bytes;
    const wf_node *first; // the first of them
} traffic;

// What says which device a user's node has in one plan.
typedef struct {
    wf_device override;
    bool updates;
} naming;

typedef struct {
    wf_plan *plan;
    const wf_seating *seating;
    const wf_gpus *gpus;
    naming names;
    traffic *traffic; // for each step, an item for each home
} placer;

static bool names_numa_node(const wf_node *node, naming names) {
    wf_device device = wf_node_device(node, names.override, names.updates);
    return device.kind == WF_DEVICE_CPU && device.unit != WF_ANY_UNIT;
}

// The caller is never bound, so a home whose only seat is the caller's can be given nothing.
static int pinned_home(const wf_node *node, naming names, const wf_seating *seating) {
    int home =
        wf_home_on_node(&seating->homes, wf_node_device(node, names.override, names.updates).unit);
    return home == 0 && wf_seating_threads_at(seating, 0) == 1 ? WF_NO_HOME : home;
}

static wf_resources resources_at(const wf_seating *seating, int home) {
    if (home == WF_NO_HOME)
        return (wf_resources){wf_seating_threads(seating), seating->homes.count};
    return (wf_resources){wf_seating_threads_at(seating, (size_t)home), 1};
}

static double bytes_of(const wf_plan *plan, wf_port port) {
    return (double)plan->estimate.sizes[wf_plan_value(plan, port)].bytes;
}

static void decide(const placer *p, size_t index, int home, wf_reason reason,
                   const wf_node *because) {
    p->plan->steps[index].home = home;
    p->plan->estimate.steps[index].reason = reason;
    p->plan->estimate.steps[index].because = because;
}

// ---- What devices decide

// The user's table that a node works on, or the variable that it updates; NULL if there is none.
static const wf_node *state_worked_on(const wf_node *node) {
    bool has_one = node->input_count > 0 &&
                   (wf_input_type(node, 0)->kind == WF_TABLE || (node->op->flags & WF_OP_UPDATES));
    return has_one ? node->inputs[0].node->origin : NULL;
}

// A fused node does the work of several, and goes where the first of them that is pinned says.
static const wf_node *find_pinned(const wf_node *node, naming names) {
    if (names_numa_node(node->origin, names))
        return node->origin;
    for (size_t i = 0; i < node->fused_count; i++)
        if (names_numa_node(node->fused[i], names))
            return node->fused[i];
    return NULL;
}

bool wf_pin_forbids_ahead(const wf_plan *plan, const wf_request *request, const wf_node *node) {
    const wf_seating *seating = request->seating;
    const naming names = {request->device, plan->updates};
    // Bad rows are skipped only ahead, so a source's own parsing has to stay there.
    bool is_sources_own = node->origin->op->flags & (WF_OP_BATCHES | WF_OP_MAY_END);
    const wf_node *pinned = find_pinned(node, names);
    return pinned && wf_node_gpu(node) == WF_HOST && !is_sources_own && seating &&
           seating->homes.count > 1 && pinned_home(pinned, names, seating) != WF_NO_HOME;
}

static bool is_spread_table(const wf_node *node, const wf_node *state) {
    return state && state->outputs[0].type.kind == WF_TABLE && !node->inputs[0].node->is_frozen;
}

static void pin(const placer *p, size_t index) {
    const wf_step *step = &p->plan->steps[index];
    const wf_homes *homes = &p->seating->homes;
    const wf_node *pinned = find_pinned(step->node, p->names);
    const wf_node *state = state_worked_on(step->node);
    bool follows_state = !pinned && state && names_numa_node(state, p->names);
    const wf_node *cause = follows_state ? state : pinned;
    int home = cause ? pinned_home(cause, p->names, p->seating) : WF_NO_HOME;
    if (wf_node_gpu(step->node) != WF_HOST) // Any thread may queue its work.
        decide(p, index, WF_NO_HOME, WF_COPY, NULL);
    else if (step->stage != WF_STAGE_RUN)
        decide(p, index, WF_NO_HOME, WF_NOT_IN_RUN, NULL);
    else if (cause && home == WF_NO_HOME)
        decide(p, index, WF_NO_HOME, WF_UNSEATED, cause);
    else if (cause && (homes->count > 1 || homes->binds)) // The caller may be on any node.
        decide(p, index, home, follows_state ? WF_WITH_STATE : WF_PINNED, cause);
    else if (homes->count == 1) // Naming it would only cost a look at where each thread is.
        decide(p, index, WF_NO_HOME, WF_ONLY_HOME, NULL);
    else if (is_spread_table(step->node, state))
        decide(p, index, WF_NO_HOME, WF_FREE_SPREAD, state);
}

// ---- What the cost model decides

static traffic *traffic_of(const placer *p, size_t index) {
    return &p->traffic[index * p->seating->homes.count];
}

static void add_traffic(const placer *p, size_t index, const wf_step *neighbour, double bytes) {
    if (neighbour->home == WF_NO_HOME || bytes == 0)
        return;
    traffic *with = &traffic_of(p, index)[neighbour->home];
    with->bytes += bytes;
    with->first = with->first ? with->first : neighbour->node->origin;
}

static void tell_producers(const placer *p, const wf_step *step) {
    for (size_t i = 0; i < step->node->input_count; i++)
        add_traffic(p, step->node->inputs[i].node->index, step,
                    bytes_of(p->plan, step->node->inputs[i]));
}

static void hear_producers(const placer *p, size_t index) {
    const wf_node *node = p->plan->steps[index].node;
    for (size_t i = 0; i < node->input_count; i++)
        add_traffic(p, index, &p->plan->steps[node->inputs[i].node->index],
                    bytes_of(p->plan, node->inputs[i]));
}

// A free step has all the threads, but those of other homes must reach across for their share.
static double seconds_if_free(const placer *p, size_t index) {
    wf_resources all = resources_at(p->seating, WF_NO_HOME);
    double crossing = 0;
    for (size_t home = 0; home < all.homes; home++)
        crossing += traffic_of(p, index)[home].bytes *
                    (1 - (double)wf_seating_threads_at(p->seating, home) / (double)all.threads);
    return wf_work_seconds(p->plan->estimate.steps[index].work, all) +
           wf_crossing_seconds(crossing);
}

// Returns whether it gave the step a home.
static bool consider(const placer *p, size_t index) {
    const wf_step_estimate *estimate = &p->plan->estimate.steps[index];
    const wf_node *node = p->plan->steps[index].node;
    bool is_state = node->op->state && node->input_count == 0; // Its memory would not move.
    if (is_state || (estimate->reason != WF_FREE && estimate->reason != WF_FREE_CHEAPER))
        return false;
    const traffic *with = traffic_of(p, index);
    int best = 0;
    double total = 0;
    for (int home = 0; home < (int)p->seating->homes.count; home++) {
        total += with[home].bytes;
        best = with[home].bytes > with[best].bytes ? home : best;
    }
    if (total == 0)
        return false;
    double at_home = wf_work_seconds(estimate->work, resources_at(p->seating, best)) +
                     wf_crossing_seconds(total - with[best].bytes) + wf_handover_seconds();
    bool moves = at_home < seconds_if_free(p, index);
    decide(p, index, moves ? best : WF_NO_HOME, moves ? WF_BESIDE : WF_FREE_CHEAPER,
           with[best].first);
    return moves;
}

static wf_error *draw_neighbours(placer *p) {
    const wf_step_list *run = &p->plan->stages[WF_STAGE_RUN];
    WF_TRY(WF_NEW(&p->traffic, p->plan->program.node_count * p->seating->homes.count));
    for (size_t r = 0; r < run->count; r++)
        tell_producers(p, &p->plan->steps[run->items[r]]);
    for (size_t r = 0; r < run->count; r++) {
        hear_producers(p, run->items[r]);
        if (consider(p, run->items[r]))
            tell_producers(p, &p->plan->steps[run->items[r]]);
    }
    for (size_t r = run->count; r-- > 0;)
        if (consider(p, run->items[r]))
            tell_producers(p, &p->plan->steps[run->items[r]]);
    wf_free(p->traffic);
    return NULL;
}

// Where a step has no home to explain, what matters more is why it is on a GPU or not.
static void explain_device(const placer *p, size_t index) {
    const wf_step *step = &p->plan->steps[index];
    const wf_choice *choice = step->node->choice;
    bool is_homeless = step->stage == WF_STAGE_RUN && step->home == WF_NO_HOME &&
                       p->plan->estimate.steps[index].reason != WF_UNSEATED;
    if (choice && (is_homeless || wf_node_gpu(step->node) != WF_HOST))
        decide(p, index, WF_NO_HOME, choice->reason, choice->because);
}

// ---- Times and paths

static double seconds_on_gpu(const placer *p, size_t index) {
    const wf_node *node = p->plan->steps[index].node;
    const wf_gpu_facts *gpu = &p->gpus->facts[wf_node_gpu(node)];
    wf_work work = p->plan->estimate.steps[index].work;
    if (node->op == &wf_upload_op)
        return wf_upload_seconds(work.bytes, gpu);
    return node->op == &wf_download_op ? wf_download_seconds(work.bytes, gpu)
                                       : wf_gpu_work_seconds(work, gpu);
}

static double step_seconds(const placer *p, size_t index) {
    const wf_plan *plan = p->plan;
    const wf_step *step = &plan->steps[index];
    wf_work work = plan->estimate.steps[index].work;
    if (wf_node_gpu(step->node) != WF_HOST)
        return seconds_on_gpu(p, index);
    if (step->stage != WF_STAGE_RUN)
        return wf_work_seconds(work, (wf_resources){1, 1});
    double crossing = 0;
    for (size_t i = 0; step->home != WF_NO_HOME && i < step->node->input_count; i++) {
        int from = plan->steps[step->node->inputs[i].node->index].home;
        crossing +=
            from != WF_NO_HOME && from != step->home ? bytes_of(plan, step->node->inputs[i]) : 0;
    }
    return wf_work_seconds(work, resources_at(p->seating, step->home)) +
           wf_crossing_seconds(crossing);
}

// SIZE_MAX for an empty list.
static size_t most_urgent(const wf_plan *plan, const wf_step_list *steps) {
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < steps->count; i++)
        if (best == SIZE_MAX || plan->steps[steps->items[i]].urgency > plan->steps[best].urgency)
            best = steps->items[i];
    return best;
}

// An update does nearly all its work in its commit, which nothing that runs has to wait for.
static void find_paths(wf_plan *plan) {
    const wf_step_list *run = &plan->stages[WF_STAGE_RUN];
    wf_estimate *estimate = &plan->estimate;
    for (size_t r = run->count; r-- > 0;) {
        wf_step *step = &plan->steps[run->items[r]];
        double seconds = estimate->steps[run->items[r]].seconds;
        bool commits = step->node->op->flags & WF_OP_UPDATES;
        size_t next = most_urgent(plan, &step->readers);
        estimate->commit_seconds += commits ? seconds : 0;
        step->urgency =
            (commits ? 0 : (float)seconds) + (next == SIZE_MAX ? 0 : plan->steps[next].urgency);
    }
    size_t first = most_urgent(plan, run);
    estimate->path_seconds = first == SIZE_MAX ? 0 : plan->steps[first].urgency;
    for (size_t at = first; at != SIZE_MAX; at = most_urgent(plan, &plan->steps[at].readers))
        estimate->steps[at].is_critical = true;
}

wf_error *wf_place(wf_plan *plan, const wf_request *request) {
    const wf_seating alone = wf_seating_plain(1);
    placer p = {.plan = plan,
                .seating = request->seating ? request->seating : &alone,
                .gpus = request->gpus,
                .names = {request->device, plan->updates}};
    WF_TRY(wf_estimate_sizes(plan));
    bool any_home = false;
    for (size_t i = 0; i < plan->program.node_count; i++) {
        pin(&p, i);
        any_home |= plan->steps[i].home != WF_NO_HOME;
    }
    if (any_home)
        WF_TRY(draw_neighbours(&p));
    for (size_t i = 0; i < plan->program.node_count; i++) {
        explain_device(&p, i);
        plan->estimate.steps[i].seconds = step_seconds(&p, i);
    }
    find_paths(plan);
    return NULL;
}
