#include "ops/table.h"

#include "ops/click_table.h"
#include "ops/rows_export.h"
#include "ops/table_access.h"
#include "ops/table_mirror.h"
#include "runtime/ranks/group.h"

typedef struct {
    wf_parameter parameter;
    int64_t dim, rows, shards;
    enum { KEY_ID, KEY_ID128 } key;
    enum { BY_MOD, BY_DIV } partition;
    enum { UNSEEN_INIT, UNSEEN_ZEROS } unseen;
    wf_table_rules rules;
} table_attrs;

wf_dtype wf_table_key(wf_port table) {
    bool wide = table.node->op == &wf_embedding_table_op &&
                ((const table_attrs *)table.node->attrs)->key == KEY_ID128;
    return wide ? WF_ID128 : WF_ID;
}

wf_ownership wf_table_ownership(const wf_node *table, size_t ranks) {
    const table_attrs *attrs = table->attrs;
    if (table->op != &wf_embedding_table_op || !attrs->rows)
        return (wf_ownership){WF_OWNED_BY_HASH, ranks, 0};
    return (wf_ownership){attrs->partition == BY_MOD ? WF_OWNED_BY_MOD : WF_OWNED_BY_DIV, ranks,
                          (uint64_t)attrs->rows};
}

wf_row_share wf_table_share(const wf_node *table, const wf_environment *env) {
    return wf_row_share_of(wf_table_ownership(table, wf_group_size(env->group)),
                           wf_group_rank(env->group));
}

bool wf_table_refuses_ids(wf_port table) {
    return !wf_rules_admit_all(&((const table_attrs *)table.node->attrs)->rules);
}

bool wf_table_has_periods(wf_port table) {
    return table.node->op != &wf_embedding_table_op ||
           ((const table_attrs *)table.node->attrs)->rules.expire_periods;
}

bool wf_table_may_be_twin(wf_port table) {
    const table_attrs *attrs = table.node->attrs;
    return table.node->op == &wf_embedding_table_op && !table.node->is_frozen && !attrs->rows &&
           attrs->key == KEY_ID && wf_rules_are_plain(&attrs->rules);
}

wf_error *wf_table_check_key(wf_port table, wf_dtype ids) {
    if ((ids == WF_ID128) == (wf_table_key(table) == WF_ID128))
        return NULL;
    return wf_fail(WF_BAD_GRAPH, "the ids are %s, but the \"key\" of \"%s\" is %s",
                   wf_dtype_name(ids), table.node->origin->name,
                   wf_dtype_name(wf_table_key(table)));
}

wf_error *wf_table_check_no_counts(wf_port table, const char *what) {
    if (table.node->op != &wf_click_table_op)
        return NULL;
    return wf_fail(WF_BAD_GRAPH, "%s cannot be used on the click table \"%s\"", what,
                   table.node->origin->name);
}

static wf_error *check_attrs(table_attrs *attrs) {
    WF_TRY(wf_rules_check(&attrs->rules));
    if (attrs->rows && attrs->key == KEY_ID128)
        return wf_fail(WF_BAD_GRAPH, "a table with \"rows\" cannot have 128-bit ids");
    if (attrs->rows && !wf_rules_are_plain(&attrs->rules))
        return wf_fail(
            WF_BAD_GRAPH,
            "a table with \"rows\" has all of them, and cannot admit, expire or evict any");
    return NULL;
}

static wf_error *infer_table(wf_node *node, wf_arena *arena) {
    table_attrs *attrs = node->attrs;
    wf_parameter *parameter = &attrs->parameter;
    wf_shape shape = WF_SHAPE(attrs->rows ? attrs->rows : WF_RUNTIME_DIM, attrs->dim);
    WF_TRY(check_attrs(attrs));
    WF_TRY(wf_shape_check_size(&shape));
    parameter->init = (wf_init){WF_INIT_RANDOM, .distribution = {WF_NORMAL, 0, 0.01F}};
    if (parameter->init_json)
        WF_TRY(wf_error_wrap(wf_init_read(parameter->init_json, &shape, arena, &parameter->init),
                             "\"init\""));
    node->outputs[0].type = (wf_type){WF_TABLE, WF_FLOAT32, shape};
    return NULL;
}

static wf_error *add_planes(wf_rows *rows, const wf_node *node) {
    const wf_parameter *parameter = node->attrs;
    for (size_t i = 0; i < wf_parameter_plane_count(node); i++) {
        wf_plane plane = {.name = wf_parameter_plane_name(node, i),
                          .width = i > 0 && parameter->slots[i - 1].per_row ? 1 : rows->dim,
                          .initial = wf_parameter_plane_init(node, i)->number};
        WF_TRY(wf_rows_add_plane(rows, NULL, plane, NULL));
    }
    return NULL;
}

static void adopt(const wf_embedding_table *table, size_t slot, float *row) {
    const wf_rows *rows = &table->rows;
    wf_slot_adopt(&table->parameter->slots[slot], row, row + rows->planes[slot + 1].offset,
                  rows->dim, rows->dim);
}

void wf_table_adopt(const wf_embedding_table *table, float *row) {
    for (size_t slot = 0; slot < table->parameter->slot_count; slot++)
        adopt(table, slot, row);
}

static void adopt_saved(const wf_embedding_table *table, const wf_tensor_file *saved) {
    for (size_t slot = 0; slot < table->parameter->slot_count; slot++)
        if (wf_slot_must_adopt(&table->parameter->slots[slot], saved))
            for (size_t r = 0; r < table->rows.table.size; r++)
                adopt(table, slot, wf_rows_at(&table->rows, r));
}

static wf_error *create_table(void *state, const wf_node *node, const wf_environment *env,
                              const wf_tensor_file *saved) {
    wf_embedding_table *table = state;
    const table_attrs *attrs = node->attrs;
    if (saved)
        WF_TRY(wf_click_check_not_saved(node, saved));
    table->parameter = &attrs->parameter;
    // By `div`, shards are consecutive runs of ids, which is how they lie anyway.
    table->rows = (wf_rows){
        .name = node->name,
        .dim = (size_t)attrs->dim,
        .key = wf_table_key(wf_node_port(node, 0)),
        .fixed_rows = (size_t)attrs->rows,
        .share = wf_table_share(node, env),
        .shards = (size_t)attrs->shards,
        .interleave = attrs->rows && attrs->partition == BY_MOD ? (size_t)attrs->shards : 0,
        .homes = wf_homes_of_state(env, node),
        .init = &attrs->parameter.init,
        .random_key = wf_node_random_key(node, env->seed)};
    table->unseen_are_zeros = attrs->unseen == UNSEEN_ZEROS || !wf_rules_admit_all(&attrs->rules);
    WF_TRY(add_planes(&table->rows, node));
    WF_TRY(wf_policy_open(&table->policy, &attrs->rules, &table->rows, env, saved));
    if (!env->read_only)
        adopt_saved(table, saved);
    if (wf_rules_admit_all(&attrs->rules))
        return NULL;
    return wf_arena_alloc(&table->rows.memory, &table->spare_rows, WF_PARTITIONS,
                          table->rows.stride * sizeof(float));
}

static wf_footprint measure_table(const wf_node *node) {
    const table_attrs *attrs = node->attrs;
    size_t floats = (size_t)attrs->dim;
    for (size_t slot = 0; slot < attrs->parameter.slot_count; slot++)
        floats += attrs->parameter.slots[slot].per_row ? 1 : (size_t)attrs->dim;
    size_t row = floats * sizeof(float) + (attrs->key == KEY_ID128 ? sizeof(wf_id128) : 0);
    return attrs->rows ? (wf_footprint){.bytes = (size_t)attrs->rows * row,
                                        .shards = (size_t)WF_MIN(attrs->shards, attrs->rows)}
                       : wf_rules_footprint(&attrs->rules, row);
}

static void destroy_table(void *state) {
    wf_embedding_table *table = state;
    wf_policy_free(&table->policy);
    wf_rows_free(&table->rows);
}

static wf_error *save_table(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    (void)node;
    const wf_embedding_table *table = state;
    if (wf_tensor_writer_form(writer)->for_serving)
        return wf_rows_export(&table->rows, writer);
    WF_TRY(wf_rows_save(&table->rows, writer));
    return wf_policy_save(&table->policy, writer);
}

wf_table_health wf_table_health_of(const void *state) {
    wf_table_facts facts = wf_table_describe(state);
    return (wf_table_health){facts.rows, facts.bytes,
                             ((const wf_embedding_table *)state)->rows.table.removed};
}

void wf_table_output(wf_run *run, size_t dim) {
    wf_embedding_table *table = run->state;
    run->outputs[0].type.shape = WF_SHAPE((int64_t)table->rows.table.size, (int64_t)dim);
    run->outputs[0].data = table;
}

static wf_error *run_table(wf_run *run) {
    wf_table_output(run, ((const wf_embedding_table *)run->state)->rows.dim);
    return NULL;
}

// Rules act only in training.
static bool fits_a_gpu(const wf_node *node) {
    const table_attrs *attrs = node->attrs;
    return attrs->key == KEY_ID && (node->is_frozen || wf_rules_are_plain(&attrs->rules));
}

size_t wf_located_floats(const wf_node *node) {
    return (size_t)wf_table_dim(node->inputs[0]);
}

static const wf_field table_fields[] = {
    WF_FIELD(table_attrs, dim, COUNT, "The length of a row.", .required = true),
    WF_FIELD(table_attrs, rows, COUNT,
             "Makes the table an array, for the ids from 0 to one below this."),
    WF_FIELD(table_attrs, key, CHOICE, "A hash table's ids.", .fallback = "\"id\"",
             .choices = WF_NAMES("id", "id128")),
    WF_FIELD_AS("init", table_attrs, parameter.init_json, JSON,
                WF_INIT_DOC " The default is `normal` with a `stddev` of 0.01.",
                .form = &wf_init_form),
    WF_FIELD_AS("trainable", table_attrs, parameter.trainable, BOOL,
                "Whether optimizers update it.", .fallback = "true"),
    WF_FIELD(table_attrs, unseen, CHOICE,
             "What an id without a row reads as in runs that do not train the table: the row it "
             "would start with, or zeros.",
             .fallback = "\"init\"", .choices = WF_NAMES("init", "zeros")),
    WF_FIELD(table_attrs, shards, COUNT,
             "How many runs of memory an array's rows lie in, which are dealt to the NUMA nodes. "
             "It changes no result.",
             .fallback = "1"),
    WF_FIELD(table_attrs, partition, CHOICE,
             "How an array's ids are dealt to the shards, and to a group's ranks: in turn, or in "
             "consecutive runs.",
             .fallback = "\"mod\"", .choices = WF_NAMES("mod", "div")),
    WF_FIELD_AS("admit_probability", table_attrs, rules.admit_probability, NON_NEGATIVE,
                "The chance that a step gives an absent id a row.", .fallback = "1"),
    WF_FIELD_AS("admit_count", table_attrs, rules.admit_count, COUNT,
                "An id gets a row once this many steps have seen it; at most 255.",
                .fallback = "1"),
    WF_FIELD_AS("admit_bytes", table_attrs, rules.admit_bytes, COUNT,
                "The size of the filter that counts them.", .fallback = "16777216"),
    WF_FIELD_AS("expire_steps", table_attrs, rules.expire_steps, COUNT,
                "Removes rows that none of the last so many steps has updated."),
    WF_FIELD_AS("expire_every", table_attrs, rules.expire_every, COUNT,
                "The steps between those removals; by default, an eighth of `expire_steps`."),
    WF_FIELD_AS(
        "expire_periods", table_attrs, rules.expire_periods, COUNT,
        "Removes rows once more than this many periods have ended since their last update."),
    WF_FIELD_AS("period_steps", table_attrs, rules.period_steps, COUNT,
                "Ends a period after every so many steps, as `shrink` does."),
    WF_FIELD_AS(
        "max_bytes", table_attrs, rules.max_bytes, COUNT,
        "Keeps the table within this much memory, by evicting the rows updated longest ago."),
    {0},
};

const wf_op wf_embedding_table_op = {
    .name = "embedding_table",
    .family = "State",
    .doc = "A row of floats for each id. Without `rows` it is a hash table, in which every id gets "
           "a row of its own "
           "when it is first trained. Nodes that name one table share it.",
    .attrs = table_fields,
    .attrs_size = sizeof(table_attrs),
    .infer = infer_table,
    .run = run_table,
    .gpu = &(const wf_gpu_def){.accepts = fits_a_gpu, .run = wf_table_output_mirror},
    .state = &(const wf_state_def){.size = sizeof(wf_embedding_table),
                                   .create = create_table,
                                   .destroy = destroy_table,
                                   .save = save_table,
                                   .health = wf_table_health_of,
                                   .footprint = measure_table,
                                   .mirror = &wf_table_mirror_def},
};

// ---- Upkeep

wf_error *wf_table_reserve_upkeep(wf_embedding_table *table, size_t more) {
    WF_TRY(wf_policy_reserve(&table->policy, more));
    return table->clicks ? wf_click_reserve_shrink(table, more) : NULL;
}

void wf_table_end_period(wf_embedding_table *table, wf_workers *workers) {
    uint32_t *doomed = wf_policy_end_period(&table->policy);
    if (table->clicks)
        wf_click_shrink(table, doomed, workers);
    else
        wf_table_remove(&table->rows.table, doomed, workers);
}

void wf_table_end_step(wf_embedding_table *table, wf_workers *workers) {
    if (wf_policy_end_step(&table->policy, workers))
        wf_table_end_period(table, workers);
}
