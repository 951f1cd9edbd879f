// Applying a step to a table's rows.
#include <string.h>

#include "ops/table.h"
#include "ops/update.h"

enum { PARAMETER, GRADIENT, SETTINGS, IDS, STARTS, ROWS, MISSING, MISSING_COUNTS };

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
    size_t state_plane = *(const size_t *)run->node->attrs;
    size_t dim = job->table->dim;
    size_t first = (size_t)job->starts[begin];
    size_t count = (size_t)job->starts[end] - first;
    memcpy(job->rows + first, (float **)run->inputs[ROWS]->data + first, count * sizeof(float *));
    for (size_t partition = begin; partition < end; partition++)
        create_missing_rows(job, partition);
    run->env->cpu->update_rows(run->inputs[SETTINGS]->data, job->rows + first, state_plane * dim,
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
    .attrs_size = sizeof(size_t),
    .flags = WF_OP_UPDATES,
    .infer = wf_infer_update,
    .cost = wf_update_cost,
    .run = wf_update_check,
    .reserve = reserve_rows,
    .commit = commit_table,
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
