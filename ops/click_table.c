#include "ops/click_table.h"

#include <string.h>

#include "base/text.h"
#include "ops/lookup.h"
#include "ops/rows_export.h"

#define VECTORS_NAME "%s:vectors"

typedef struct {
    wf_embedding_table table; // first, so that the state is a table's
    wf_click_rows clicks;
} click_table;

static wf_error *infer_click_table(wf_node *node, wf_arena *arena) {
    wf_click_attrs *attrs = node->attrs;
    wf_shape vectors = WF_SHAPE(WF_RUNTIME_DIM, attrs->dim);
    attrs->rules.admit_probability = 1;
    WF_TRY(wf_rules_check(&attrs->rules));
    if (attrs->decay > 1)
        return wf_fail(WF_BAD_GRAPH, "\"decay\" cannot be above 1");
    attrs->init = (wf_init){WF_INIT_RANDOM, .distribution = {WF_UNIFORM, -1e-4F, 2e-4F}};
    if (attrs->init_json)
        WF_TRY(wf_error_wrap(wf_init_read(attrs->init_json, &vectors, arena, &attrs->init),
                             "\"init\""));
    node->outputs[0].type =
        (wf_type){WF_TABLE, WF_FLOAT32, WF_SHAPE(WF_RUNTIME_DIM, WF_CLICK_HEAD + attrs->dim)};
    return NULL;
}

static wf_error *add_planes(wf_rows *rows) {
    WF_TRY(wf_rows_add_plane(
        rows, NULL, (wf_plane){rows->name, .width = rows->dim, .initial = rows->init->number},
        NULL));
    return wf_rows_add_plane(rows, "squares", (wf_plane){.width = 1}, NULL);
}

static wf_error *create_click_table(void *state, const wf_node *node, const wf_environment *env,
                                    const wf_tensor_file *saved) {
    static const wf_init zero = {.kind = WF_INIT_FILL};
    click_table *self = state;
    const wf_click_attrs *attrs = node->attrs;
    wf_rows *vectors = &self->clicks.vectors;
    self->table.clicks = &self->clicks;
    self->clicks.attrs = attrs;
    self->table.rows = (wf_rows){.name = node->name,
                                 .dim = WF_CLICK_HEAD,
                                 .key = WF_ID,
                                 .share = wf_table_share(node, env),
                                 .homes = wf_homes_of_state(env, node),
                                 .init = &zero,
                                 .holds_counts = true};
    *vectors = (wf_rows){.dim = (size_t)attrs->dim,
                         .key = WF_ID,
                         .share = self->table.rows.share,
                         .homes = self->table.rows.homes,
                         .init = &attrs->init,
                         .random_key = wf_node_random_key(node, env->seed)};
    WF_TRY(wf_arena_format(&vectors->memory, &vectors->name, VECTORS_NAME, node->name));
    WF_TRY(add_planes(&self->table.rows));
    WF_TRY(add_planes(vectors));
    WF_TRY(wf_policy_open(&self->table.policy, &attrs->rules, &self->table.rows, env, saved));
    return wf_rows_open(vectors, env, saved);
}

wf_error *wf_click_check_not_saved(const wf_node *node, const wf_tensor_file *saved) {
    wf_text text = {0};
    char *name = NULL;
    wf_text_format(&text, VECTORS_NAME, node->name);
    WF_TRY(wf_text_finish(&text, &name));
    bool found = wf_tensor_file_has(saved, name);
    wf_free(name);
    return found ? wf_fail(WF_BAD_MODEL, "it was saved as a click_table") : NULL;
}

// For an id that has earned its vector. Both of its rows end in a sum of squares.
static wf_footprint measure_click_table(const wf_node *node) {
    const wf_click_attrs *attrs = node->attrs;
    size_t floats = WF_CLICK_HEAD + 1 + (size_t)attrs->dim + 1;
    return wf_rules_footprint(&attrs->rules, floats * sizeof(float) + WF_MOST_INDEX_BYTES_AN_ID);
}

static void destroy_click_table(void *state) {
    click_table *self = state;
    wf_embedding_table_op.state->destroy(&self->table);
    wf_rows_free(&self->clicks.vectors);
    wf_buffer_free(&self->clicks.vector_ids);
}

static wf_error *save_click_table(const void *state, const wf_node *node,
                                  wf_tensor_writer *writer) {
    const click_table *self = state;
    WF_TRY(wf_embedding_table_op.state->save(&self->table, node, writer));
    return wf_tensor_writer_form(writer)->for_serving
               ? wf_rows_export(&self->clicks.vectors, writer)
               : wf_rows_save(&self->clicks.vectors, writer);
}

static wf_error *run_click_table(wf_run *run) {
    wf_table_output(run, (size_t)wf_table_dim(wf_node_port(run->node, 0)));
    return NULL;
}

// Periods end on the host, so they cannot end within a GPU's steps.
static bool fits_a_gpu(const wf_node *node) {
    return node->is_frozen || !((const wf_click_attrs *)node->attrs)->rules.period_steps;
}

static const wf_field click_fields[] = {
    WF_FIELD(wf_click_attrs, dim, COUNT, "The length of the vector.", .required = true),
    WF_FIELD_AS(
        "init", wf_click_attrs, init_json, JSON,
        "How a vector starts, as in `embedding_table`. The default is uniform within ±0.0001.",
        .form = &wf_init_form),
    WF_FIELD(wf_click_attrs, trainable, BOOL,
             "Whether `click_adagrad` updates it, counts included.", .fallback = "true"),
    WF_FIELD(wf_click_attrs, nonclick_worth, NON_NEGATIVE,
             "What a show without a click adds to an id's score.", .fallback = "0.1"),
    WF_FIELD(wf_click_attrs, click_worth, NON_NEGATIVE, "What a click adds to it.",
             .fallback = "1"),
    WF_FIELD(wf_click_attrs, vector_score, NON_NEGATIVE,
             "The score at which an id gets its vector.", .fallback = "10"),
    WF_FIELD(wf_click_attrs, decay, NON_NEGATIVE,
             "What the end of a period multiplies shows and clicks by.", .fallback = "0.98"),
    WF_FIELD(wf_click_attrs, min_score, NON_NEGATIVE, "It then removes the ids with a lower score.",
             .fallback = "0.8"),
    WF_FIELD_AS("expire_periods", wf_click_attrs, rules.expire_periods, COUNT,
                "And those unseen for more periods than this.", .fallback = "30"),
    WF_FIELD_AS("period_steps", wf_click_attrs, rules.period_steps, COUNT,
                "Ends a period after every so many steps, as `shrink` does."),
    {0},
};

const wf_op wf_click_table_op = {
    .name = "click_table",
    .family = "State",
    .doc = "A hash table whose rows read as [shows, clicks, weight, vector...], and which "
           "`click_adagrad` trains. "
           "An id's vector is zeros, and takes no memory, until its score earns it one. An absent "
           "id reads as zeros.",
    .attrs = click_fields,
    .attrs_size = sizeof(wf_click_attrs),
    .infer = infer_click_table,
    .run = run_click_table,
    .gpu = &(const wf_gpu_def){.accepts = fits_a_gpu, .run = wf_table_output_mirror},
    .state = &(const wf_state_def){.size = sizeof(click_table),
                                   .create = create_click_table,
                                   .destroy = destroy_click_table,
                                   .save = save_click_table,
                                   .health = wf_table_health_of,
                                   .footprint = measure_click_table,
                                   .mirror = &wf_table_mirror_def},
};

// ---- Reading

void wf_click_read(const wf_embedding_table *table, const uint64_t *ids, size_t count,
                   float **found, float *out) {
    const wf_rows *vectors = &table->clicks->vectors;
    size_t stride = WF_CLICK_HEAD + vectors->dim;
    wf_rows_read(vectors, ids, count, (wf_row_room){out + WF_CLICK_HEAD, stride}, found);
    wf_rows_read(&table->rows, ids, count, (wf_row_room){out, stride}, found);
}

enum { TABLE, IDS, STARTS, INDEX };

static wf_error *infer_locate(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_POINTER, *wf_input_shape(node, IDS));
    return wf_table_check_key(node->inputs[TABLE], wf_input_type(node, IDS)->dtype);
}

static void assemble_rows(void *context, size_t first_partition, size_t end_partition) {
    const wf_run *run = context;
    const int32_t *starts = run->inputs[STARTS]->data;
    size_t begin = (size_t)starts[first_partition];
    size_t end = (size_t)starts[end_partition];
    size_t dim = (size_t)wf_run_shape(run, TABLE)->dims[1];
    float **rows = run->outputs[0].data;
    float *values = run->storage[0]->extra.data;
    wf_click_read(run->inputs[TABLE]->data, (const uint64_t *)run->inputs[IDS]->data + begin,
                  end - begin, rows + begin, values + begin * dim);
    int32_t misses = 0;
    for (size_t u = begin; u < end; u++) {
        misses += rows[u] == NULL;
        rows[u] = values + u * dim;
    }
    for (size_t partition = first_partition; partition < end_partition; partition++)
        ((int32_t *)run->scratch->data.data)[partition] = partition == first_partition ? misses : 0;
}

static wf_error *reserve_located(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, IDS)));
    WF_TRY(wf_buffer_reserve(&run->storage[0]->extra, wf_value_count(run->inputs[IDS]),
                             (size_t)wf_run_shape(run, TABLE)->dims[1] * sizeof(float)));
    return wf_buffer_reserve(&run->scratch->data, WF_PARTITIONS, sizeof(int32_t)); // the misses
}

static wf_error *run_locate(wf_run *run) {
    const wf_embedding_table *table = run->inputs[TABLE]->data;
    WF_TRY(reserve_located(run));
    wf_table_for_partitions(&table->rows.table, run->env->workers,
                            wf_partition_grain(wf_value_count(run->inputs[IDS])), assemble_rows,
                            run);
    return NULL;
}

// The scratch is on the host, so the misses are counted beside the rows.
static wf_error *locate_on_gpu(wf_run *run) {
    const wf_accelerator *accelerator = wf_run_accelerator(run);
    wf_buffer *misses = &run->storage[0]->offsets;
    WF_TRY(reserve_located(run));
    WF_TRY(wf_buffer_reserve(misses, 1, sizeof(int32_t)));
    memset(run->scratch->data.data, 0, WF_PARTITIONS * sizeof(int32_t));
    wf_gpu_clicks table = wf_gpu_clicks_of(run->inputs[TABLE]->data);
    wf_gpu_search wanted = {run->inputs[IDS]->data, wf_value_count(run->inputs[IDS]),
                            run->outputs[0].data};
    accelerator->zero(run->queue, misses->data, sizeof(int32_t));
    wf_run_sparse(run)->clicks->read(run->queue, &table, &wanted, run->storage[0]->extra.data,
                                     misses->data);
    accelerator->copy(run->queue, WF_FROM_GPU, run->scratch->data.data, misses->data,
                      sizeof(int32_t));
    return NULL;
}

// Each id is searched for among the heads and the vectors, and its row is put together on the side.
static wf_work locate_work(const wf_node_sizes *sizes) {
    double ids = (double)sizes->inputs[IDS]->entries;
    double floats = ids * (double)sizes->inputs[TABLE]->shape.dims[1];
    return (wf_work){.bytes = 2 * floats * sizeof(float), .items = 2 * ids};
}

static wf_table_traffic locate_lookups(const wf_run *run) {
    const int32_t *misses = run->scratch->data.data;
    wf_table_traffic traffic = {.ids = wf_value_count(run->inputs[INDEX]),
                                .distinct = wf_value_count(run->inputs[IDS])};
    for (size_t partition = 0; partition < WF_PARTITIONS; partition++)
        traffic.misses += (uint64_t)misses[partition];
    return traffic;
}

static const wf_op locate_op = {
    .name = "locate_clicks",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"ids", WF_TAKES_ANY_IDS, WF_ONE},
                        {"starts", WF_TAKES_INTEGER, WF_ONE}, {"index", WF_TAKES_INTEGER, WF_ONE}),
    .infer = infer_locate,
    .work = locate_work,
    .lookups = locate_lookups,
    .run = run_locate,
    .gpu = &(const wf_gpu_def){.host_inputs = WF_BIT(STARTS), .stages = true, .run = locate_on_gpu},
    .row_floats = wf_located_floats,
};

const wf_node *wf_emit_click_locate(wf_builder *builder, wf_port table, const wf_node *distinct) {
    return wf_emit(builder, &locate_op, NULL,
                   WF_PORTS(table, wf_node_port(distinct, WF_DISTINCT_IDS),
                            wf_node_port(distinct, WF_DISTINCT_STARTS),
                            wf_node_port(distinct, WF_DISTINCT_INDEX)))
        .node;
}

// ---- Shrinking

wf_error *wf_click_reserve_shrink(wf_embedding_table *table, size_t more) {
    wf_click_rows *clicks = table->clicks;
    size_t vectors = clicks->vectors.table.size + more;
    WF_TRY(wf_buffer_extend(&table->policy.doomed, vectors, sizeof(uint32_t)));
    return wf_buffer_reserve(&clicks->vector_ids, vectors, sizeof(uint64_t));
}

static void remove_orphaned_vectors(wf_embedding_table *table, uint32_t *doomed,
                                    wf_workers *workers) {
    wf_table *vectors = &table->clicks->vectors.table;
    uint64_t *ids = table->clicks->vector_ids.data;
    wf_table_list_ids(vectors, ids);
    for (size_t r = 0; r < vectors->size; r++) {
        float *head = NULL;
        wf_table_find(&table->rows.table, &ids[r], 1, &head);
        doomed[r] = head == NULL;
    }
    wf_table_remove(vectors, doomed, workers);
}

void wf_click_shrink(wf_embedding_table *table, uint32_t *doomed, wf_workers *workers) {
    const wf_click_attrs *attrs = table->clicks->attrs;
    for (size_t r = 0; r < table->rows.table.size; r++) {
        float *head = wf_rows_at(&table->rows, r);
        head[WF_SHOWS] *= attrs->decay;
        head[WF_CLICKS] *= attrs->decay;
        doomed[r] |= wf_click_score(attrs, head[WF_SHOWS], head[WF_CLICKS]) < attrs->min_score;
    }
    wf_table_remove(&table->rows.table, doomed, workers);
    remove_orphaned_vectors(table, doomed, workers);
}
