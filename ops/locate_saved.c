// `locate` for a hash table that is read in place. With no gradient to gather, searching for a
// repeated id again is cheaper than finding out that it is repeated, so this takes every entry.
#include "ops/lookup.h"
#include "ops/lookup_counts.h"
#include "ops/side_rows.h"
#include "ops/table.h"

// The last two are of an earlier search for the same bags in another table, if there is one.
enum { TABLE, BAGS, OTHER_TABLE, OTHER_NUMBERS };
enum { ROWS, INDEX, NUMBERS };
enum { TILE_ENTRIES = 1024 };

static wf_error *infer_locate(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[ROWS].type = wf_dense_type(WF_POINTER, WF_SHAPE(WF_RUNTIME_DIM));
    node->outputs[INDEX].type = wf_dense_type(WF_INT32, WF_SHAPE(WF_RUNTIME_DIM));
    node->outputs[NUMBERS].type = wf_dense_type(WF_INT64, WF_SHAPE(WF_RUNTIME_DIM));
    bool wide = wf_input_type(node, BAGS)->dtype == WF_ID128;
    return wf_table_check_key(node->inputs[TABLE], wide ? WF_ID128 : WF_ID);
}

// The arrays have an item for each entry.
typedef struct {
    const wf_embedding_table *table;
    const uint64_t *ids;
    const size_t *known_numbers; // or NULL
    size_t *numbers;
    float **rows;
    int32_t *index;
    wf_side_rows side;
} search;

static void stand_in_for_missing(const search *s, size_t begin, size_t end) {
    const wf_rows *rows = &s->table->rows;
    int32_t *missing = s->index + begin; // The index is written afterwards.
    size_t count = 0;
    for (size_t e = begin; e < end; e++) {
        missing[count] = (int32_t)e;
        count += s->rows[e] == NULL;
    }
    if (s->table->unseen_are_zeros)
        for (size_t i = 0; i < count; i++)
            s->rows[missing[i]] = rows->zeros;
    else
        wf_side_rows_start(&s->side, begin, s->ids, missing, count, s->rows);
}

static void search_tile(void *context, size_t begin, size_t end) {
    const search *s = context;
    const wf_saved_rows *saved = &s->table->rows.saved;
    const size_t *numbers = s->known_numbers ? s->known_numbers : s->numbers;
    if (!s->known_numbers)
        wf_saved_rows_number(saved, s->ids + begin * (saved->key == WF_ID128 ? 2 : 1), end - begin,
                             s->numbers + begin);
    wf_saved_rows_read(saved, numbers + begin, end - begin,
                       wf_row_room_from(s->side.widened, begin), (const float **)s->rows + begin);
    stand_in_for_missing(s, begin, end);
    for (size_t e = begin; e < end; e++)
        s->index[e] = (int32_t)e;
}

static const size_t *known_numbers(const wf_run *run) {
    if (run->node->input_count <= OTHER_TABLE)
        return NULL;
    const wf_embedding_table *own = run->inputs[TABLE]->data;
    const wf_embedding_table *other = run->inputs[OTHER_TABLE]->data;
    bool alike = wf_saved_rows_numbered_alike(&own->rows.saved, &other->rows.saved);
    return alike ? run->inputs[OTHER_NUMBERS]->data : NULL;
}

static wf_error *take_ids(const wf_run *run, size_t entries, const uint64_t **ids) {
    *ids = run->inputs[BAGS]->data;
    if (run->inputs[BAGS]->type.dtype != WF_INT32)
        return NULL;
    WF_TRY(wf_buffer_reserve(&run->scratch->extra, entries, sizeof **ids));
    wf_copy_ids(run->inputs[BAGS], run->scratch->extra.data);
    *ids = run->scratch->extra.data;
    return NULL;
}

static wf_error *run_locate(wf_run *run) {
    size_t entries = wf_value_entries(run->inputs[BAGS]);
    WF_TRY(wf_check_lookup_size(entries, wf_value_count(run->inputs[BAGS])));
    for (size_t i = ROWS; i <= NUMBERS; i++)
        WF_TRY(wf_run_alloc(run, i, &WF_SHAPE((int64_t)entries)));
    search s = {.table = run->inputs[TABLE]->data,
                .known_numbers = known_numbers(run),
                .numbers = run->outputs[NUMBERS].data,
                .rows = run->outputs[ROWS].data,
                .index = run->outputs[INDEX].data};
    WF_TRY(take_ids(run, entries, &s.ids));
    WF_TRY(wf_side_rows_reserve(&s.side, run, &s.table->rows, entries));
    wf_parallel_for(run->env->workers, entries, TILE_ENTRIES, search_tile, &s);
    return NULL;
}

static size_t locate_cost(const wf_run *run) {
    return wf_value_entries(run->inputs[BAGS]) * WF_ELEMENTS_A_CACHE_MISS;
}

// An id is read, a cache line of the index is fetched unless an earlier search has done that, and
// the row's place is written.
static wf_work locate_work(const wf_node_sizes *sizes) {
    size_t searched = sizes->node->input_count > OTHER_TABLE ? 0 : sizes->inputs[BAGS]->entries;
    return (wf_work){.bytes = wf_work_move(sizes).bytes + (double)(searched * WF_CACHE_LINE),
                     .items = (double)searched};
}

static void guess_entries(const wf_node_sizes *sizes, size_t output, wf_shape *shape) {
    (void)output;
    shape->dims[0] = (int64_t)sizes->inputs[BAGS]->entries;
}

static wf_table_traffic locate_lookups(const wf_run *run) {
    const wf_value *bags = run->inputs[BAGS];
    const size_t *numbers = known_numbers(run) ? known_numbers(run) : run->outputs[NUMBERS].data;
    return wf_count_lookups(bags->type.dtype == WF_INT32 ? run->scratch->extra.data : bags->data,
                            bags->type.dtype == WF_ID128, numbers, wf_value_entries(bags));
}

static const wf_op locate_op = {
    .name = "locate_saved",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE},
                        {"bags", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE},
                        {"other", WF_TAKES_ANYTHING, WF_ANY_NUMBER}),
    .outputs = WF_NAMES("rows", "index", "numbers"),
    .infer = infer_locate,
    .cost = locate_cost,
    .work = locate_work,
    .guess = guess_entries,
    .lookups = locate_lookups,
    .run = run_locate,
    .row_floats = wf_located_floats,
};

bool wf_is_saved_hash_table(wf_port table) {
    return table.node->op == &wf_embedding_table_op && table.node->is_frozen &&
           wf_port_type(table)->shape.dims[0] == WF_RUNTIME_DIM;
}

wf_located wf_emit_locate_saved(wf_builder *builder, wf_port table, wf_port bags) {
    const wf_node *node = wf_emit(builder, &locate_op, NULL, WF_PORTS(table, bags)).node;
    const wf_node *first = wf_first_reader(builder, node, BAGS);
    if (first != node)
        node = wf_emit(builder, &locate_op, NULL,
                       WF_PORTS(table, bags, first->inputs[TABLE], wf_node_port(first, NUMBERS)))
                   .node;
    return (wf_located){wf_node_port(node, ROWS), wf_node_port(node, INDEX)};
}
