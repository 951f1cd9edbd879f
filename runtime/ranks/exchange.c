#include "runtime/ranks/exchange.h"

#include <stdio.h>
#include <string.h>

#include "runtime/ahead.h"

enum { ROWS = WF_EXCHANGE_ROWS, STARTS = WF_EXCHANGE_STARTS, PORTS = WF_EXCHANGE_PORTS };
enum { WORD = sizeof(uint64_t) };

// The inputs that are not there only for the order.
static size_t count_payload(const wf_node *node) {
    size_t count = node->input_count;
    return count - (wf_input_type(node, count - 1)->kind == WF_UPDATE);
}

// It has an output for each of those, and one more for the order.
static wf_error *make_outputs(wf_node *node, wf_arena *arena) {
    node->output_count = count_payload(node) + 1;
    WF_TRY(WF_ARENA_NEW(arena, &node->outputs, node->output_count));
    node->outputs[node->output_count - 1].type.kind = WF_UPDATE;
    return NULL;
}

// A thread that is about to wait should leave its other work to the rest.
static size_t never_cheap(const wf_run *run) {
    (void)run;
    return SIZE_MAX;
}

// ---- exchange. A parcel has the size of each part, and then the parts, each padded to a word.

// Such a part has its rows in place of its starts.
static bool goes_to_all(const wf_node *node, size_t first_port) {
    return wf_port_equal(node->inputs[first_port + ROWS], node->inputs[first_port + STARTS]);
}

static wf_error *infer_exchange(wf_node *node, wf_arena *arena) {
    WF_TRY(make_outputs(node, arena));
    int64_t ranks = *(const int64_t *)node->attrs;
    for (size_t port = 0; port < count_payload(node); port += PORTS) {
        wf_type type = *wf_input_type(node, port + ROWS);
        type.shape.rank = WF_MAX(type.shape.rank, 1);
        type.shape.dims[0] = WF_RUNTIME_DIM;
        node->outputs[port + ROWS].type = type;
        node->outputs[port + STARTS].type = wf_dense_type(WF_INT32, WF_SHAPE(ranks + 1));
    }
    return NULL;
}

static size_t row_bytes(const wf_node *node, size_t port) {
    const wf_type *type = &node->outputs[port + ROWS].type;
    return wf_shape_span(&type->shape, 1, type->shape.rank) * wf_dtype_size(type->dtype);
}

// The rows of a part that go to a rank.
static size_t rows_for(const wf_run *run, size_t port, size_t rank, size_t *first) {
    const int32_t *starts = run->inputs[port + STARTS]->data;
    bool all = goes_to_all(run->node, port);
    *first = all ? 0 : (size_t)starts[rank];
    return all ? wf_value_rows(run->inputs[port + ROWS]) : (size_t)starts[rank + 1] - *first;
}

static size_t parcel_bytes(const wf_run *run, size_t rank) {
    size_t bytes = 0;
    for (size_t port = 0, first = 0; port < count_payload(run->node); port += PORTS)
        bytes += WORD +
                 wf_round_up(rows_for(run, port, rank, &first) * row_bytes(run->node, port), WORD);
    return bytes;
}

static void pack(const wf_run *run, size_t rank, uint64_t *parcel) {
    size_t payload = count_payload(run->node);
    uint64_t *next = parcel + payload / PORTS;
    for (size_t port = 0, first = 0; port < payload; port += PORTS) {
        size_t width = row_bytes(run->node, port);
        size_t bytes = (parcel[port / PORTS] = rows_for(run, port, rank, &first)) * width;
        if (bytes == 0)
            continue;
        next[(bytes - 1) / WORD] = 0;
        memcpy(next, (const char *)run->inputs[port + ROWS]->data + first * width, bytes);
        next += wf_divide_up(bytes, WORD);
    }
}

static bool is_all_for_all(const wf_node *node) {
    for (size_t port = 0; port < count_payload(node); port += PORTS)
        if (!goes_to_all(node, port))
            return false;
    return true;
}

// Equal parcels are packed once.
static wf_error *pack_all(const wf_run *run, size_t ranks, wf_parcel *parcels) {
    size_t packed = is_all_for_all(run->node) ? 1 : ranks;
    size_t total = 0;
    for (size_t r = 0; r < ranks; r++) {
        parcels[r] = r < packed ? (wf_parcel){total, parcel_bytes(run, r)} : parcels[0];
        total += r < packed ? parcels[r].bytes : 0;
    }
    WF_TRY(wf_buffer_reserve(&run->scratch->data, total, 1));
    for (size_t r = 0; r < packed; r++)
        pack(run, r, (uint64_t *)run->scratch->data.data + parcels[r].start / WORD);
    return NULL;
}

static wf_error *make_room(wf_run *run, size_t port, const wf_mail *mail) {
    size_t ranks = wf_group_size(run->env->group);
    WF_TRY(wf_run_alloc(run, port + STARTS, &run->node->outputs[port + STARTS].type.shape));
    int32_t *starts = run->outputs[port + STARTS].data;
    uint64_t total = starts[0] = 0;
    for (size_t r = 0, bytes = 0; r < ranks; r++) {
        total += ((const uint64_t *)wf_mail_from(mail, r, &bytes))[port / PORTS];
        if (total > INT32_MAX)
            return wf_fail(WF_BAD_DATA, "a rank takes fewer than 2^31 items in one exchange");
        starts[r + 1] = (int32_t)total;
    }
    wf_shape shape = run->node->outputs[port + ROWS].type.shape;
    shape.dims[0] = (int64_t)total;
    return wf_run_alloc(run, port + ROWS, &shape);
}

static void unpack(const wf_run *run, size_t rank, const uint64_t *parcel) {
    size_t payload = count_payload(run->node);
    const uint64_t *next = parcel + payload / PORTS;
    for (size_t port = 0; port < payload; port += PORTS) {
        size_t width = row_bytes(run->node, port);
        size_t first = (size_t)((const int32_t *)run->outputs[port + STARTS].data)[rank];
        memcpy((char *)run->outputs[port + ROWS].data + first * width, next,
               parcel[port / PORTS] * width);
        next += wf_divide_up(parcel[port / PORTS] * width, WORD);
    }
}

// It tells this node's exchange from any other of any plan, as far as that matters to the layout.
static wf_phrase purpose_of(const wf_node *node) {
    size_t widths = 0;
    for (size_t port = 0; port < count_payload(node); port += PORTS)
        widths = widths * 31 + row_bytes(node, port) + 1;
    wf_phrase purpose;
    (void)snprintf(purpose.text, sizeof purpose.text, "step %zu of %zu", node->index, widths);
    return purpose;
}

static wf_error *run_exchange(wf_run *run) {
    wf_storage *scratch = run->scratch;
    size_t ranks = wf_group_size(run->env->group);
    WF_TRY(wf_buffer_reserve(&scratch->offsets, ranks, sizeof(wf_parcel)));
    WF_TRY(pack_all(run, ranks, scratch->offsets.data));
    wf_mail mail = {scratch->extra, scratch->weights, scratch->positions};
    wf_error *error = wf_group_swap(run->env->group, purpose_of(run->node).text, scratch->data.data,
                                    scratch->offsets.data, &mail);
    scratch->extra = mail.words;
    scratch->weights = mail.places;
    scratch->positions = mail.sizes;
    WF_TRY(error);
    for (size_t port = 0; port < count_payload(run->node); port += PORTS)
        WF_TRY(make_room(run, port, &mail));
    for (size_t r = 0, bytes = 0; r < ranks; r++)
        unpack(run, r, wf_mail_from(&mail, r, &bytes));
    return NULL;
}

static void guess_rows(const wf_node_sizes *sizes, size_t output, wf_shape *shape) {
    const wf_shape *sent = &sizes->inputs[output]->shape;
    int64_t copies = goes_to_all(sizes->node, output) ? *(const int64_t *)sizes->node->attrs : 1;
    shape->dims[0] = (sent->rank ? sent->dims[0] : 1) * copies;
}

enum { COPIES, ORIGINAL };

static wf_error *infer_sum_copies(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, ORIGINAL);
    return NULL;
}

static wf_error *run_sum_copies(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, ORIGINAL)));
    size_t count = wf_value_count(&run->outputs[0]);
    const float *copy = run->inputs[COPIES]->data;
    float *sums = run->outputs[0].data;
    for (size_t r = 0; r < wf_group_size(run->env->group); r++)
        for (size_t i = 0; i < count; i++)
            sums[i] = (r ? sums[i] : 0) + copy[r * count + i];
    return NULL;
}

// Adds up what each rank has sent back for rows that went to all.
static const wf_op sum_copies_op = {
    .name = "sum_copies",
    .inputs = WF_INPUTS({"copies", WF_TAKES_FLOAT, WF_ONE}, {"original", WF_TAKES_FLOAT, WF_ONE}),
    .infer = infer_sum_copies,
    .run = run_sum_copies,
    .shape_inputs = WF_BIT(ORIGINAL),
};

// Each row's gradient goes back the way that the row came.
static wf_port exchange_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                 wf_port upstream) {
    if (input != ROWS)
        return WF_NO_PORT;
    wf_port back =
        wf_node_port(wf_emit_exchange(builder, upstream, wf_node_port(node, STARTS)), ROWS);
    return goes_to_all(node, 0)
               ? wf_emit(builder, &sum_copies_op, NULL, WF_PORTS(back, node->inputs[ROWS]))
               : back;
}

static const wf_op exchange_op = {
    .name = "exchange",
    .inputs = WF_INPUTS({"parts", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(int64_t), // the ranks
    .flags = WF_OP_COLLECTIVE,
    .infer = infer_exchange,
    .gradient = exchange_gradient,
    .cost = never_cheap,
    .work = wf_work_move,
    .guess = guess_rows,
    .run = run_exchange,
};

const wf_node *wf_emit_exchange(wf_builder *builder, wf_port rows, wf_port starts) {
    int64_t ranks = (int64_t)wf_builder_ranks(builder);
    return wf_emit(builder, &exchange_op, &ranks, WF_PORTS(rows, starts)).node;
}

const wf_node *wf_emit_exchange_with_all(wf_builder *builder, wf_port rows) {
    return wf_emit_exchange(builder, rows, rows);
}

// ---- all_reduce

static wf_error *infer_all_reduce(wf_node *node, wf_arena *arena) {
    WF_TRY(make_outputs(node, arena));
    for (size_t i = 0; i < count_payload(node); i++)
        node->outputs[i].type = *wf_input_type(node, i);
    return NULL;
}

static wf_error *run_all_reduce(wf_run *run) {
    size_t parts = count_payload(run->node);
    size_t total = 0;
    for (size_t i = 0; i < parts; i++) {
        WF_TRY(wf_run_alloc(run, i, wf_run_shape(run, i)));
        total += wf_value_count(run->inputs[i]);
    }
    WF_TRY(wf_buffer_reserve(&run->scratch->data, total, sizeof(float)));
    float *joined = run->scratch->data.data;
    for (size_t i = 0, at = 0; i < parts; at += wf_value_count(run->inputs[i++]))
        memcpy(joined + at, run->inputs[i]->data, wf_value_count(run->inputs[i]) * sizeof *joined);
    WF_TRY(wf_group_add(run->env->group, "summing gradients", joined, total));
    for (size_t i = 0, at = 0; i < parts; at += wf_value_count(run->inputs[i++]))
        memcpy(run->outputs[i].data, joined + at, wf_value_count(run->inputs[i]) * sizeof *joined);
    return NULL;
}

const wf_op wf_all_reduce_op = {
    .name = "all_reduce",
    .inputs = WF_INPUTS({"parts", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .flags = WF_OP_COLLECTIVE,
    .infer = infer_all_reduce,
    .cost = never_cheap,
    .run = run_all_reduce,
};

wf_port wf_emit_all_reduce(wf_builder *builder, wf_port x) {
    return wf_builder_ranks(builder) > 1 ? wf_emit(builder, &wf_all_reduce_op, NULL, &x, 1) : x;
}

// ---- send_ahead

static wf_error *run_send_ahead(wf_run *run) {
    return wf_ahead_send(run->env->ahead, run->env->group);
}

const wf_op wf_send_ahead_op = {
    .name = "send_ahead",
    .inputs = WF_INPUTS({"after", WF_TAKES_ANYTHING, WF_ONE}),
    .flags = WF_OP_COLLECTIVE | WF_OP_VARIES,
    .infer = make_outputs,
    .cost = never_cheap,
    .work = wf_work_nothing,
    .run = run_send_ahead,
};
