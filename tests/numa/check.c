// Trains graph.json on a machine with NUMA nodes 0 and 1, and checks that the kernel has put the
// workers and the pages where the plan says. scripts/numa-check runs it in a guest.
//
// usage: check GRAPH_OR_MODEL NODES DEVICE [TOPOLOGY]
//
// NODES are those that the session should use: 0, 1 or 01. DEVICE is - for none. Each line of the
// output starts with "ok" or "WRONG".
#include <err.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "ops/click_table.h"
#include "ops/variable.h"
#include "tests/numa/kernel.h"
#include "tests/numa/steps.h"
#include "tests/numa/verdict.h"

enum { STEPS = 6, PAGE = 4096 };

// Weak, so that this also builds without jemalloc.
__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *new_value,
                                  size_t new_size);

// The node of an item among those that are dealt to `nodes`, which has a digit for each.
static int dealt_to(const char *nodes, size_t item, size_t items) {
    return nodes[item * strlen(nodes) / items] - '0';
}

// A page could be on the right node only because of who touched it first, so its policy counts too.
static bool is_on(const void *address, int node) {
    (void)*(const volatile char *)address;
    return kernel_preferred_node(address) == node && kernel_node_of_page(address) == node;
}

// ---- The plan, as it is printed

static void check_workers(const wf_json *plan, const char *nodes) {
    const wf_json *homes = wf_json_get(plan, "numa_nodes");
    tally planned = {0};
    tally workers = {0};
    WF_JSON_EACH (home, homes) {
        int node = planned_node(home);
        size_t wanted = whole(wf_json_get(home, "threads")) - (home == wf_json_first(homes));
        size_t found = kernel_workers_on(node);
        count(&planned, wf_json_count(homes) == strlen(nodes) && node == nodes[planned.all] - '0');
        workers.right += found == wanted ? found : 0;
        workers.all += wanted;
    }
    report("plan", "homes are the expected nodes", planned);
    report("workers", "may run only on their node's CPUs", workers);
}

enum { MOST_PARTS = WF_PARTITIONS };

// The node of each of a table's partitions, or of an array's runs of rows, as a digit.
typedef struct {
    char text[MOST_PARTS + 1];
} layout;

static layout planned_layout(const wf_json *state) {
    layout result = {""};
    size_t used = 0;
    WF_JSON_EACH (share, wf_json_get(state, "partitions"))
        for (size_t i = 0; i < whole(share) && used < MOST_PARTS; i++)
            result.text[used++] = wf_json_key(share)[strlen("cpu:")];
    if (used == 0)
        result.text[0] = (char)('0' + planned_node(state));
    return result;
}

// ---- State

// Pages that were never written are on no node, but must be bound all the same.
static void count_pages(tally *t, const void *memory, size_t bytes, int node) {
    for (const char *page = memory; page < (const char *)memory + bytes; page += PAGE) {
        int actual = kernel_node_of_page(page);
        count(t, kernel_preferred_node(page) == node && (actual == node || actual < 0));
    }
}

static void check_hash_table(const wf_rows *rows, const char *nodes) {
    const wf_table *table = &rows->table;
    uint64_t *ids = NULL;
    tally in_place = {0};
    tally index = {0};
    or_exit(WF_NEW(&ids, table->size));
    wf_table_list_ids(table, ids);
    for (size_t r = 0; r < table->size; r++)
        count(&in_place, is_on(wf_table_row(table, r),
                               dealt_to(nodes, wf_id_partition(ids[r]), WF_PARTITIONS)));
    wf_free(ids);
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        count_pages(&index, table->index->partitions[p].buckets,
                    table->index->partitions[p].bucket_count * WF_CACHE_LINE,
                    dealt_to(nodes, p, WF_PARTITIONS));
    report(rows->name, "rows are on their partition's node", in_place);
    report(rows->name, "pages of the index are on their partition's node", index);
}

// The page in which two shards meet may be on either's node.
static void check_indexed_table(const wf_rows *rows, const char *nodes) {
    size_t margin = rows->shards * wf_divide_up(PAGE, rows->stride * sizeof(float));
    tally t = {0};
    for (size_t id = margin; id < rows->table.size - margin; id++)
        count(&t, is_on(wf_rows_at(rows, id), dealt_to(nodes, id % rows->shards, rows->shards)));
    report(rows->name, "rows are on their shard's node", t);
}

static void check_filter(const wf_embedding_table *table, const char *nodes) {
    const wf_sightings *filter = &table->policy.sightings;
    tally t = {0};
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        count_pages(&t, filter->counters + p * filter->partition_bytes, filter->partition_bytes,
                    dealt_to(nodes, p, WF_PARTITIONS));
    report(table->rows.name, "pages of the admission filter are on their partition's node", t);
}

static void check_table(const wf_embedding_table *table, const char *nodes) {
    (table->rows.table.indexed ? check_indexed_table : check_hash_table)(&table->rows, nodes);
    if (table->policy.sightings.counters)
        check_filter(table, nodes);
    if (table->clicks)
        check_hash_table(&table->clicks->vectors, nodes);
}

static void check_variable(const wf_node *node, const float *weights, int numa_node) {
    tally t = {0};
    for (size_t i = 0; i < wf_shape_count(&node->outputs[0].type.shape); i += PAGE / sizeof(float))
        count(&t, is_on(weights + i, numa_node));
    report(node->name, "pages are on the node that it is pinned to", t);
}

static const wf_node *node_of(const wf_session *session, const wf_json *state) {
    return wf_graph_find_node(session->graph, wf_json_string(wf_json_get(state, "name")));
}

static void check_states(const wf_session *session, const wf_json *plan) {
    WF_JSON_EACH (table, wf_json_get(plan, "tables"))
        check_table(session->states[node_of(session, table)->index], planned_layout(table).text);
    WF_JSON_EACH (variable, wf_json_get(plan, "variables")) {
        const wf_node *node = node_of(session, variable);
        if (wf_pinned_unit(&session->env, node) != WF_ANY_UNIT)
            check_variable(node, wf_variable_values(session->states[node->index]),
                           planned_node(variable));
    }
}

// ---- Arenas

static const size_t block_bytes[] = {48, 3000, 100000, 5 << 20};

typedef struct {
    wf_task task; // first, so that its address is the errand's
    sem_t done;
    char *blocks[WF_COUNT(block_bytes)];
} errand;

// With a thread cache, malloc would return the block of another arena that was just freed.
static void replace_blocks(wf_task *task) {
    errand *e = (errand *)task;
    for (size_t i = 0; i < WF_COUNT(block_bytes); i++) {
        free(e->blocks[i]);
        e->blocks[i] = malloc(block_bytes[i]);
    }
    sem_post(&e->done);
}

static unsigned arena_of(void *block) {
    unsigned arena = 0;
    size_t size = sizeof arena;
    if (!mallctl || mallctl("arenas.lookup", &arena, &size, &block, sizeof block) != 0)
        errx(2, "this program was built without jemalloc");
    return arena;
}

// A worker of the home allocates, and this thread is the first to write, from the other node.
// Returns the home's arena, which must not be `taken`.
static unsigned check_arena(wf_pool *pool, size_t home, unsigned taken, tally *pages,
                            tally *blocks) {
    int node = wf_pool_seating(pool)->homes.nodes[home];
    errand e = {.task.run = replace_blocks};
    kernel_move_to(1 - node);
    for (size_t i = 0; i < WF_COUNT(block_bytes); i++)
        e.blocks[i] = malloc(block_bytes[i]);
    unsigned callers = arena_of(e.blocks[0]);
    sem_init(&e.done, 0, 0);
    wf_pool_submit_home(pool, home, &e.task, 1);
    sem_wait(&e.done);
    unsigned arena = arena_of(e.blocks[0]);
    for (size_t i = 0; i < WF_COUNT(block_bytes); i++) {
        count(blocks, arena_of(e.blocks[i]) == arena && arena != callers && arena != taken);
        memset(e.blocks[i], 1, block_bytes[i]);
        for (size_t at = 0; at < block_bytes[i]; at += PAGE)
            count(pages, is_on(e.blocks[i] + at, node));
        free(e.blocks[i]);
    }
    return arena;
}

static void check_arenas(wf_pool *pool) {
    tally pages = {0};
    tally blocks = {0};
    unsigned arena = UINT32_MAX;
    for (size_t home = 0; home < wf_pool_seating(pool)->homes.count; home++)
        arena = check_arena(pool, home, arena, &pages, &blocks);
    report("arenas", "blocks that workers allocate come from their node's own", blocks);
    report("arenas", "pages of those are on that node", pages);
}

static void train(weft_session *session) {
    weft_context *context = NULL;
    weft_call *call = NULL;
    or_exit(weft_context_create(session, NULL, &context));
    or_exit(weft_call_prepare(context, NULL, 0, (const char *[]){"step", "count"}, 2, &call));
    for (int step = 0; step < STEPS; step++)
        or_exit(weft_call_run(call, NULL, NULL));
    weft_call_free(call);
    weft_context_free(context);
}

int main(int argc, char **argv) {
    if (argc < 4 || argc > 5)
        errx(2, "usage: check GRAPH_OR_MODEL NODES DEVICE [TOPOLOGY]");
    weft_session_options options = {.size = sizeof options,
                                    .device = strcmp(argv[3], "-") == 0 ? NULL : argv[3],
                                    .topology = argv[4]};
    weft_session *opened = NULL;
    or_exit(weft_session_open(argv[1], &options, &opened));
    train(opened);
    const wf_session *session = (const wf_session *)opened;
    wf_json *plan = printed_plan(weft_session_graph(opened), &options);
    check_workers(plan, argv[2]);
    check_states(session, plan);
    wf_json_free(plan);
    check_steps(&options, argv[2]);
    check_arenas(session->pool);
    weft_session_free(opened);
    return any_was_wrong();
}
