#include "ops/update.h"

#include <stdatomic.h>
#include <string.h>

#include "ops/table.h"
#include "ops/table_gradient.h"
#include "ops/variable.h"
#include "runtime/snapshot.h"

// Only a table's update has the inputs after the gradient.
enum { PARAMETER, GRADIENT, IDS, STARTS, ROWS, MISSING, MISSING_COUNTS };

static wf_error *infer_update(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type.kind = WF_UPDATE;
    return NULL;
}

// ---- Checks

typedef struct {
    const wf_cpu_kernels *cpu;
    const float *values;
    atomic_bool found;
} finite_job;

static void look_for_non_finite(void *context, size_t begin, size_t end) {
    finite_job *job = context;
    if (!job->cpu->all_finite(job->values + begin, end - begin))
        atomic_store(&job->found, true);
}

static wf_error *check_finite(const wf_run *run, size_t input, const char *what) {
    enum { GRAIN = 1 << 16 };
    finite_job job = {run->env->cpu, run->inputs[input]->data, false};
    wf_parallel_for(run->env->workers, wf_value_count(run->inputs[input]), GRAIN,
                    look_for_non_finite, &job);
    if (!job.found)
        return NULL;
    return wf_fail(WF_NOT_FINITE, "the %s \"%s\" is not finite, so nothing was updated", what,
                   run->node->inputs[0].node->origin->name);
}

static wf_error *check_loss(wf_run *run) {
    return check_finite(run, 0, "loss");
}

static wf_error *check_gradient(wf_run *run) {
    return check_finite(run, GRADIENT, "gradient by");
}

static size_t check_cost(const wf_run *run) {
    enum { ELEMENTS_A_UNIT = 4 };
    return wf_value_count(run->inputs[GRADIENT]) / ELEMENTS_A_UNIT;
}

static const wf_op loss_check_op = {
    .name = "check_loss",
    .inputs = WF_INPUTS({"loss", WF_TAKES_FLOAT, WF_ONE}),
    .infer = infer_update,
    .run = check_loss,
};

wf_port wf_emit_loss_check(wf_builder *builder, wf_port loss) {
    return wf_emit(builder, &loss_check_op, NULL, WF_PORTS(loss));
}

// ---- Variables

static void update_elements(void *context, size_t begin, size_t end) {
    const wf_run *run = context;
    const wf_update_attrs *attrs = run->node->attrs;
    float *weights = (float *)run->inputs[PARAMETER]->data + begin;
    size_t stride = wf_variable_plane_stride(wf_value_count(run->inputs[PARAMETER]));
    run->env->cpu->update(&attrs->update, weights, weights + attrs->state_plane * stride,
                          (const float *)run->inputs[GRADIENT]->data + begin, end - begin);
}

static void commit_variable(wf_run *run) {
    wf_parallel_for(run->env->workers, wf_value_count(run->inputs[PARAMETER]), wf_grain(1),
                    update_elements, run);
}

static const wf_op variable_update_op = {
    .name = "update_variable",
    .inputs = WF_INPUTS({"variable", WF_TAKES_FLOAT, WF_ONE}, {"gradient", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(wf_update_attrs),
    .flags = WF_OP_UPDATES,
    .infer = infer_update,
    .cost = check_cost,
    .run = check_gradient,
    .commit = commit_variable,
};

// ---- Tables

static wf_error *reserve_rows(wf_run *run) {
    wf_embedding_table *table = run->inputs[PARAMETER]->data;
    size_t count = wf_value_count(run->inputs[IDS]);
    WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(float *)));
    WF_TRY(wf_buffer_reserve(&run->scratch->extra, count, sizeof(uint64_t)));
    if (table->rows.indexed)
        return NULL;
    wf_error *error =
        wf_table_reserve(&table->rows, run->inputs[MISSING_COUNTS]->data, run->env->workers);
    return wf_error_wrap(error, "table \"%s\"", table->name);
}

typedef struct {
    const wf_run *run;
    wf_embedding_table *table;
    const int32_t *starts;
    float **rows; // as located, until an absent id gets its own
    size_t first_new_row[WF_PARTITIONS + 1];
} table_job;

static void create_missing_rows(const table_job *job, size_t partition) {
    wf_embedding_table *table = job->table;
    const uint64_t *ids = job->run->inputs[IDS]->data;
    const int32_t *missing =
        (const int32_t *)job->run->inputs[MISSING]->data + job->starts[partition];
    uint64_t *new_ids = (uint64_t *)job->run->scratch->extra.data + job->starts[partition];
    size_t first = job->first_new_row[partition];
    size_t count = job->first_new_row[partition + 1] - first;
    size_t dim = table->dim;
    for (size_t i = 0; i < count; i++) {
        float *row = wf_table_row(&table->rows, first + i);
        memcpy(row, job->rows[missing[i]], dim * sizeof *row);
        memcpy(row + dim, table->blank + dim, (table->rows.stride - dim) * sizeof *row);
        job->rows[missing[i]] = row;
        new_ids[i] = ids[missing[i]];
    }
    wf_table_insert(&table->rows, new_ids, count, first);
}

static void update_partitions(void *context, size_t begin, size_t end) {
    const table_job *job = context;
    const wf_run *run = job->run;
    const wf_update_attrs *attrs = run->node->attrs;
    size_t dim = job->table->dim;
    size_t first = (size_t)job->starts[begin];
    size_t count = (size_t)job->starts[end] - first;
    memcpy(job->rows + first, (float **)run->inputs[ROWS]->data + first, count * sizeof(float *));
    for (size_t partition = begin; partition < end; partition++)
        create_missing_rows(job, partition);
    run->env->cpu->update_rows(&attrs->update, job->rows + first, attrs->state_plane * dim,
                               (const float *)run->inputs[GRADIENT]->data + first * dim, count,
                               dim);
}

// New rows are numbered by partition and then by first appearance, whichever thread makes them.
static void commit_table(wf_run *run) {
    const int32_t *missing_counts = run->inputs[MISSING_COUNTS]->data;
    table_job job = {
        run, run->inputs[PARAMETER]->data, run->inputs[STARTS]->data, run->scratch->data.data, {0}};
    job.first_new_row[0] = job.table->rows.size;
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        job.first_new_row[p + 1] = job.first_new_row[p] + (size_t)missing_counts[p];
    size_t grain = wf_partition_grain(wf_value_count(run->inputs[IDS]));
    wf_parallel_for(run->env->workers, WF_PARTITIONS, grain, update_partitions, &job);
    job.table->rows.size = job.first_new_row[WF_PARTITIONS];
}

static const wf_op table_update_op = {
    .name = "update_table",
    .inputs =
        WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"rows", WF_TAKES_DENSE, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(wf_update_attrs),
    .flags = WF_OP_UPDATES,
    .infer = infer_update,
    .cost = check_cost,
    .run = check_gradient,
    .reserve = reserve_rows,
    .commit = commit_table,
};

// For a table with one lookup, `distinct` and `locate` turn out to be the forward pass's own nodes.
static wf_port emit_table_update(wf_builder *builder, const wf_update_attrs *attrs, wf_port table,
                                 wf_port note) {
    wf_table_gradient gradient =
        wf_emit_table_gradient(builder, note, wf_table_dim(table), WF_BY_PARTITION);
    const wf_node *locate = wf_emit_locate(builder, table, gradient.distinct);
    return wf_emit(builder, &table_update_op, attrs,
                   WF_PORTS(table, gradient.rows, wf_node_port(gradient.distinct, WF_DISTINCT_IDS),
                            wf_node_port(gradient.distinct, WF_DISTINCT_STARTS),
                            wf_node_port(locate, WF_LOCATE_ROWS),
                            wf_node_port(locate, WF_LOCATE_MISSING),
                            wf_node_port(locate, WF_LOCATE_MISSING_COUNTS)));
}

wf_port wf_emit_update(wf_builder *builder, const wf_update_attrs *attrs, wf_port parameter,
                       wf_port gradient) {
    if (wf_port_type(parameter)->kind == WF_TABLE)
        return emit_table_update(builder, attrs, parameter, gradient);
    gradient = wf_snapshot(builder, gradient);
    return wf_emit(builder, &variable_update_op, attrs, WF_PORTS(parameter, gradient));
}

// ---- Groups

static wf_error *run_group(wf_run *run) {
    (void)run;
    return NULL;
}

static const wf_op group_op = {
    .name = "group",
    .inputs = WF_INPUTS({"parts", WF_TAKES_ANYTHING, WF_ANY_NUMBER}),
    .infer = infer_update,
    .run = run_group,
};

wf_port wf_emit_update_group(wf_builder *builder, const wf_port *parts, size_t count) {
    return wf_emit_own(builder, &group_op, NULL, parts, count);
}
