// A step on a click table: counting its shows and clicks, and training its weights.
#include "ops/click_update.h"

#include <math.h>
#include <string.h>

#include "ops/click_counts.h"
#include "ops/update.h"

enum { TABLE, GRADIENT, IDS, STARTS, HOLDERS, LABEL, FIRST_BAGS };

// In a group the counts come ready, in place of the label and the bags.
static bool counts_for_itself(const wf_node *node) {
    return node->input_count > FIRST_BAGS;
}

// Leaves the counts in scratch->data.
static wf_error *run_update(wf_run *run) {
    size_t ids = wf_value_count(run->inputs[IDS]);
    WF_TRY(wf_update_check(run));
    WF_TRY(wf_buffer_reserve(&run->scratch->data, ids, sizeof(wf_click_counts)));
    if (!counts_for_itself(run->node)) {
        memcpy(run->scratch->data.data, run->inputs[LABEL]->data, ids * sizeof(wf_click_counts));
        return NULL;
    }
    WF_TRY(wf_click_label_bags(run, HOLDERS));
    wf_click_count(run, HOLDERS, run->scratch->data.data);
    return NULL;
}

// What reserve leaves for commit, in scratch->positions.
typedef struct {
    const wf_run *run;
    wf_embedding_table *table;
    const uint64_t *ids;
    const int32_t *starts;
    const wf_click_counts *batch;
    float **heads, **vectors; // each id's, or NULL
    int32_t new_heads[WF_PARTITIONS], new_vectors[WF_PARTITIONS];
    size_t next_head[WF_PARTITIONS], next_vector[WF_PARTITIONS]; // the numbers of those rows
} click_job;

// Whether the `u`th id gets its vector in this step. Its head has not been updated yet.
static bool earns_vector(const click_job *job, size_t u) {
    const wf_click_attrs *attrs = job->table->clicks->attrs;
    const float *head = job->heads[u] ? job->heads[u] : job->table->rows.zeros;
    return !job->vectors[u] &&
           wf_click_score(attrs, head[WF_SHOWS] + job->batch[u].shows,
                          head[WF_CLICKS] + job->batch[u].clicks) >= attrs->vector_score;
}

static void search_partitions(void *context, size_t begin, size_t end) {
    click_job *job = context;
    size_t first = (size_t)job->starts[begin];
    size_t last = (size_t)job->starts[end];
    wf_rows_find(&job->table->rows, job->ids, first, last, job->heads);
    wf_rows_find(&job->table->clicks->vectors, job->ids, first, last, job->vectors);
    for (size_t p = begin; p < end; p++) {
        int32_t heads = 0;
        int32_t vectors = 0;
        for (size_t u = (size_t)job->starts[p]; u < (size_t)job->starts[p + 1]; u++) {
            heads += !job->heads[u];
            vectors += earns_vector(job, u);
        }
        job->new_heads[p] = heads;
        job->new_vectors[p] = vectors;
    }
}

static void for_partitions(click_job *job, wf_tile_fn *tile) {
    wf_table_for_partitions(&job->table->rows.table, job->run->env->workers,
                            wf_partition_grain(wf_value_count(job->run->inputs[IDS])), tile, job);
}

static wf_error *reserve_update(wf_run *run) {
    wf_storage *scratch = run->scratch;
    wf_embedding_table *table = run->inputs[TABLE]->data;
    size_t count = wf_value_count(run->inputs[IDS]);
    WF_TRY(wf_buffer_reserve(&scratch->offsets, count, sizeof(float *)));
    WF_TRY(wf_buffer_reserve(&scratch->extra, count, sizeof(float *)));
    WF_TRY(wf_buffer_reserve(&scratch->positions, 1, sizeof(click_job)));
    click_job *job = scratch->positions.data;
    *job = (click_job){.run = run,
                       .table = table,
                       .ids = run->inputs[IDS]->data,
                       .starts = run->inputs[STARTS]->data,
                       .batch = scratch->data.data,
                       .heads = scratch->offsets.data,
                       .vectors = scratch->extra.data};
    for_partitions(job, search_partitions);
    WF_TRY(wf_table_reserve(&table->rows.table, job->new_heads, run->env->workers));
    WF_TRY(wf_table_reserve(&table->clicks->vectors.table, job->new_vectors, run->env->workers));
    return wf_table_reserve_upkeep(table, count);
}

// `w` has `dim` weights, and then their one sum of squares.
static void step(const wf_click_rule *rule, float *w, const float *gradient, size_t dim,
                 float shows) {
    float rate = rule->learning_rate *
                 sqrtf(rule->initial_accumulator / (rule->initial_accumulator + w[dim]));
    float squares = 0;
    for (size_t d = 0; d < dim; d++) {
        float g = gradient[d] / shows;
        w[d] = fminf(fmaxf(w[d] - rate * g, -rule->bound), rule->bound);
        squares += g * g;
    }
    w[dim] += squares / (float)dim;
}

static void create_vector(const click_job *job, size_t u, size_t number) {
    wf_rows *vectors = &job->table->clicks->vectors;
    float *row = wf_rows_create(vectors, job->ids, u, number, vectors->blank);
    uint64_t key = wf_random(vectors->random_key, job->ids[u]);
    if (vectors->init->kind == WF_INIT_RANDOM)
        job->run->env->cpu->random_rows(&vectors->init->distribution, &key, 1, vectors->dim, row);
}

static void update_id(const click_job *job, size_t u) {
    const wf_click_rule *rule = job->run->node->attrs;
    size_t dim = job->table->clicks->vectors.dim;
    const float *gradient =
        (const float *)job->run->inputs[GRADIENT]->data + u * (WF_CLICK_HEAD + dim);
    float *head = job->heads[u];
    head[WF_SHOWS] += job->batch[u].shows;
    head[WF_CLICKS] += job->batch[u].clicks;
    step(rule, head + WF_CLICK_WEIGHT, gradient + WF_CLICK_WEIGHT, 1, job->batch[u].shows);
    if (job->vectors[u])
        step(rule, job->vectors[u], gradient + WF_CLICK_HEAD, dim, job->batch[u].shows);
}

static void update_partitions(void *context, size_t begin, size_t end) {
    const click_job *job = context;
    wf_rows *heads = &job->table->rows;
    size_t head = job->next_head[begin];
    size_t vector = job->next_vector[begin];
    size_t first = (size_t)job->starts[begin];
    size_t last = (size_t)job->starts[end];
    for (size_t u = first; u < last; u++) {
        if (earns_vector(job, u))
            create_vector(job, u, vector++);
        if (!job->heads[u])
            job->heads[u] = wf_rows_create(heads, job->ids, u, head++, heads->zeros);
        update_id(job, u);
    }
    wf_policy_stamp(&job->table->policy, job->heads + first, last - first);
}

// New rows are numbered in the order of their ids, whichever thread makes them.
static void number_new_rows(wf_table *table, const int32_t *added, size_t *next) {
    for (size_t p = 0; p < WF_PARTITIONS; p++) {
        next[p] = table->size;
        table->size += (size_t)added[p];
    }
}

static void commit_update(wf_run *run) {
    click_job *job = run->scratch->positions.data;
    number_new_rows(&job->table->rows.table, job->new_heads, job->next_head);
    number_new_rows(&job->table->clicks->vectors.table, job->new_vectors, job->next_vector);
    for_partitions(job, update_partitions);
    wf_table_end_step(job->table, run->env->workers);
}

// ---- On a GPU. The run searches already, so that the host knows by its end what to reserve.

enum { HEADS, VECTORS }; // in a mirror's `added`

static wf_click_batch batch_on_gpu(const wf_run *run) {
    size_t count = wf_value_count(run->inputs[IDS]);
    float **rows = run->scratch->extra.data;
    int32_t *added = run->scratch->offsets.data;
    return (wf_click_batch){.count = count,
                            .ids = run->inputs[IDS]->data,
                            .offsets = run->inputs[HOLDERS]->offsets,
                            .clicks = run->scratch->data.data,
                            .heads = {rows, added},
                            .vectors = {rows + count, added + count}};
}

static void count_clicks_on_gpu(const wf_run *run) {
    const wf_value *holders = run->inputs[HOLDERS];
    wf_bag_sum sum = {.dim = 1,
                      .matrix = run->scratch->weights.data,
                      .index = holders->data,
                      .offsets = holders->offsets,
                      .out = run->scratch->data.data};
    wf_run_sparse(run)->sums->sum_segments(run->queue, &sum, wf_value_count(holders),
                                           wf_value_entries(holders));
}

static void search_on_gpu(const wf_run *run, const wf_table_mirror *mirror) {
    const wf_accelerator *accelerator = wf_run_accelerator(run);
    const wf_click_attrs *attrs = mirror->host->clicks->attrs;
    wf_vector_price price = {attrs->nonclick_worth, attrs->click_worth, attrs->vector_score};
    wf_gpu_clicks table = wf_gpu_clicks_of(mirror);
    wf_click_batch batch = batch_on_gpu(run);
    int32_t *added = mirror->added.data;
    size_t last = batch.count - 1;
    wf_run_sparse(run)->clicks->search(run->queue, &table, &batch, &price);
    accelerator->copy(run->queue, WF_FROM_GPU, added + HEADS, batch.heads.added + last,
                      sizeof *added);
    accelerator->copy(run->queue, WF_FROM_GPU, added + VECTORS, batch.vectors.added + last,
                      sizeof *added);
}

static wf_error *run_on_gpu(wf_run *run) {
    const wf_table_mirror *mirror = run->inputs[TABLE]->data;
    size_t count = wf_value_count(run->inputs[IDS]);
    WF_TRY(wf_update_check(run));
    WF_TRY(wf_click_label_bags(run, HOLDERS));
    if (count == 0)
        return NULL;
    WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(float)));
    WF_TRY(wf_buffer_reserve(&run->scratch->extra, 2 * count, sizeof(float *)));
    WF_TRY(wf_buffer_reserve(&run->scratch->offsets, 2 * count, sizeof(int32_t)));
    count_clicks_on_gpu(run);
    search_on_gpu(run, mirror);
    return NULL;
}

static size_t added_on_gpu(const wf_table_mirror *mirror, size_t kind) {
    return (size_t)((const int32_t *)mirror->added.data)[kind];
}

static wf_error *reserve_on_gpu(wf_run *run) {
    wf_table_mirror *mirror = run->inputs[TABLE]->data;
    if (wf_value_count(run->inputs[IDS]) == 0)
        return NULL;
    WF_TRY(wf_gpu_table_reserve(&mirror->table, run->queue, added_on_gpu(mirror, HEADS)));
    return wf_gpu_table_reserve(&mirror->vectors, run->queue, added_on_gpu(mirror, VECTORS));
}

// New rows are numbered in the order of the batch's ids.
static wf_gpu_rows create_on_gpu(const wf_run *run, const wf_click_batch *batch, size_t kind) {
    wf_table_mirror *mirror = run->inputs[TABLE]->data;
    if (added_on_gpu(mirror, kind) == 0)
        return (wf_gpu_rows){0};
    wf_gpu_table *table = kind == HEADS ? &mirror->table : &mirror->vectors;
    const wf_rows *host = kind == HEADS ? &mirror->host->rows : &mirror->host->clicks->vectors;
    const int32_t *added = kind == HEADS ? batch->heads.added : batch->vectors.added;
    wf_fresh_rows fresh = {.rows = wf_gpu_table_append(table, added_on_gpu(mirror, kind)),
                           .blank = table->blank,
                           .random_floats = host->init->kind == WF_INIT_RANDOM ? host->dim : 0,
                           .distribution = host->init->distribution,
                           .key = host->random_key};
    wf_run_sparse(run)->clicks->create(run->queue, batch, added, &fresh);
    wf_run_sparse(run)->rows->enter(run->queue, table->index, &fresh.rows);
    return fresh.rows;
}

static void commit_on_gpu(wf_run *run) {
    wf_table_mirror *mirror = run->inputs[TABLE]->data;
    const wf_table_policy *policy = &mirror->host->policy; // Only the host ends periods.
    mirror->steps++;
    if (wf_value_count(run->inputs[IDS]) == 0)
        return;
    wf_click_batch batch = batch_on_gpu(run);
    wf_click_step job = {.rule = *(const wf_click_rule *)run->node->attrs,
                         .dim = mirror->vectors.dim,
                         .gradient = run->inputs[GRADIENT]->data,
                         .new_heads = create_on_gpu(run, &batch, HEADS),
                         .period_at = policy->period_at,
                         .period = (uint32_t)policy->clock.periods};
    create_on_gpu(run, &batch, VECTORS);
    wf_run_sparse(run)->clicks->step(run->queue, &batch, &job);
}

static const wf_gpu_def update_on_gpu = {.accepts = counts_for_itself,
                                         .host_inputs = WF_BIT(STARTS),
                                         .may_fault = true,
                                         .run = run_on_gpu,
                                         .reserve = reserve_on_gpu,
                                         .commit = commit_on_gpu};

// ---- The op

static const wf_op update_op = {
    .name = "update_clicks",
    .inputs =
        WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"batch", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(wf_click_rule),
    .flags = WF_OP_UPDATES,
    .infer = wf_infer_update,
    .work = wf_update_work,
    .run = run_update,
    .reserve = reserve_update,
    .commit = commit_update,
    .gpu = &update_on_gpu,
};

wf_port wf_emit_click_update(wf_builder *builder, const wf_click_rule *rule, wf_port table,
                             wf_port note, wf_port label) {
    wf_table_gradient gradient =
        wf_emit_table_gradient(builder, note, wf_table_dim(table), WF_BY_PARTITION);
    const wf_node *distinct = gradient.distinct;
    bool is_alone = wf_builder_ranks(builder) == 1;
    size_t count = FIRST_BAGS + (is_alone ? distinct->input_count : 0);
    wf_port *inputs = wf_builder_alloc(builder, count, sizeof *inputs);
    const wf_port first[] = {table,
                             gradient.rows,
                             wf_node_port(distinct, WF_DISTINCT_IDS),
                             wf_node_port(distinct, WF_DISTINCT_STARTS),
                             wf_node_port(distinct, WF_DISTINCT_HOLDERS),
                             is_alone ? label : wf_emit_owners_counts(builder, distinct, label)};
    for (size_t i = 0; inputs && i < count; i++)
        inputs[i] = i < FIRST_BAGS ? first[i] : distinct->inputs[i - FIRST_BAGS];
    return wf_emit(builder, &update_op, rule, inputs, count);
}
