#include <inttypes.h>
#include <string.h>

#include "backends/cpu/distinct.h"
#include "ops/bags.h"
#include "ops/lookup.h"
#include "runtime/run.h"

typedef struct {
    wf_ownership owners; // zeroed unless they give the order
    uint64_t order;      // a wf_id_order
} distinct_attrs;

static wf_error *infer_distinct(wf_node *node, wf_arena *arena) {
    (void)arena;
    const distinct_attrs *attrs = node->attrs;
    int64_t groups = attrs->order == WF_BY_OWNER ? (int64_t)attrs->owners.ranks : WF_PARTITIONS;
    wf_shape list = WF_SHAPE(WF_RUNTIME_DIM);
    bool wide = node->input_count && wf_input_type(node, 0)->dtype == WF_ID128;
    node->outputs[WF_DISTINCT_IDS].type = wf_dense_type(wide ? WF_ID128 : WF_ID, list);
    node->outputs[WF_DISTINCT_STARTS].type = wf_dense_type(WF_INT32, WF_SHAPE(groups + 1));
    node->outputs[WF_DISTINCT_INDEX].type = wf_dense_type(WF_INT32, list);
    node->outputs[WF_DISTINCT_HOLDERS].type = (wf_type){WF_SPARSE, WF_INT32, list};
    return NULL;
}

wf_error *wf_check_lookup_size(size_t entries, size_t bags) {
    if (WF_MAX(entries, bags) < INT32_MAX)
        return NULL;
    return wf_fail(WF_BAD_DATA, "a run looks up fewer than 2^31 ids and bags in a table, not %zu",
                   WF_MAX(entries, bags));
}

static wf_error *count_entries(const wf_run *run, size_t *entries) {
    size_t bags = 0;
    for (size_t i = 0; i < run->node->input_count; i++) {
        *entries += wf_value_entries(run->inputs[i]);
        bags += wf_value_count(run->inputs[i]);
    }
    return wf_check_lookup_size(*entries, bags);
}

// Every input's ids in one array of the output's dtype, which a single such input already is.
static wf_error *collect_ids(const wf_run *run, size_t entries, const void **ids) {
    if (run->node->input_count == 1 && run->inputs[0]->type.dtype != WF_INT32) {
        *ids = run->inputs[0]->data;
        return NULL;
    }
    size_t size = wf_dtype_size(run->outputs[WF_DISTINCT_IDS].type.dtype);
    WF_TRY(wf_buffer_reserve(&run->scratch->extra, entries, size));
    uint64_t *next = run->scratch->extra.data;
    *ids = next;
    for (size_t i = 0; i < run->node->input_count; i++) {
        const wf_value *input = run->inputs[i];
        if (input->type.dtype == WF_ID128)
            memcpy(next, input->data, wf_value_entries(input) * size);
        else
            wf_copy_ids(input, next);
        next += wf_value_entries(input) * (size / sizeof *next);
    }
    return NULL;
}

static wf_error *group_wide(wf_run *run, const wf_id128 *found, size_t count, int32_t *moved) {
    WF_TRY(wf_buffer_reserve(&run->scratch->weights, 2 * count, sizeof(uint64_t)));
    uint64_t *folded = run->scratch->weights.data;
    wf_id128 *grouped = run->outputs[WF_DISTINCT_IDS].data;
    for (size_t u = 0; u < count; u++)
        folded[u] = wf_id128_fold(found[u]);
    wf_distinct_group(folded, count, folded + count, run->outputs[WF_DISTINCT_STARTS].data, moved);
    for (size_t u = 0; u < count; u++)
        grouped[moved[u]] = found[u];
    return NULL;
}

static void renumber_entries(const wf_run *run, const int32_t *moved) {
    int32_t *index = run->outputs[WF_DISTINCT_INDEX].data;
    size_t entries = wf_value_count(&run->outputs[WF_DISTINCT_INDEX]);
    for (size_t e = 0; e < entries; e++)
        index[e] = moved[index[e]];
}

static wf_error *group_by_partition(wf_run *run, const void *found, int32_t *moved) {
    const wf_value *ids = &run->outputs[WF_DISTINCT_IDS];
    WF_TRY(wf_run_alloc(run, WF_DISTINCT_STARTS, &WF_SHAPE(WF_PARTITIONS + 1)));
    if (ids->type.dtype == WF_ID128)
        WF_TRY(group_wide(run, found, wf_value_count(ids), moved));
    else
        wf_distinct_group(found, wf_value_count(ids), ids->data,
                          run->outputs[WF_DISTINCT_STARTS].data, moved);
    renumber_entries(run, moved);
    return NULL;
}

wf_batch_row wf_row_of_entry(const wf_value *bags, size_t entry) {
    size_t bag = bags->offsets ? 0 : entry;
    while (bags->offsets && (size_t)bags->offsets[bag + 1] <= entry)
        bag++;
    return wf_row_of_element(&bags->type.shape, bag);
}

static wf_error *check_within(const wf_run *run, const uint64_t *ids, size_t entries,
                              uint64_t rows) {
    for (size_t e = 0; rows && e < entries; e++)
        if (ids[e] >= rows)
            return wf_error_set_row(
                wf_fail(WF_BAD_DATA,
                        "id %" PRId64 " is outside the table, whose ids go from 0 to %" PRIu64,
                        (int64_t)ids[e], rows - 1),
                wf_row_of_entry(run->inputs[0], e));
    return NULL;
}

// A stable counting sort, in which `moved` first holds each id's owner.
static wf_error *group_by_owner(wf_run *run, const uint64_t *found, int32_t *moved) {
    const wf_ownership *owners = &((const distinct_attrs *)run->node->attrs)->owners;
    const wf_value *ids = &run->outputs[WF_DISTINCT_IDS];
    size_t count = wf_value_count(ids);
    size_t words = wf_dtype_size(ids->type.dtype) / sizeof *found;
    WF_TRY(wf_run_alloc(run, WF_DISTINCT_STARTS, &WF_SHAPE((int64_t)owners->ranks + 1)));
    int32_t *starts =
        memset(run->outputs[WF_DISTINCT_STARTS].data, 0, (owners->ranks + 1) * sizeof *starts);
    for (size_t u = 0; u < count; u++) {
        uint64_t id = words > 1 ? wf_id128_fold(((const wf_id128 *)found)[u]) : found[u];
        starts[moved[u] = (int32_t)wf_owner_of(owners, id)]++;
    }
    for (size_t r = 0; r < owners->ranks; r++)
        starts[r + 1] += starts[r];
    for (size_t u = count; u-- > 0;) {
        moved[u] = --starts[moved[u]];
        for (size_t word = 0; word < words; word++)
            ((uint64_t *)ids->data)[(size_t)moved[u] * words + word] = found[u * words + word];
    }
    renumber_entries(run, moved);
    return NULL;
}

static wf_error *find_distinct(wf_run *run, size_t entries) {
    wf_storage *scratch = run->scratch;
    wf_dtype dtype = run->outputs[WF_DISTINCT_IDS].type.dtype;
    const void *ids = NULL;
    const distinct_attrs *attrs = run->node->attrs;
    WF_TRY(collect_ids(run, entries, &ids));
    WF_TRY(check_within(run, ids, entries, attrs->owners.rows));
    WF_TRY(wf_buffer_reserve(&scratch->offsets, wf_distinct_slot_count(entries), sizeof(int32_t)));
    WF_TRY(wf_buffer_reserve(&scratch->data, entries, wf_dtype_size(dtype)));
    WF_TRY(wf_run_alloc(run, WF_DISTINCT_INDEX, &WF_SHAPE((int64_t)entries)));
    int32_t *slots = scratch->offsets.data;
    int32_t *index = run->outputs[WF_DISTINCT_INDEX].data;
    size_t count = dtype == WF_ID128
                       ? wf_distinct_find_wide(ids, entries, slots, scratch->data.data, index)
                       : wf_distinct_find(ids, entries, slots, scratch->data.data, index);
    const uint64_t *found = scratch->data.data;
    WF_TRY(wf_run_alloc(run, WF_DISTINCT_IDS, &WF_SHAPE((int64_t)count)));
    if (attrs->order == WF_BY_OWNER)
        return group_by_owner(run, found, slots);
    if (attrs->order == WF_BY_PARTITION)
        return group_by_partition(run, found, slots);
    memcpy(run->outputs[WF_DISTINCT_IDS].data, found, count * wf_dtype_size(dtype));
    return NULL;
}

static bool is_weighted(const wf_run *run) {
    bool weighted = false;
    for (size_t i = 0; i < run->node->input_count; i++)
        weighted |= run->inputs[i]->weights != NULL;
    return weighted;
}

static wf_error *find_holders(wf_run *run, size_t entries) {
    wf_value *out = &run->outputs[WF_DISTINCT_HOLDERS];
    WF_TRY(wf_value_alloc_sparse(out, run->storage[WF_DISTINCT_HOLDERS],
                                 &run->outputs[WF_DISTINCT_IDS].type.shape, entries,
                                 is_weighted(run)));
    wf_holders holders = {out->offsets, out->data, out->weights};
    const int32_t *index = run->outputs[WF_DISTINCT_INDEX].data;
    wf_holders_begin(&holders, index, entries, wf_value_count(out));
    size_t first_bag = 0;
    for (size_t i = 0; i < run->node->input_count; i++) {
        const wf_value *input = run->inputs[i];
        wf_bags bags = {wf_value_count(input), input->offsets, input->weights};
        wf_holders_add(&holders, index, &bags, first_bag);
        index += wf_value_entries(input);
        first_bag += bags.count;
    }
    return NULL;
}

static wf_error *run_distinct(wf_run *run) {
    size_t entries = 0;
    WF_TRY(count_entries(run, &entries));
    WF_TRY(find_distinct(run, entries));
    return run->wanted[WF_DISTINCT_HOLDERS] ? find_holders(run, entries) : NULL;
}

// ---- On a GPU

static bool suits_a_gpu(const wf_node *node) {
    return ((const distinct_attrs *)node->attrs)->order == WF_BY_PARTITION &&
           node->outputs[WF_DISTINCT_IDS].type.dtype == WF_ID;
}

static bool sorts(const wf_run *run) {
    return run->wanted[WF_DISTINCT_HOLDERS];
}

static int32_t *count_on_host(const wf_run *run) {
    return (int32_t *)run->outputs[WF_DISTINCT_STARTS].data + WF_PARTITIONS;
}

static void list_entries(const wf_run *run, const wf_entry_list *list) {
    size_t first_entry = 0;
    size_t first_bag = 0;
    for (size_t i = 0; i < run->node->input_count; i++) {
        wf_gpu_bags bags = wf_gpu_bags_of(run->inputs[i]);
        wf_run_sparse(run)->entries->list(run->queue, &bags, first_entry, first_bag, list);
        first_entry += bags.entries;
        first_bag += bags.count;
    }
}

// Until the ids have been counted, each output has room for all entries to differ.
static wf_error *sort_on_gpu(wf_run *run, size_t entries) {
    wf_storage *scratch = run->scratch;
    wf_value *holders = &run->outputs[WF_DISTINCT_HOLDERS];
    bool weighted = is_weighted(run);
    WF_TRY(wf_value_alloc_sparse(holders, run->storage[WF_DISTINCT_HOLDERS],
                                 &WF_SHAPE((int64_t)entries), entries, weighted));
    holders->entries = entries;
    WF_TRY(wf_buffer_reserve(&scratch->data, entries, sizeof(uint64_t)));
    WF_TRY(wf_buffer_reserve(&scratch->offsets, entries, sizeof(int32_t)));
    WF_TRY(wf_buffer_reserve(&scratch->positions, entries, sizeof(int32_t)));
    if (weighted)
        WF_TRY(wf_buffer_reserve(&scratch->weights, entries, sizeof(float)));
    wf_entry_list list = {entries, scratch->data.data, scratch->offsets.data,
                          scratch->positions.data, weighted ? scratch->weights.data : NULL};
    wf_distinct_list found = {.ids = run->outputs[WF_DISTINCT_IDS].data,
                              .index = run->outputs[WF_DISTINCT_INDEX].data,
                              .offsets = holders->offsets,
                              .bags = holders->data,
                              .weights = holders->weights,
                              .count = count_on_host(run)};
    list_entries(run, &list);
    wf_run_sparse(run)->entries->find_distinct(run->queue, &list, &found);
    return NULL;
}

static wf_error *run_on_gpu(wf_run *run) {
    size_t entries = 0;
    WF_TRY(count_entries(run, &entries));
    WF_TRY(wf_run_alloc(run, WF_DISTINCT_IDS, &WF_SHAPE((int64_t)entries)));
    WF_TRY(wf_run_alloc(run, WF_DISTINCT_INDEX, &WF_SHAPE((int64_t)entries)));
    WF_TRY(wf_run_alloc(run, WF_DISTINCT_STARTS, &WF_SHAPE(WF_PARTITIONS + 1)));
    if (sorts(run))
        return sort_on_gpu(run, entries);
    list_entries(run, &(wf_entry_list){.count = entries,
                                       .ids = run->outputs[WF_DISTINCT_IDS].data,
                                       .numbers = run->outputs[WF_DISTINCT_INDEX].data});
    return NULL;
}

static wf_error *take_count(wf_run *run) {
    wf_shape shape = WF_SHAPE(*count_on_host(run));
    run->outputs[WF_DISTINCT_IDS].type.shape = run->outputs[WF_DISTINCT_HOLDERS].type.shape = shape;
    return NULL;
}

static const wf_gpu_def distinct_on_gpu = {.accepts = suits_a_gpu,
                                           .host_outputs = WF_BIT(WF_DISTINCT_STARTS),
                                           .runs_ahead = true,
                                           .goes_with_readers = true,
                                           .run = run_on_gpu,
                                           .waits = sorts,
                                           .resume = take_count};

static const wf_op distinct_op = {
    .name = "distinct",
    .inputs = WF_INPUTS({"ids", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ANY_NUMBER}),
    .outputs = WF_NAMES("ids", "starts", "index", "holders"),
    .attrs_size = sizeof(distinct_attrs),
    .infer = infer_distinct,
    .work = wf_work_itemized,
    .guess = wf_guess_entries,
    .run = run_distinct,
    .gpu = &distinct_on_gpu,
};

const wf_node *wf_emit_distinct(wf_builder *builder, const wf_port *bags, size_t count,
                                wf_id_order order) {
    return wf_emit(builder, &distinct_op, &(distinct_attrs){.order = order}, bags, count).node;
}

const wf_node *wf_emit_distinct_by_owner(wf_builder *builder, wf_port bags, wf_ownership owners) {
    return wf_emit(builder, &distinct_op, &(distinct_attrs){owners, WF_BY_OWNER}, &bags, 1).node;
}
