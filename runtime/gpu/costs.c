// The choice is a least cut, with the GPU on the source's side. A step's two times are its edges to
// the ends. A value crosses once for all its readers, so each direction has a vertex that stands
// for them all, with one edge that weighs what the copy takes.
#include "runtime/gpu/costs.h"

#include <math.h>

#include "runtime/gpu/min_cut.h"
#include "runtime/plan/cost.h"
#include "runtime/plan/sizes.h"

enum { ON_GPU = WF_CUT_SOURCE, ON_HOST = WF_CUT_SINK };

typedef struct {
    const wf_plan *draft;
    const wf_choice *choices;
    int gpu;
    const wf_gpu_facts *facts;
    wf_resources host;
    wf_cut cut;
} scales;

static int64_t weight_of(double seconds) {
    enum { MOST_SECONDS = 1000 };
    return (int64_t)(fmin(seconds, MOST_SECONDS) * 1e9);
}

static size_t vertex_of(const scales *s, const wf_node *node) {
    const wf_choice *choice = &s->choices[node->index];
    if (choice->firmness == WF_OPEN)
        return WF_CUT_FIRST_VERTEX + choice->group;
    return choice->gpu == s->gpu ? ON_GPU : ON_HOST;
}

static size_t port_vertex(const scales *s, wf_port port) {
    const wf_gpu_def *def = port.node->op->gpu;
    return def && wf_has_bit(def->host_outputs, port.index) ? ON_HOST : vertex_of(s, port.node);
}

// Its next is that of the readers on the host.
static size_t gpu_readers_vertex(const scales *s, wf_port port) {
    return WF_CUT_FIRST_VERTEX + s->draft->program.node_count + 2 * wf_plan_value(s->draft, port);
}

static void add_copies(scales *s, wf_port port) {
    const wf_plan *draft = s->draft;
    double bytes = wf_crossing_bytes(port.node, port.index,
                                     &draft->estimate.sizes[wf_plan_value(draft, port)]);
    size_t producer = port_vertex(s, port);
    size_t readers = gpu_readers_vertex(s, port);
    if (draft->steps[port.node->index].stage != WF_STAGE_FOLDED)
        wf_cut_add(&s->cut, readers, producer, weight_of(wf_upload_seconds(bytes, s->facts)));
    wf_cut_add(&s->cut, producer, readers + 1, weight_of(wf_download_seconds(bytes, s->facts)));
}

static void add_reader(scales *s, wf_port port, size_t reader) {
    if (wf_port_type(port)->kind > WF_SPARSE)
        return;
    wf_cut_add(&s->cut, reader, gpu_readers_vertex(s, port), WF_UNCUTTABLE);
    wf_cut_add(&s->cut, gpu_readers_vertex(s, port) + 1, reader, WF_UNCUTTABLE);
}

static void add_input(scales *s, const wf_node *node, size_t input) {
    wf_port port = node->inputs[input];
    const wf_gpu_def *producers = port.node->op->gpu;
    if (wf_has_bit(node->op->shape_inputs, input))
        return;
    bool is_read_on_host = !node->op->gpu || wf_has_bit(node->op->gpu->host_inputs, input);
    add_reader(s, port, is_read_on_host ? ON_HOST : vertex_of(s, node));
    if (wf_port_type(port)->dtype == WF_POINTER || (producers && producers->goes_with_readers))
        wf_cut_add(&s->cut, vertex_of(s, port.node), vertex_of(s, node), WF_UNCUTTABLE);
}

static void add_node(scales *s, const wf_node *node) {
    wf_work work = s->draft->estimate.steps[node->index].work;
    int64_t gain =
        weight_of(wf_work_seconds(work, s->host)) - weight_of(wf_gpu_work_seconds(work, s->facts));
    wf_cut_add(&s->cut, ON_GPU, vertex_of(s, node), gain);
    wf_cut_add(&s->cut, vertex_of(s, node), ON_HOST, -gain);
    for (size_t i = 0; i < node->input_count; i++)
        add_input(s, node, i);
    for (size_t i = 0; i < node->output_count; i++)
        add_copies(s, wf_node_port(node, i));
}

wf_error *wf_weigh_open_choices(const wf_plan *draft, const wf_request *request,
                                wf_choice *choices) {
    if (request->gpus->accelerator) // The GPU's costs have yet to be measured on a real one.
        return NULL;
    const wf_program *program = &draft->program;
    const wf_seating *seating = request->seating;
    int gpu = wf_gpus_first(request->gpus);
    scales s = {draft, choices, gpu, &request->gpus->facts[gpu], .host = {1, 1}};
    if (seating)
        s.host = (wf_resources){wf_seating_threads(seating), seating->homes.count};
    wf_cut_init(&s.cut, WF_CUT_FIRST_VERTEX + program->node_count + 2 * draft->value_count);
    for (size_t i = 0; i < program->node_count; i++)
        add_node(&s, program->nodes[i]);
    for (size_t i = 0; i < program->fetch_count; i++)
        add_reader(&s, program->fetches[i], ON_HOST);
    wf_error *error = wf_cut_solve(&s.cut);
    for (size_t i = 0; i < program->node_count && !error; i++)
        if (wf_cut_is_with_source(&s.cut, WF_CUT_FIRST_VERTEX + i))
            choices[i].gpu = gpu;
    wf_cut_free(&s.cut);
    return error;
}
