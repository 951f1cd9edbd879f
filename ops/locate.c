#include <inttypes.h>

#include "ops/lookup.h"
#include "ops/table.h"

enum { TABLE, IDS, STARTS, INDEX, BAGS }; // The last two are for errors, and only of one lookup.

size_t wf_partition_grain(size_t ids) {
    enum { TILE_IDS = 512 };
    return wf_divide_up((size_t)WF_PARTITIONS * TILE_IDS, WF_MAX(ids, 1));
}

static wf_error *infer_locate(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[WF_LOCATE_ROWS].type = wf_dense_type(WF_POINTER, *wf_input_shape(node, IDS));
    node->outputs[WF_LOCATE_MISSING].type = wf_dense_type(WF_INT32, *wf_input_shape(node, IDS));
    node->outputs[WF_LOCATE_MISSING_COUNTS].type = wf_dense_type(WF_INT32, WF_SHAPE(WF_PARTITIONS));
    return NULL;
}

// The arrays are indexed alike, so a partition's part of each starts at starts[partition].
typedef struct {
    const wf_embedding_table *table;
    const wf_cpu_kernels *cpu;
    const uint64_t *ids;
    const int32_t *starts;
    float **rows;
    int32_t *missing, *missing_counts;
    uint64_t *keys; // these two only if new rows are random
    float *fresh;
} search;

static size_t list_missing(const search *s, size_t partition) {
    int32_t *missing = s->missing + s->starts[partition];
    size_t count = 0;
    for (int32_t u = s->starts[partition]; u < s->starts[partition + 1]; u++) {
        missing[count] = u;
        count += s->rows[u] == NULL;
    }
    s->missing_counts[partition] = (int32_t)count;
    return count;
}

// Reading creates no rows, so the weights that absent ids would start with are made on the side.
static void stand_in_for_missing(const search *s, size_t partition) {
    const wf_embedding_table *table = s->table;
    size_t start = (size_t)s->starts[partition];
    size_t count = list_missing(s, partition);
    const int32_t *missing = s->missing + start;
    if (!s->fresh) {
        for (size_t i = 0; i < count; i++)
            s->rows[missing[i]] = table->blank;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        s->keys[start + i] = wf_random(table->random_key, s->ids[missing[i]]);
        s->rows[missing[i]] = s->fresh + (start + i) * table->dim;
    }
    s->cpu->random_rows(&table->init->distribution, s->keys + start, count, table->dim,
                        s->fresh + start * table->dim);
}

static void search_partitions(void *context, size_t begin, size_t end) {
    const search *s = context;
    int32_t first = s->starts[begin];
    wf_table_find(&s->table->rows, s->ids + first, (size_t)(s->starts[end] - first),
                  s->rows + first);
    for (size_t partition = begin; partition < end; partition++)
        stand_in_for_missing(s, partition);
}

static wf_error *search_hashed(wf_run *run, search *s, size_t count) {
    if (s->table->init->kind == WF_INIT_RANDOM) {
        wf_buffer *fresh = &run->storage[WF_LOCATE_ROWS]->extra;
        WF_TRY(wf_buffer_reserve(fresh, count, s->table->dim * sizeof(float)));
        WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(uint64_t)));
        s->fresh = fresh->data;
        s->keys = run->scratch->data.data;
    }
    wf_parallel_for(run->env->workers, WF_PARTITIONS, wf_partition_grain(count), search_partitions,
                    s);
    return NULL;
}

WF_FAILS static wf_error *refuse_id(const search *s, uint64_t id) {
    return wf_fail(WF_BAD_DATA, "id %" PRId64 " is outside \"%s\", whose ids go from 0 to %zu",
                   (int64_t)id, s->table->name, s->table->rows.size - 1);
}

// There is an id outside the table. This names the first, and its row.
WF_FAILS static wf_error *refuse_first_outside(const wf_run *run, const search *s) {
    const int32_t *index = run->inputs[INDEX]->data;
    const wf_value *bags = run->inputs[BAGS];
    size_t entry = 0;
    while (s->ids[index[entry]] < s->table->rows.size)
        entry++;
    size_t bag = bags->offsets ? 0 : entry;
    while (bags->offsets && (size_t)bags->offsets[bag + 1] <= entry)
        bag++;
    return wf_error_set_row(refuse_id(s, s->ids[index[entry]]),
                            wf_row_of_element(&bags->type.shape, bag));
}

static wf_error *search_indexed(const wf_run *run, const search *s, size_t count) {
    const wf_table *table = &s->table->rows;
    for (size_t u = 0; u < count; u++) {
        if (s->ids[u] >= table->size)
            return run->node->input_count > BAGS ? refuse_first_outside(run, s)
                                                 : refuse_id(s, s->ids[u]);
        s->rows[u] = wf_table_row(table, s->ids[u]);
    }
    for (size_t partition = 0; partition < WF_PARTITIONS; partition++)
        s->missing_counts[partition] = 0;
    return NULL;
}

static wf_error *run_locate(wf_run *run) {
    WF_TRY(wf_run_alloc(run, WF_LOCATE_ROWS, wf_run_shape(run, IDS)));
    WF_TRY(wf_run_alloc(run, WF_LOCATE_MISSING, wf_run_shape(run, IDS)));
    WF_TRY(wf_run_alloc(run, WF_LOCATE_MISSING_COUNTS, &WF_SHAPE(WF_PARTITIONS)));
    search s = {.table = run->inputs[TABLE]->data,
                .cpu = run->env->cpu,
                .ids = run->inputs[IDS]->data,
                .starts = run->inputs[STARTS]->data,
                .rows = run->outputs[WF_LOCATE_ROWS].data,
                .missing = run->outputs[WF_LOCATE_MISSING].data,
                .missing_counts = run->outputs[WF_LOCATE_MISSING_COUNTS].data};
    size_t count = wf_value_count(run->inputs[IDS]);
    return s.table->rows.indexed ? search_indexed(run, &s, count) : search_hashed(run, &s, count);
}

static size_t locate_cost(const wf_run *run) {
    enum { ELEMENTS_A_CACHE_MISS = 16 };
    return wf_value_count(run->inputs[IDS]) * ELEMENTS_A_CACHE_MISS;
}

static const wf_op locate_op = {
    .name = "locate",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"ids", WF_TAKES_ID, WF_ONE},
                        {"starts", WF_TAKES_INTEGER, WF_ONE},
                        {"lookup", WF_TAKES_ANYTHING, WF_ANY_NUMBER}),
    .outputs = WF_NAMES("rows", "missing", "missing_counts"),
    .infer = infer_locate,
    .cost = locate_cost,
    .run = run_locate,
};

const wf_node *wf_emit_locate(wf_builder *builder, wf_port table, const wf_node *distinct) {
    bool one_lookup = distinct->input_count == 1;
    wf_port inputs[] = {
        table, wf_node_port(distinct, WF_DISTINCT_IDS), wf_node_port(distinct, WF_DISTINCT_STARTS),
        wf_node_port(distinct, WF_DISTINCT_INDEX), one_lookup ? distinct->inputs[0] : WF_NO_PORT};
    return wf_emit(builder, &locate_op, NULL, inputs, one_lookup ? BAGS + 1 : INDEX).node;
}
