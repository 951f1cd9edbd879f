// Applying a step to a table's rows.
#include <string.h>

#include "backends/cpu/row_steps.h"
#include "backends/cpu/table_twins.h"
#include "ops/table_mirror.h"
#include "ops/update.h"
#include "runtime/snapshot.h"

enum { PARAMETER, GRADIENT, SETTINGS, IDS, STARTS, ROWS, MISSING, MISSING_COUNTS, FIRST_FUSED };

// Fusion adds inputs, whose places these are; 0 is none.
typedef struct {
    size_t state_plane;
    size_t holders; // it has absorbed row_gradients, and GRADIENT is that node's upstream
    size_t leader;  // a table that this run gives the same ids
} update_attrs;

static const wf_op table_update_op;

static const update_attrs *attrs_of(const wf_node *node) {
    return node->attrs;
}

static wf_summed_gradient summed_gradient(const wf_run *run) {
    size_t dim = (size_t)wf_run_shape(run, PARAMETER)->dims[1];
    return (wf_summed_gradient){
        wf_row_gradients_sum(run->inputs[attrs_of(run->node)->holders], run->inputs[GRADIENT], dim),
        wf_value_count(run->inputs[IDS]), wf_value_count(run->inputs[GRADIENT])};
}

static wf_error *check_gradient(wf_run *run) {
    if (!attrs_of(run->node)->holders)
        return wf_update_check(run);
    wf_summed_gradient gradient = summed_gradient(run);
    bool is_finite = wf_summed_gradient_is_finite(run->env->cpu, &gradient, run->env->workers);
    return is_finite ? NULL : wf_update_refuse(run);
}

static wf_error *reserve_missing(const wf_run *run, wf_table *table) {
    size_t place = attrs_of(run->node)->leader;
    const wf_embedding_table *leader = place ? run->inputs[place]->data : NULL;
    bool follows = leader && wf_table_follow(table, &leader->rows.table);
    return (follows ? wf_table_reserve_rows : wf_table_reserve)(
        table, run->inputs[MISSING_COUNTS]->data, run->env->workers);
}

static wf_error *reserve_rows(wf_run *run) {
    wf_embedding_table *table = run->inputs[PARAMETER]->data;
    size_t count = wf_value_count(run->inputs[IDS]);
    WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(float *)));
    if (table->rows.table.indexed)
        return NULL;
    WF_TRY(wf_buffer_reserve(&run->scratch->positions, count, sizeof(int32_t)));
    wf_error *error = reserve_missing(run, &table->rows.table);
    return wf_error_wrap(error ? error : wf_table_reserve_upkeep(table, count), "table \"%s\"",
                         table->rows.name);
}

typedef struct {
    const wf_run *run;
    wf_embedding_table *table;
    const int32_t *starts;
    float **rows;   // as located, until an absent id gets its own
    int32_t *picks; // has a place for each id
    size_t first_new_row[WF_PARTITIONS + 1];
} table_job;

// A tile's rows are made in one go, so that many cache misses overlap.
static void create_missing_rows(const table_job *job, size_t begin, size_t end) {
    const size_t *first_row = job->first_new_row;
    const int32_t *missing = job->run->inputs[MISSING]->data;
    if (first_row[begin] == first_row[end])
        return;
    int32_t *picks = job->picks + job->starts[begin];
    for (size_t p = begin; p < end; p++)
        memcpy(picks + (first_row[p] - first_row[begin]), missing + job->starts[p],
               (first_row[p + 1] - first_row[p]) * sizeof *picks);
    wf_rows_create_all(&job->table->rows, job->run->inputs[IDS]->data, picks,
                       first_row[end] - first_row[begin], first_row[begin], job->rows);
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

static void step_rows(const table_job *job, size_t begin, size_t end) {
    const wf_run *run = job->run;
    const wf_rows *rows = &job->table->rows;
    const wf_update *update = run->inputs[SETTINGS]->data;
    size_t state_offset = rows->planes[attrs_of(run->node)->state_plane].offset;
    if (attrs_of(run->node)->holders) {
        wf_summed_gradient gradient = summed_gradient(run);
        wf_summed_gradient_apply(run->env->cpu, &gradient, update, job->rows, state_offset, begin,
                                 end);
    } else {
        const float *gradient = run->inputs[GRADIENT]->data;
        run->env->cpu->update_rows(update, job->rows + begin, state_offset,
                                   gradient + begin * rows->dim, end - begin, rows->dim);
    }
}

static void update_partitions(void *context, size_t begin, size_t end) {
    const table_job *job = context;
    const wf_run *run = job->run;
    size_t first = (size_t)job->starts[begin];
    size_t count = (size_t)job->starts[end] - first;
    memcpy(job->rows + first, (float **)run->inputs[ROWS]->data + first, count * sizeof(float *));
    create_missing_rows(job, begin, end);
    for (size_t partition = begin; job->table->spare_rows && partition < end; partition++)
        turn_away_refused(job, partition);
    step_rows(job, first, first + count);
    wf_policy_stamp(&job->table->policy, job->rows + first, count);
}

// New rows are numbered by partition and then by first appearance, whichever thread makes them.
static void commit_table(wf_run *run) {
    const int32_t *missing_counts = run->inputs[MISSING_COUNTS]->data;
    table_job job = {.run = run,
                     .table = run->inputs[PARAMETER]->data,
                     .starts = run->inputs[STARTS]->data,
                     .rows = run->scratch->data.data,
                     .picks = run->scratch->positions.data};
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
    wf_run_sparse(run)->training->update_rows(run->queue, run->inputs[SETTINGS]->data, targets,
                                              rows->planes[attrs_of(run->node)->state_plane].offset,
                                              run->inputs[GRADIENT]->data,
                                              wf_value_count(run->inputs[IDS]), rows->dim);
}

static const wf_gpu_def update_on_gpu = {
    .host_inputs = WF_BIT(SETTINGS) | WF_BIT(STARTS) | WF_BIT(MISSING_COUNTS),
    .may_fault = true,
    .reserve = reserve_on_gpu,
    .commit = commit_on_gpu,
};

// ---- The op

// In the sums, every entry reads its bag's row of the upstream.
static wf_work update_work(const wf_node_sizes *sizes) {
    size_t holders = attrs_of(sizes->node)->holders;
    size_t dim = (size_t)sizes->inputs[PARAMETER]->shape.dims[1];
    double summed = holders ? (double)(sizes->inputs[holders]->entries * dim) : 0;
    wf_work work = wf_update_work_on(sizes->node, sizes->inputs[IDS]->entries * dim);
    work.flops += 2 * summed;
    work.bytes += summed * sizeof(float);
    return work;
}

// An upstream that is a variable could have been changed by the time of this commit.
static const wf_node *absorbable_sums(const wf_node *node) {
    const wf_node *sums = wf_sole_producer(node->inputs[GRADIENT], &wf_row_gradients_op);
    bool suits = sums && wf_table_dim(node->inputs[PARAMETER]) <= WF_WIDEST_SUMMED_ROW &&
                 !wf_views_state(sums->inputs[WF_ROW_GRADIENTS_UPSTREAM]);
    return suits ? sums : NULL;
}

// The first with these ids that can share its index. It has one of its own by the time the others
// ask to follow.
static const wf_node *leading_update(wf_builder *builder, const wf_node *node) {
    if (!wf_table_may_be_twin(node->inputs[PARAMETER]))
        return NULL;
    const wf_node *first = wf_first_reader(builder, node, IDS);
    return first != node ? first : NULL;
}

static void fuse_update(wf_builder *builder, wf_node *node) {
    if (wf_builder_has_gpus(builder))
        return;
    const wf_node *sums = absorbable_sums(node), *leader = leading_update(builder, node);
    update_attrs attrs = *attrs_of(node);
    wf_port inputs[FIRST_FUSED + 2];
    size_t count = FIRST_FUSED;
    memcpy(inputs, node->inputs, count * sizeof *inputs);
    if (sums) {
        inputs[GRADIENT] = sums->inputs[WF_ROW_GRADIENTS_UPSTREAM];
        inputs[attrs.holders = count++] = sums->inputs[WF_ROW_GRADIENTS_HOLDERS];
    }
    if (leader)
        inputs[attrs.leader = count++] = leader->inputs[PARAMETER];
    wf_rewrite(builder, node, &table_update_op, &attrs, inputs, count);
}

static const wf_op table_update_op = {
    .name = "update_table",
    .inputs =
        WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"rows", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(update_attrs),
    .flags = WF_OP_UPDATES,
    .infer = wf_infer_update,
    .fuse = fuse_update,
    .cost = wf_update_cost,
    .work = update_work,
    .run = check_gradient,
    .reserve = reserve_rows,
    .commit = commit_table,
    .gpu = &update_on_gpu,
};

// For a table with one lookup, `distinct` and `locate` turn out to be the forward pass's own nodes.
wf_port wf_emit_table_update(wf_builder *builder, wf_port table, wf_table_gradient gradient,
                             wf_port settings, size_t state_plane) {
    const wf_node *locate = wf_emit_locate(builder, table, gradient.distinct);
    return wf_emit(
        builder, &table_update_op, &(update_attrs){.state_plane = state_plane},
        WF_PORTS(table, gradient.rows, settings, wf_node_port(gradient.distinct, WF_DISTINCT_IDS),
                 wf_node_port(gradient.distinct, WF_DISTINCT_STARTS),
                 wf_node_port(locate, WF_LOCATE_ROWS), wf_node_port(locate, WF_LOCATE_MISSING),
                 wf_node_port(locate, WF_LOCATE_MISSING_COUNTS)));
}
