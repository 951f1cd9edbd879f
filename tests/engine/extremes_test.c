// Every attribute that counts something, at values near 2^31, 2^32, 2^40 and 2^63. Each graph must
// work or be refused with a cause; UBSan says whether any arithmetic overflowed on the way.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/engine/engine.h"

// # stands for the number. The last node is y.
// clang-format off
#define X(shape) NODE("x", "variable", "", ", 'init': 1, 'shape': " shape)
#define TRAINED(op, inputs, more) NODE("h", op, inputs, more) Y("adam", "'h'", ", 'learning_rate': 1")
#define BAGS NODE("bags", "sparse_constant", "", ", 'values': [[1, 2], [], [3]]")
#define TABLE(more) BAGS NODE("t", "embedding_table", "", ", " more)
#define LOOKUP(table, more) TABLE(table) TRAINED("embedding", "'t', 'bags'", more)
#define CLICKS(more) BAGS NODE("t", "click_table", "", ", " more) NODE("e", "embedding", "'t', 'bags'", "")    \
    NODE("label", "mock_dense", "", ", 'shape': [3, 1]") Y("click_adagrad", "'e', 'label'", "")
#define READ(column, more) Y("read", "", ", 'files': 'a.txt', 'columns': [{'name': 'a', " column "}]" more)
#define NUMBERS(more) READ("'type': 'int64'", ", " more)
#define WORDS NODE("words", "constant", "", ", 'dtype': 'string', 'value': [['1'], ['b']]")
#define INDEXED(vocabulary, more) WORDS NODE("v", "vocabulary", "", vocabulary) Y("index_lookup", "'v', 'words'", more)
#define IDS NODE("ids", "constant", "", ", 'dtype': 'int64', 'value': [[0, 0], [0, 1]]")
#define SCHEDULED(schedule) X("[2]") Y("sgd", "'x'", ", 'learning_rate': 1, 'schedule': {" schedule "}")

static const char *const patterns[] = {
    Y("variable", "", ", 'shape': [#]"),
    Y("variable", "", ", 'shape': [#, #, #]"),
    Y("variable", "", ", 'shape': [0, #], 'init': {'type': 'orthogonal'}"),
    Y("variable", "", ", 'shape': [#, 0], 'init': {'type': 'glorot_uniform'}"),
    Y("constant", "", ", 'value': 1, 'shape': [2, #]"),
    Y("constant", "", ", 'dtype': 'string', 'value': 'a', 'shape': [#]"),
    Y("mock_dense", "", ", 'shape': [#]"),
    Y("mock_sparse", "", ", 'shape': [#, 5]"),
    Y("mock_sparse", "", ", 'shape': [5, #]"),
    Y("sparse_constant", "", ", 'values': [[1]], 'positions': [[#]]"),

    Y("range", "", ", 'stop': #"),
    Y("range", "", ", 'start': #, 'stop': 5"),
    Y("range", "", ", 'start': -9223372036854775808, 'stop': #, 'step': #"),
    Y("range", "", ", 'stop': #, 'batch_size': #"),
    Y("range", "", ", 'stop': 5, 'batch_size': #"),
    Y("range", "", ", 'stop': 5, 'prefetch': #"),
    Y("range", "", ", 'stop': 5, 'repeat': #"),
    Y("range", "", ", 'stop': 5, 'shuffle': #"),
    Y("range", "", ", 'stop': #, 'shuffle': true"),
    Y("range", "", ", 'stop': 5, 'shard': [1, #]"),
    Y("from_tensor", "", ", 'value': [[1, 2]], 'batch_size': #"),
    NUMBERS("'batch_size': #"),
    NUMBERS("'prefetch': #"),
    NUMBERS("'shuffle': #"),
    NUMBERS("'repeat': #"),
    NUMBERS("'shard': [1, #]"),
    NUMBERS("'divide': 'bytes', 'range_bytes': #"),
    READ("'type': 'int64', 'split': ';', 'count': #", ""),
    READ("'type': 'id', 'cutoff': #, 'keep': 'last'", ""),
    READ("'type': 'id', 'from': 'a1..a#'", ""),

    LOOKUP("'dim': #", ""),
    LOOKUP("'dim': #, 'rows': 4", ""),
    LOOKUP("'dim': #, 'rows': #", ""),
    LOOKUP("'dim': #, 'max_bytes': 1099511627776", ""),
    LOOKUP("'dim': 1, 'rows': #", ""),
    LOOKUP("'dim': 1, 'rows': #, 'shards': #", ""),
    LOOKUP("'dim': 1, 'rows': 4, 'shards': #", ""),
    LOOKUP("'dim': 1, 'shards': #", ""),
    LOOKUP("'dim': 1, 'max_bytes': #", ""),
    LOOKUP("'dim': 1, 'admit_count': #", ""),
    LOOKUP("'dim': 1, 'admit_count': 2, 'admit_bytes': #", ""),
    LOOKUP("'dim': 1, 'expire_steps': #, 'expire_every': 1", ""),
    LOOKUP("'dim': 1, 'expire_steps': 1, 'expire_every': #", ""),
    LOOKUP("'dim': 1, 'expire_periods': #, 'period_steps': 1", ""),
    LOOKUP("'dim': 1, 'expire_periods': 1, 'period_steps': #", ""),
    LOOKUP("'dim': 1", ", 'max_length': #, 'keep': 'last'"),
    LOOKUP("'dim': 1", ", 'max_length': #, 'combiner': 'tile'"),
    LOOKUP("'dim': #", ", 'max_length': #, 'combiner': 'tile'"),
    LOOKUP("'dim': 1, 'rows': 4", ", 'default_id': #"),
    TABLE("'dim': 1") TRAINED("sequence_embedding", "'t', 'bags'", ", 'max_length': #"),
    BAGS Y("pad_sparse", "'bags'", ", 'max_length': #, 'keep': 'reversed'"),
    CLICKS("'dim': #"),
    CLICKS("'dim': 1, 'expire_periods': #, 'period_steps': 1"),

    INDEXED(", 'tokens': ['a'], 'oov_buckets': #", ""),
    INDEXED(", 'tokens': ['a'], 'oov_buckets': #", ", 'output': 'multi_hot'"),
    INDEXED(", 'tokens': ['a'], 'oov_buckets': #", ", 'output': 'count', 'sparse': true"),
    INDEXED(", 'tokens': ['a'], 'max_tokens': #", ", 'output': 'count', 'pad_to_max_tokens': true"),
    INDEXED(", 'file': 'a.txt', 'limit': #", ""),
    WORDS NODE("t", "lookup_table", "", ", 'key_dtype': 'string', 'value_dtype': 'int64', 'default': 0, 'file': 'a.txt', "
               "'key': 'line', 'value': 'line_number', 'offset': #") Y("lookup", "'t', 'words'", ""),
    WORDS NODE("t", "lookup_table", "", ", 'key_dtype': 'string', 'value_dtype': 'int64', 'default': 0, 'file': 'a.txt', "
               "'key': #, 'value': 'line_number'") Y("lookup", "'t', 'words'", ""),
    WORDS Y("hash_bucket", "'words'", ", 'buckets': #"),
    BAGS Y("cross", "'bags', 'bags'", ", 'buckets': #"),
    IDS Y("by_field", "'ids'", ", 'sizes': #"),
    IDS Y("by_field", "'ids'", ", 'sizes': [#, #]"),
    NODE("ids", "constant", "", ", 'dtype': 'int64', 'value': [#]") X("[2, 2]") TRAINED("take", "'x', 'ids'", ""),
    X("[2, 2]") Y("quantile_bucketize", "'x'", ", 'buckets': #"),

    X("[2, 2]") TRAINED("dense", "'x'", ", 'units': #"),
    X("[2, 2]") TRAINED("mlp", "'x'", ", 'units': [#, #]"),
    X("[2, 2]") TRAINED("cross_layer", "'x'", ", 'rank': #"),
    X("[2, 2]") TRAINED("cross_layer", "'x'", ", 'layers': #"),
    X("[2, 2, 2]") TRAINED("self_attention", "'x'", ", 'heads': #"),
    X("[2, 2]") TRAINED("reshape", "'x'", ", 'shape': [#, #, -1]"),
    X("[0, 2]") TRAINED("reshape", "'x'", ", 'shape': [#, -1]"),
    X("[2, 2]") TRAINED("slice", "'x'", ", 'start': #"),
    X("[2, 2]") TRAINED("slice", "'x'", ", 'stop': #"),
    X("[2, 2]") TRAINED("slice", "'x'", ", 'axis': #"),
    X("[2, 2]") TRAINED("reduce_sum", "'x'", ", 'axis': #"),
    X("[2, 2]") TRAINED("transpose", "'x'", ", 'perm': [0, #]"),

    // Empty tensors cost no memory, so their other axes reach the ops.
    X("[0, #]") TRAINED("concat", "'x', 'x', 'x'", ""),
    X("[#, 0]") TRAINED("concat", "'x', 'x', 'x'", ""),
    X("[#, 0]") TRAINED("slice", "'x'", ", 'axis': 1"),
    X("[0, #]") TRAINED("matmul", "'x', 'x'", ", 'transpose_a': true"),
    X("[0, #]") TRAINED("matmul", "'x', 'x'", ", 'transpose_b': true"),
    X("[#, 0]") TRAINED("matmul", "'x', 'x'", ", 'transpose_a': true"),
    X("[#, 0]") TRAINED("transpose", "'x'", ""),
    X("[0, #]") TRAINED("softmax", "'x'", ""),
    X("[#, 0]") TRAINED("softmax", "'x'", ""),
    X("[#, 0]") TRAINED("l2_normalize", "'x'", ""),
    X("[#, 0]") TRAINED("layer_norm", "'x'", ""),
    X("[#, 0]") TRAINED("add", "'x', 'x'", ""),
    X("[0, #]") TRAINED("reduce_mean", "'x'", ", 'axis': 0"),
    X("[#, 0]") TRAINED("reduce_mean", "'x'", ", 'axis': 0"),
    X("[0, #, 1]") TRAINED("dot_interaction", "'x'", ""),
    X("[0, 2, #]") TRAINED("dot_interaction", "'x'", ""),
    X("[1, #, 0]") TRAINED("fm", "'x'", ""),
    X("[0, #, 1]") TRAINED("self_attention", "'x'", ""),
    X("[#, 0]") TRAINED("in_batch_softmax", "'x', 'x'", ""),

    SCHEDULED("'warmup_steps': #"),
    SCHEDULED("'type': 'cosine', 'warmup_steps': #, 'decay_steps': #"),
};
// clang-format on

static const char *const numbers[] = {
    "2147483647",          "2147483648",          "4294967297",  "1099511627776",
    "4611686018427387905", "9223372036854775807", "-2147483649", "-9223372036854775808",
};

// For wf_free.
static char *fill_in(const char *pattern, const char *number) {
    wf_text text = {0};
    char *nodes = NULL;
    for (const char *c = pattern; *c; c++)
        wf_text_append_bytes(&text, *c == '#' ? number : c, *c == '#' ? strlen(number) : 1);
    CHECK_OK(wf_text_finish(&text, &nodes));
    return nodes;
}

static weft_error *plan_and_run(const weft_graph *graph, test_model *model) {
    char *plan = NULL;
    weft_call *call = NULL;
    WF_TRY(weft_graph_describe_plan(graph, NULL, &plan));
    weft_text_free(plan);
    weft_session_options options = {sizeof options, .threads = 1};
    WF_TRY(weft_session_create(graph, &options, &model->session));
    WF_TRY(weft_context_create(model->session, NULL, &model->context));
    WF_TRY(weft_call_prepare(model->context, NULL, 0, NAMES("y"), 1, &call));
    WF_TRY(weft_call_run(call, NULL, NULL));
    return weft_call_run(call, NULL, &(bool){false});
}

static rlim_t address_space_in_use(void) {
    char pages[32] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(pages, sizeof pages, file) && fclose(file) == 0);
    return strtoul(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
}

// Returns the limit to restore.
static struct rlimit cap_memory(void) {
    struct rlimit before;
    CHECK(getrlimit(RLIMIT_AS, &before) == 0);
    rlim_t cap = WF_MIN(address_space_in_use() + (160 << 20), before.rlim_cur);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){cap, before.rlim_max}) == 0);
    return before;
}

// qemu-user accepts a cap, and ignores it.
static bool can_cap_memory(void) {
    struct rlimit before = cap_memory(), capped;
    CHECK(getrlimit(RLIMIT_AS, &capped) == 0 && setrlimit(RLIMIT_AS, &before) == 0);
    return capped.rlim_cur != RLIM_INFINITY;
}

// What would be granted on a large machine must not be filled here.
static weft_error *try_in_little_memory(const char *nodes) {
    struct rlimit before = cap_memory();
    weft_graph *graph = NULL;
    test_model model = {0};
    weft_error *error = test_model_parse(nodes, &graph);
    if (!error)
        error = plan_and_run(graph, &model);
    test_model_close(&model);
    weft_graph_free(graph);
    CHECK(setrlimit(RLIMIT_AS, &before) == 0);
    return error;
}

static bool is_clear(const weft_error *error) {
    const char *message = weft_error_message(error);
    if (weft_error_code(error) == WEFT_END_OF_DATA)
        return true;
    bool names_place = strstr(message, "node \"") || strstr(message, "a.txt");
    return names_place && (weft_error_code(error) != WEFT_NO_MEMORY || strstr(message, " MiB"));
}

SERIAL_TEST(the_patterns_are_sound_with_small_numbers) {
    test_write_file("a.txt", "1\n2\n3\n");
    for (size_t i = 0; i < WF_COUNT(patterns); i++) {
        weft_error *error = NULL;
        for (const char *const *small = NAMES("2", "1", "0", "1000"); *small; small++) {
            char *nodes = fill_in(patterns[i], *small);
            weft_error_free(error);
            error = try_in_little_memory(nodes);
            wf_free(nodes);
            if (!error)
                break;
        }
        if (error)
            FAIL("%s: %s", patterns[i], weft_error_message(error));
    }
}

SERIAL_TEST(huge_numbers_work_or_are_refused_with_their_place_and_size) {
    if (!can_cap_memory()) {
        puts("skipped the huge numbers: memory cannot be capped here");
        return;
    }
    test_write_file("a.txt", "1\n2\n3\n");
    for (size_t i = 0; i < WF_COUNT(patterns) * WF_COUNT(numbers); i++) {
        char *nodes = fill_in(patterns[i / WF_COUNT(numbers)], numbers[i % WF_COUNT(numbers)]);
        weft_error *error = try_in_little_memory(nodes);
        if (error && !is_clear(error))
            FAIL("%s: %s", nodes, weft_error_message(error));
        weft_error_free(error);
        wf_free(nodes);
    }
}
