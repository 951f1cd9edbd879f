// Applying a step to a table's rows.
#include <string.h>

#include "ops/table_mirror.h"
#include "ops/update.h"

enum { PARAMETER, GRADIENT, SETTINGS, IDS, STARTS, ROWS, MISSING, MISSING_COUNTS };

static wf_error *reserve_rows(wf_run *run) {
    wf_embedding_table *table = run->inputs[PARAMETER]->data;
    size_t count = wf_value_count(run->inputs[IDS]);
    WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(float *)));
    if (table->rows.table.indexed)
        return NULL;
    wf_error *error =
        wf_table_reserve(&table->rows.table, run->inputs[MISSING_COUNTS]->data, run->env->workers);
    return wf_error_wrap(error ? error : wf_table_reserve_upkeep(table, count), "table \"%s\"",
                         table->rows.name);
}

typedef struct {
    const wf_run *run;
    wf_embedding_table *table;
    const int32_t *starts;
    float **rows; // as located, until an absent id gets its own
    size_t first_new_row[WF_PARTITIONS + 1];
} table_job;

static void create_missing_rows(const table_job *job, size_t partition) {
    const int32_t *missing =
        (const int32_t *)job->run->inputs[MISSING]->data + job->starts[partition];
    for (size_t n = job->first_new_row[partition]; n < job->first_new_row[partition + 1];
         n++, missing++)
        job->rows[*missing] = wf_rows_create(&job->table->rows, job->run->inputs[IDS]->data,
                                             (size_t)*missing, n, job->rows[*missing]);
}

// Their gradients go to a spare row, which is cheaper than leaving them out.
static void turn_away_refused(const table_job *job, size_t partition) {
    wf_embedding_table *table = job->table;
    float *spare = table->spare_rows + partition * table->rows.stride;
    memcpy(spare, table->rows.blank, table->rows.stride * sizeof *spare);
    for (int32_t u = job->starts[partition]; u < job->starts[partition + 1]; u++) {
        if (job->rows[u] != table->rows.zeros)
            continue;
        wf_policy_refuse(&table->policy,
                         wf_rows_id(&table->rows, job->run->inputs[IDS]->data, (size_t)u));
        job->rows[u] = spare;
    }
}

static void update_partitions(void *context, size_t begin, size_t end) {
    const table_job *job = context;
    const wf_run *run = job->run;
    const wf_rows *rows = &job->table->rows;
    size_t state_offset = rows->planes[*(const size_t *)run->node->attrs].offset;
    size_t first = (size_t)job->starts[begin];
    size_t count = (size_t)job->starts[end] - first;
    memcpy(job->rows + first, (float **)run->inputs[ROWS]->data + first, count * sizeof(float *));
    for (size_t partition = begin; partition < end; partition++) {
        create_missing_rows(job, partition);
        if (job->table->spare_rows)
            turn_away_refused(job, partition);
    }
    run->env->cpu->update_rows(run->inputs[SETTINGS]->data, job->rows + first, state_offset,
                               (const float *)run->inputs[GRADIENT]->data + first * rows->dim,
                               count, rows->dim);
    wf_policy_stamp(&job->table->policy, job->rows + first, count);
}

// New rows are numbered by partition and then by first appearance, whichever thread makes them.
static void commit_table(wf_run *run) {
    const int32_t *missing_counts = run->inputs[MISSING_COUNTS]->data;
    table_job job = {
        run, run->inputs[PARAMETER]->data, run->inputs[STARTS]->data, run->scratch->data.data, {0}};
    job.first_new_row[0] = job.table->rows.table.size;
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        job.first_new_row[p + 1] = job.first_new_row[p] + (size_t)missing_counts[p];
    size_t grain = wf_partition_grain(wf_value_count(run->inputs[IDS]));
    wf_table_for_partitions(&job.table->rows.table, run->env->workers, grain, update_partitions,
                            &job);
    job.table->rows.table.size = job.first_new_row[WF_PARTITIONS];
    wf_table_end_step(job.table, run->env->workers);
}

// ---- On a GPU

static size_t missing_on_gpu(const wf_run *run) {
    return (size_t)((const int32_t *)run->inputs[MISSING_COUNTS]->data)[0];
}

static wf_error *reserve_on_gpu(wf_run *run) {
    wf_table_mirror *mirror = run->inputs[PARAMETER]->data;
    if (missing_on_gpu(run) == 0)
        return NULL;
    WF_TRY(
        wf_buffer_reserve(&run->scratch->data, wf_value_count(run->inputs[IDS]), sizeof(float *)));
    return wf_error_wrap(wf_gpu_table_reserve(&mirror->table, run->queue, missing_on_gpu(run)),
                         "table \"%s\"", mirror->host->rows.name);
}

// Gives the row of every id.
static float **create_rows_on_gpu(const wf_run *run, wf_gpu_table *table) {
    const wf_row_kernels *kernels = wf_run_sparse(run)->rows;
    wf_gpu_search located = {run->inputs[IDS]->data, wf_value_count(run->inputs[IDS]),
                             run->inputs[ROWS]->data};
    if (missing_on_gpu(run) == 0)
        return located.found;
    wf_gpu_rows fresh = wf_gpu_table_append(table, missing_on_gpu(run));
    kernels->create(run->queue, &located, run->inputs[MISSING]->data, &fresh, table->dim,
                    table->blank, run->scratch->data.data);
    kernels->enter(run->queue, table->index, &fresh);
    return run->scratch->data.data;
}

static void commit_on_gpu(wf_run *run) {
    wf_table_mirror *mirror = run->inputs[PARAMETER]->data;
    const wf_rows *rows = &mirror->host->rows;
    float **targets = create_rows_on_gpu(run, &mirror->table);
    wf_run_sparse(run)->training->update_rows(
        run->queue, run->inputs[SETTINGS]->data, targets,
        rows->planes[*(const size_t *)run->node->attrs].offset, run->inputs[GRADIENT]->data,
        wf_value_count(run->inputs[IDS]), rows->dim);
}

static const wf_gpu_def update_on_gpu = {
    .host_inputs = WF_BIT(SETTINGS) | WF_BIT(STARTS) | WF_BIT(MISSING_COUNTS),
    .may_fault = true,
    .reserve = reserve_on_gpu,
    .commit = commit_on_gpu,
};

static const wf_op table_update_op = {
    .name = "update_table",
    .inputs =
        WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"rows", WF_TAKES_DENSE, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(size_t),
    .flags = WF_OP_UPDATES,
    .infer = wf_infer_update,
    .cost = wf_update_cost,
    .work = wf_update_work,
    .run = wf_update_check,
    .reserve = reserve_rows,
    .commit = commit_table,
    .gpu = &update_on_gpu,
};

// For a table with one lookup, `distinct` and `locate` turn out to be the forward pass's own nodes.
wf_port wf_emit_table_update(wf_builder *builder, wf_port table, wf_table_gradient gradient,
                             wf_port settings, size_t state_plane) {
    const wf_node *locate = wf_emit_locate(builder, table, gradient.distinct);
    return wf_emit(
        builder, &table_update_op, &state_plane,
        WF_PORTS(table, gradient.rows, settings, wf_node_port(gradient.distinct, WF_DISTINCT_IDS),
                 wf_node_port(gradient.distinct, WF_DISTINCT_STARTS),
                 wf_node_port(locate, WF_LOCATE_ROWS), wf_node_port(locate, WF_LOCATE_MISSING),
                 wf_node_port(locate, WF_LOCATE_MISSING_COUNTS)));
}

// ---- Leaving out refused ids

enum { LOCATED = GRADIENT + 1 };

static wf_error *infer_admitted(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, GRADIENT);
    return NULL;
}

// It multiplies, so that what is not finite stays so.
static void keep_admitted(void *context, size_t begin, size_t end) {
    const wf_run *run = context;
    const wf_rows *rows = &((const wf_embedding_table *)run->inputs[PARAMETER]->data)->rows;
    float *const *located = run->inputs[LOCATED]->data;
    const float *gradient = run->inputs[GRADIENT]->data;
    float *kept = run->outputs[0].data;
    for (size_t u = begin; u < end; u++) {
        float factor = located[u] == rows->zeros ? 0 : 1;
        for (size_t i = u * rows->dim; i < (u + 1) * rows->dim; i++)
            kept[i] = factor * gradient[i];
    }
}

static wf_error *run_admitted(wf_run *run) {
    const wf_shape *shape = wf_run_shape(run, GRADIENT);
    WF_TRY(wf_run_alloc(run, 0, shape));
    wf_parallel_for(run->env->workers, (size_t)shape->dims[0], wf_grain((size_t)shape->dims[1]),
                    keep_admitted, run);
    return NULL;
}

static const wf_op admitted_op = {
    .name = "admitted_gradient",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"gradient", WF_TAKES_FLOAT, WF_ONE},
                        {"located", WF_TAKES_DENSE, WF_ONE}),
    .infer = infer_admitted,
    .run = run_admitted,
};

wf_port wf_emit_admitted_gradient(wf_builder *builder, wf_port table, wf_table_gradient gradient) {
    const wf_node *locate = wf_emit_locate(builder, table, gradient.distinct);
    return wf_emit(builder, &admitted_op, NULL,
                   WF_PORTS(table, gradient.rows, wf_node_port(locate, WF_LOCATE_ROWS)));
}
