#include <string.h>

#include "backends/cpu/table_twins.h"
#include "ops/click_table.h"
#include "ops/lookup.h"
#include "ops/side_rows.h"
#include "ops/table_mirror.h"

enum { TABLE, IDS, STARTS, INDEX, BAGS };    // BAGS is for errors, and only of one lookup.
enum { LEADER = INDEX + 1, LEADERS_PLACES }; // A locate that follows another has these after INDEX.

static const wf_op locate_op;

typedef struct {
    bool follows;
} locate_attrs;

static bool follows(const wf_node *node) {
    return ((const locate_attrs *)node->attrs)->follows;
}

size_t wf_partition_grain(size_t ids) {
    enum { TILE_IDS = 1024 };
    return wf_divide_up((size_t)WF_PARTITIONS * TILE_IDS, WF_MAX(ids, 1));
}

static wf_error *infer_locate(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[WF_LOCATE_ROWS].type = wf_dense_type(WF_POINTER, *wf_input_shape(node, IDS));
    node->outputs[WF_LOCATE_MISSING].type = wf_dense_type(WF_INT32, *wf_input_shape(node, IDS));
    node->outputs[WF_LOCATE_MISSING_COUNTS].type = wf_dense_type(WF_INT32, WF_SHAPE(WF_PARTITIONS));
    node->outputs[WF_LOCATE_PLACES].type = node->outputs[WF_LOCATE_MISSING].type;
    return wf_table_check_key(node->inputs[TABLE], wf_input_type(node, IDS)->dtype);
}

// The arrays are indexed alike, so a partition's part of each starts at starts[partition].
typedef struct {
    const wf_embedding_table *table;
    bool trains;         // the run updates the table
    const uint64_t *ids; // or twice as many words, in a table of 128-bit ids
    const int32_t *starts;
    float **rows;
    int32_t *missing, *missing_counts;
    uint32_t *places;             // NULL unless they are wanted
    const uint32_t *twins_places; // NULL unless a twin has found them
    wf_side_rows side;
} search;

static size_t list_missing(const search *s, size_t partition) {
    int32_t *missing = s->missing + s->starts[partition];
    size_t count = 0;
    for (int32_t u = s->starts[partition]; u < s->starts[partition + 1]; u++) {
        missing[count] = u;
        count += s->rows[u] == NULL;
    }
    return count;
}

// Takes those off the list that read as zeros, and returns how many are left.
static size_t keep_admitted(const search *s, int32_t *missing, size_t count) {
    const wf_embedding_table *table = s->table;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (s->trains &&
            wf_policy_admits(&table->policy, wf_rows_id(&table->rows, s->ids, (size_t)missing[i])))
            missing[kept++] = missing[i];
        else
            s->rows[missing[i]] = table->rows.zeros;
    }
    return kept;
}

// Reading creates no rows, so the weights that absent ids would start with are made on the side.
static void stand_in_for_missing(const search *s, size_t partition) {
    size_t start = (size_t)s->starts[partition];
    int32_t *missing = s->missing + start;
    size_t count = list_missing(s, partition);
    if (s->table->unseen_are_zeros)
        count = keep_admitted(s, missing, count);
    s->missing_counts[partition] = (int32_t)count;
    wf_side_rows_start(&s->side, start, s->ids, missing, count, s->rows);
}

static void find_rows(const search *s, size_t begin, size_t end) {
    const wf_rows *rows = &s->table->rows;
    const uint32_t *places = s->places ? s->places : s->twins_places;
    if (s->places)
        wf_table_find_places(&rows->table, s->ids + begin, end - begin, s->places + begin);
    if (places)
        wf_table_rows_at(&rows->table, places + begin, end - begin, s->rows + begin);
    else
        wf_rows_find_weights(rows, s->ids, begin, end, s->side.widened, s->rows);
}

static void search_partitions(void *context, size_t begin, size_t end) {
    const search *s = context;
    find_rows(s, (size_t)s->starts[begin], (size_t)s->starts[end]);
    for (size_t partition = begin; partition < end; partition++)
        stand_in_for_missing(s, partition);
}

// There is an id outside the table. This names the first, and its row.
WF_FAILS static wf_error *refuse_first_outside(const wf_run *run, const search *s) {
    const int32_t *index = run->inputs[INDEX]->data;
    const wf_value *bags = run->inputs[BAGS];
    size_t entry = 0;
    while (s->ids[index[entry]] < s->table->rows.fixed_rows)
        entry++;
    return wf_error_set_row(wf_rows_refuse_id(&s->table->rows, s->ids[index[entry]]),
                            wf_row_of_entry(bags, entry));
}

static wf_error *search_indexed(const wf_run *run, const search *s, size_t count) {
    const wf_rows *rows = &s->table->rows;
    wf_rows_find_weights(rows, s->ids, 0, count, s->side.widened, s->rows);
    for (size_t u = 0; u < count; u++)
        if (!s->rows[u])
            return run->node->input_count > BAGS ? refuse_first_outside(run, s)
                                                 : wf_rows_refuse_id(&s->table->rows, s->ids[u]);
    for (size_t partition = 0; partition < WF_PARTITIONS; partition++)
        s->missing_counts[partition] = 0;
    return NULL;
}

static wf_error *alloc_outputs(wf_run *run) {
    WF_TRY(wf_run_alloc(run, WF_LOCATE_ROWS, wf_run_shape(run, IDS)));
    WF_TRY(wf_run_alloc(run, WF_LOCATE_MISSING, wf_run_shape(run, IDS)));
    if (run->wanted[WF_LOCATE_PLACES])
        WF_TRY(wf_run_alloc(run, WF_LOCATE_PLACES, wf_run_shape(run, IDS)));
    return wf_run_alloc(run, WF_LOCATE_MISSING_COUNTS, &WF_SHAPE(WF_PARTITIONS));
}

static const uint32_t *twins_places(const wf_run *run) {
    if (!follows(run->node))
        return NULL;
    const wf_embedding_table *table = run->inputs[TABLE]->data, *leader = run->inputs[LEADER]->data;
    bool are_twins = wf_tables_are_twins(&table->rows.table, &leader->rows.table);
    return are_twins ? run->inputs[LEADERS_PLACES]->data : NULL;
}

static wf_error *run_locate(wf_run *run) {
    WF_TRY(alloc_outputs(run));
    search s = {.table = run->inputs[TABLE]->data,
                .trains = run->node->inputs[TABLE].node->is_updated,
                .ids = run->inputs[IDS]->data,
                .starts = run->inputs[STARTS]->data,
                .rows = run->outputs[WF_LOCATE_ROWS].data,
                .missing = run->outputs[WF_LOCATE_MISSING].data,
                .missing_counts = run->outputs[WF_LOCATE_MISSING_COUNTS].data,
                .places =
                    run->wanted[WF_LOCATE_PLACES] ? run->outputs[WF_LOCATE_PLACES].data : NULL,
                .twins_places = twins_places(run)};
    size_t count = wf_value_count(run->inputs[IDS]);
    WF_TRY(wf_side_rows_reserve(&s.side, run, &s.table->rows, count));
    if (s.table->rows.table.indexed)
        return search_indexed(run, &s, count);
    wf_table_for_partitions(&s.table->rows.table, run->env->workers, wf_partition_grain(count),
                            search_partitions, &s);
    return NULL;
}

// ---- On a GPU

static wf_error *prepare_stand_ins(wf_run *run, const wf_table_mirror *mirror, wf_stand_ins *out) {
    const wf_rows *rows = &mirror->host->rows;
    *out = (wf_stand_ins){
        .distribution = rows->init->distribution, .key = rows->random_key, .dim = rows->dim};
    if (mirror->host->unseen_are_zeros && !run->node->inputs[TABLE].node->is_updated)
        out->row = wf_gpu_table_zeros(&mirror->table);
    else if (rows->init->kind != WF_INIT_RANDOM)
        out->row = mirror->table.blank;
    if (out->row)
        return NULL;
    wf_buffer *room = &run->storage[WF_LOCATE_ROWS]->extra;
    WF_TRY(wf_buffer_reserve(room, wf_value_count(run->inputs[IDS]), rows->dim * sizeof(float)));
    out->room = room->data;
    return NULL;
}

static wf_error *locate_on_gpu(wf_run *run) {
    WF_TRY(alloc_outputs(run));
    const wf_table_mirror *mirror = run->inputs[TABLE]->data;
    const wf_row_kernels *kernels = wf_run_sparse(run)->rows;
    wf_gpu_search wanted = {run->inputs[IDS]->data, wf_value_count(run->inputs[IDS]),
                            run->outputs[WF_LOCATE_ROWS].data};
    int32_t *missing = run->outputs[WF_LOCATE_MISSING].data;
    int32_t *missing_counts = run->outputs[WF_LOCATE_MISSING_COUNTS].data;
    memset(missing_counts, 0, WF_PARTITIONS * sizeof *missing_counts);
    if (mirror->table.indexed || wanted.count == 0) {
        kernels->find_in_array(run->queue, &mirror->table.slabs[0].rows, &wanted, run->fault);
        return NULL;
    }
    wf_stand_ins stand_ins;
    WF_TRY(prepare_stand_ins(run, mirror, &stand_ins));
    kernels->find_in_index(run->queue, mirror->table.index, &wanted, &stand_ins, missing);
    wf_run_accelerator(run)->copy(run->queue, WF_FROM_GPU, missing_counts,
                                  missing + wanted.count - 1, sizeof *missing);
    return NULL;
}

// ---- The op

static size_t locate_cost(const wf_run *run) {
    return wf_value_count(run->inputs[IDS]) * WF_ELEMENTS_A_CACHE_MISS;
}

// An id is read, its bucket's cache line is fetched, and its row's address is written.
static wf_work locate_work(const wf_node_sizes *sizes) {
    enum { BUCKET_BYTES = 64 };
    const wf_value_size *ids = sizes->inputs[IDS];
    bool is_hashed = wf_input_shape(sizes->node, TABLE)->dims[0] == WF_RUNTIME_DIM;
    size_t searched = is_hashed && !follows(sizes->node) ? ids->entries : 0;
    size_t bytes = ids->bytes + searched * BUCKET_BYTES + sizes->outputs[WF_LOCATE_ROWS].bytes;
    return (wf_work){.bytes = (double)bytes, .items = (double)searched};
}

static wf_table_traffic locate_lookups(const wf_run *run) {
    const wf_embedding_table *table = run->inputs[TABLE]->data;
    float *const *rows = run->outputs[WF_LOCATE_ROWS].data;
    const int32_t *missing_counts = run->outputs[WF_LOCATE_MISSING_COUNTS].data;
    wf_table_traffic traffic = {.ids = wf_value_count(run->inputs[INDEX]),
                                .distinct = wf_value_count(run->inputs[IDS])};
    for (size_t partition = 0; partition < WF_PARTITIONS; partition++)
        traffic.misses += (uint64_t)missing_counts[partition];
    for (size_t u = 0; !run->queue && table->unseen_are_zeros && u < traffic.distinct; u++)
        traffic.misses += rows[u] == table->rows.zeros;
    return traffic;
}

static void follow_first_locate(wf_builder *builder, wf_node *node) {
    const wf_port *in = node->inputs;
    if (wf_builder_has_gpus(builder) || !wf_table_may_be_twin(in[TABLE]))
        return;
    const wf_node *first = wf_first_reader(builder, node, IDS);
    if (first != node)
        wf_rewrite(builder, node, &locate_op, &(locate_attrs){true},
                   WF_PORTS(in[TABLE], in[IDS], in[STARTS], in[INDEX], first->inputs[TABLE],
                            wf_node_port(first, WF_LOCATE_PLACES)));
}

static const wf_op locate_op = {
    .name = "locate",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"ids", WF_TAKES_ANY_IDS, WF_ONE},
                        {"starts", WF_TAKES_INTEGER, WF_ONE},
                        {"lookup", WF_TAKES_ANYTHING, WF_ANY_NUMBER}),
    .outputs = WF_NAMES("rows", "missing", "missing_counts", "places"),
    .attrs_size = sizeof(locate_attrs),
    .infer = infer_locate,
    .cost = locate_cost,
    .work = locate_work,
    .lookups = locate_lookups,
    .run = run_locate,
    .row_floats = wf_located_floats,
    .fuse = follow_first_locate,
    .gpu = &(const wf_gpu_def){.host_inputs = WF_BIT(STARTS),
                               .host_outputs = WF_BIT(WF_LOCATE_MISSING_COUNTS),
                               .may_fault = true,
                               .run = locate_on_gpu},
};

const wf_node *wf_emit_locate(wf_builder *builder, wf_port table, const wf_node *distinct) {
    if (table.node->op == &wf_click_table_op)
        return wf_emit_click_locate(builder, table, distinct);
    bool one_lookup = distinct->input_count == 1;
    wf_port inputs[] = {
        table, wf_node_port(distinct, WF_DISTINCT_IDS), wf_node_port(distinct, WF_DISTINCT_STARTS),
        wf_node_port(distinct, WF_DISTINCT_INDEX), one_lookup ? distinct->inputs[0] : WF_NO_PORT};
    return wf_emit(builder, &locate_op, NULL, inputs, one_lookup ? BAGS + 1 : BAGS).node;
}
