#include "ops/table.h"

#include <string.h>

#include "ops/registry.h"

typedef struct {
    wf_parameter parameter;
    int64_t dim, rows;
    const char *ids_name; // in a saved model
} table_attrs;

static wf_error *infer_table(wf_node *node, wf_arena *arena) {
    table_attrs *attrs = node->attrs;
    wf_parameter *parameter = &attrs->parameter;
    wf_shape shape = WF_SHAPE(attrs->rows ? attrs->rows : WF_RUNTIME_DIM, attrs->dim);
    WF_TRY(wf_shape_check_size(&shape));
    parameter->init = (wf_init){WF_INIT_RANDOM, .distribution = {WF_NORMAL, 0, 0.01F}};
    if (parameter->init_json)
        WF_TRY(wf_error_wrap(wf_init_read(parameter->init_json, &shape, arena, &parameter->init),
                             "\"init\""));
    node->outputs[0].type = (wf_type){WF_TABLE, WF_FLOAT32, shape};
    return wf_arena_format(arena, &attrs->ids_name, "%s:ids", node->name);
}

static wf_shape plane_shape(const wf_embedding_table *table) {
    return WF_SHAPE((int64_t)table->rows.size, (int64_t)table->dim);
}

static wf_error *make_blank(wf_embedding_table *table, const wf_node *node) {
    WF_TRY(WF_NEW(&table->blank, table->rows.stride));
    for (size_t plane = 0; plane < wf_parameter_plane_count(node); plane++)
        wf_fill_floats(table->blank + plane * table->dim, table->dim,
                       wf_parameter_plane_init(node, plane)->number);
    return NULL;
}

static wf_error *restore_ids(wf_embedding_table *table, const table_attrs *attrs,
                             const wf_environment *env, const wf_tensor_file *saved) {
    if (table->rows.indexed == wf_tensor_file_has(saved, attrs->ids_name))
        return wf_fail(WF_BAD_MODEL, "the table was saved %s \"rows\"",
                       table->rows.indexed ? "without" : "with");
    if (table->rows.indexed)
        return NULL;
    wf_type type = wf_dense_type(WF_ID, WF_SHAPE(WF_RUNTIME_DIM));
    wf_value ids;
    WF_TRY(wf_tensor_file_get(saved, attrs->ids_name, &type, &ids));
    return wf_table_restore(&table->rows, ids.data, wf_value_count(&ids), env->workers);
}

typedef struct {
    const wf_embedding_table *table;
    size_t offset;
    const float *values;
    size_t step; // from one row's values to the next; 0 repeats one row
} plane_copy;

static void copy_to_rows(void *context, size_t begin, size_t end) {
    const plane_copy *copy = context;
    for (size_t r = begin; r < end; r++)
        memcpy(wf_table_row(&copy->table->rows, r) + copy->offset, copy->values + r * copy->step,
               copy->table->dim * sizeof(float));
}

static wf_error *fill_plane(const wf_embedding_table *table, const wf_node *node, size_t plane,
                            const wf_environment *env, const wf_tensor_file *saved) {
    const wf_table *rows = &table->rows;
    wf_shape shape = plane_shape(table);
    plane_copy copy = {table, plane * table->dim, NULL, table->dim};
    WF_TRY(wf_parameter_saved_plane(node, plane, &shape, saved, &copy.values));
    if (!copy.values && plane == 0) { // Only an indexed table starts with rows.
        wf_matrix weights = {wf_table_row(rows, 0), rows->size, table->dim, rows->stride};
        wf_init_fill(table->init, table->random_key, env, &weights);
        return NULL;
    }
    if (!copy.values)
        copy = (plane_copy){table, copy.offset, table->blank + copy.offset, 0};
    wf_parallel_for(env->workers, rows->size, wf_grain(table->dim), copy_to_rows, &copy);
    return NULL;
}

static wf_error *create_table(void *state, const wf_node *node, const wf_environment *env,
                              const wf_tensor_file *saved) {
    wf_embedding_table *table = state;
    const table_attrs *attrs = node->attrs;
    *table = (wf_embedding_table){.dim = (size_t)attrs->dim,
                                  .name = node->name,
                                  .init = &attrs->parameter.init,
                                  .random_key = wf_node_random_key(node, env->seed)};
    size_t planes = wf_parameter_plane_count(node);
    WF_TRY(wf_table_init(&table->rows, planes * table->dim, (size_t)attrs->rows));
    WF_TRY(make_blank(table, node));
    if (saved)
        WF_TRY(restore_ids(table, attrs, env, saved));
    for (size_t plane = 0; plane < planes; plane++)
        WF_TRY(fill_plane(table, node, plane, env, saved));
    return NULL;
}

static void destroy_table(void *state) {
    wf_embedding_table *table = state;
    wf_table_free(&table->rows);
    wf_free(table->blank);
}

static wf_error *write_plane(wf_tensor_sink *sink, const void *state, size_t plane) {
    const wf_embedding_table *table = state;
    for (size_t r = 0; r < table->rows.size; r++) {
        const float *values = wf_table_row(&table->rows, r) + plane * table->dim;
        WF_TRY(wf_parameter_check_saved(table->name, values, plane == 0 ? table->dim : 0));
        WF_TRY(wf_tensor_sink_write(sink, values, table->dim * sizeof *values));
    }
    return NULL;
}

static wf_error *write_ids(wf_tensor_sink *sink, const void *state, size_t count) {
    const wf_embedding_table *table = state;
    uint64_t *ids = NULL;
    WF_TRY(wf_pages_alloc(&ids, count, sizeof *ids));
    wf_table_list_ids(&table->rows, ids);
    wf_error *error = wf_tensor_sink_write(sink, ids, count * sizeof *ids);
    wf_pages_free(ids, count * sizeof *ids);
    return error;
}

static wf_error *save_table(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    const wf_embedding_table *table = state;
    const table_attrs *attrs = node->attrs;
    wf_type plane_type = wf_dense_type(WF_FLOAT32, plane_shape(table));
    wf_type ids_type = wf_dense_type(WF_ID, WF_SHAPE((int64_t)table->rows.size));
    for (size_t plane = 0; plane < wf_parameter_plane_count(node); plane++)
        WF_TRY(wf_tensor_writer_add(writer, wf_parameter_plane_name(node, plane), &plane_type,
                                    write_plane, table, plane));
    if (table->rows.indexed)
        return NULL;
    return wf_tensor_writer_add(writer, attrs->ids_name, &ids_type, write_ids, table,
                                table->rows.size);
}

static wf_error *run_table(wf_run *run) {
    run->outputs[0].type.shape = plane_shape(run->state);
    run->outputs[0].data = run->state;
    return NULL;
}

const wf_op wf_embedding_table_op = {
    .name = "embedding_table",
    .family = "State",
    .doc = "A row of floats for each id. Without `rows` it is a hash table in which every 64-bit "
           "id gets a "
           "row of its own when it is first trained; until then the id reads as the row it would "
           "start "
           "with. Nodes that name one table share it.",
    .attrs =
        (const wf_field[]){
            WF_FIELD(table_attrs, dim, COUNT, "The length of a row.", .required = true),
            WF_FIELD(table_attrs, rows, COUNT,
                     "Makes the table an array, for the ids from 0 to one below this."),
            WF_FIELD_AS("init", table_attrs, parameter.init_json, JSON,
                        WF_INIT_DOC " The default is `normal` with a `stddev` of 0.01."),
            WF_FIELD_AS("trainable", table_attrs, parameter.trainable, BOOL,
                        "Whether optimizers update it.", .fallback = "true"),
            {0},
        },
    .attrs_size = sizeof(table_attrs),
    .infer = infer_table,
    .run = run_table,
    .state = &(const wf_state_def){sizeof(wf_embedding_table), create_table, destroy_table,
                                   save_table, NULL},
};

static wf_error *infer_size(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_INT64, WF_SCALAR);
    return NULL;
}

static wf_error *run_size(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    *(int64_t *)run->outputs[0].data = wf_run_shape(run, 0)->dims[0];
    return NULL;
}

static const wf_op table_size_op = {
    .name = "table_size",
    .family = "State",
    .doc = "The number of rows or entries that a table holds, as an int64 scalar. A vocabulary "
           "also counts the indices of its mask and unknown tokens.",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE | WF_TAKES_LOOKUP, WF_ONE}),
    .infer = infer_size,
    .run = run_size,
};

const wf_op *const wf_table_ops[] = {&wf_embedding_table_op, &table_size_op, NULL};
