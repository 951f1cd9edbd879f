#include "tests/faults/samples.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "base/text.h"

// clang-format off
#define GRAPH(train, metrics, predict)                                                             \
    "{'weft': 1, 'collections': {'train': [" train "], 'metrics': [" metrics "],"                  \
    "'predict': [" predict "]}, 'nodes': ["
#define LOG                                                                                        \
    NODE("log", "read", "", ", 'files': 'log.csv', 'batch_size': 16,"                              \
         "'fields': ['clicked', 'price', 'user', 'ad', 'city', 'tags'], 'columns': ["              \
         "{'name': 'clicked', 'type': 'float32'}, {'name': 'price', 'type': 'float32'},"           \
         "{'name': 'user', 'type': 'token'}, {'name': 'ad', 'type': 'int64'},"                     \
         "{'name': 'city', 'type': 'string'}, {'name': 'tags', 'type': 'id', 'split': ';'}]")
#define LOSS NODE("loss", "sigmoid_cross_entropy", "'logit', 'log:clicked'", ", 'reduction': 'sum'")

// "first" and "second" share an index.
const sample table_sample = {"tables",
    GRAPH("'y', 'by_row', 'by_clicks', 'remember', 'forget'", "'loss'", "'logit', 'size'") LOG
    NODE("first", "embedding_table", "", ", 'dim': 1")
    NODE("second", "embedding_table", "", ", 'dim': 4")
    NODE("array", "embedding_table", "", ", 'dim': 5, 'rows': 7, 'shards': 2")
    NODE("kept", "embedding_table", "", ", 'dim': 2, 'admit_count': 2, 'admit_bytes': 4096,"
         "'expire_steps': 1, 'expire_periods': 1, 'period_steps': 2")
    NODE("capped", "embedding_table", "", ", 'dim': 64, 'max_bytes': 40000")
    NODE("clicks", "click_table", "", ", 'dim': 2, 'vector_score': 1, 'period_steps': 2")
    NODE("prices", "lookup_table", "", ", 'key_dtype': 'string', 'value_dtype': 'float32',"
         "'default': 0, 'mutable': true")
    NODE("e1", "embedding", "'first', 'log:tags'", "")
    NODE("e2", "embedding", "'second', 'log:tags'", "")
    NODE("ads", "embedding", "'array', 'log:ad'", ", 'max_norm': 0.01")
    NODE("e3", "flatten", "'ads'", "")
    NODE("e4", "embedding", "'kept', 'log:user'", ", 'combiner': 'mean'")
    NODE("many", "cross", "'log:user', 'log:tags'", "")
    NODE("e5", "embedding", "'capped', 'many'", "")
    NODE("counts", "embedding", "'clicks', 'log:user'", "")
    NODE("e6", "cvm", "'counts'", "")
    NODE("e7", "lookup", "'prices', 'log:city'", "")
    NODE("remember", "insert", "'prices', 'log:city', 'log:price'", "")
    NODE("unseen", "lookup_table", "", ", 'key_dtype': 'int64', 'value_dtype': 'string',"
         "'default': '', 'mutable': true, 'keys': [1, 9], 'values': ['a', 'b']")
    NODE("forget", "remove", "'unseen', 'log:ad'", "")
    NODE("size", "table_size", "'kept'", "")
    NODE("all", "concat", "'e1', 'e2', 'e3', 'e4', 'e5', 'e6', 'e7'", "")
    NODE("logit", "dense", "'all'", ", 'units': 1") LOSS
    NODE("by_row", "rowwise_adagrad", "'loss'", ", 'learning_rate': 0.1, 'variables': 'kept'")
    NODE("by_clicks", "click_adagrad", "'loss', 'log:clicked'", "")
    Y("adagrad", "'loss'", ", 'learning_rate': 0.1, 'frozen': 'kept'") "]}", NULL};

const sample feature_sample = {"features",
    GRAPH("'y'", "'loss'", "'logit', 'distinct:counts'") LOG
    NODE("cities", "vocabulary", "'log:city'", "")
    NODE("listed", "vocabulary", "", ", 'file': 'cities.txt', 'max_tokens': 5")
    NODE("numbers", "lookup_table", "", ", 'key_dtype': 'string', 'value_dtype': 'int64',"
         "'default': 0, 'file': 'cities.txt', 'key': 'line', 'value': 'line_number'")
    NODE("i1", "index_lookup", "'cities', 'log:city'", "")
    NODE("i2", "lookup", "'numbers', 'log:city'", "")
    NODE("i3", "quantile_bucketize", "'log:price'", ", 'buckets': 4")
    NODE("i4", "bucketize", "'log:price'", ", 'boundaries': [1, 5]")
    NODE("i5", "hash_bucket", "'log:city'", ", 'buckets': 9")
    NODE("indices", "concat", "'i1', 'i2', 'i3', 'i4', 'i5'", "")
    NODE("apart", "by_field", "'indices'", "")
    NODE("wide", "embedding_table", "", ", 'dim': 2, 'key': 'id128'")
    NODE("rows", "gather", "'wide', 'apart'", "")
    NODE("f1", "flatten", "'rows'", "")
    NODE("crossed", "cross", "'log:user', 'log:tags'", "")
    NODE("crosses", "embedding_table", "", ", 'dim': 1")
    NODE("f2", "embedding", "'crosses', 'crossed'", "")
    NODE("f3", "index_lookup", "'listed', 'log:city'", ", 'output': 'count', 'pad_to_max_tokens': true")
    NODE("f4", "normalize", "'log:price'", "")
    NODE("parts", "sparse_parts", "'log:tags'", "")
    NODE("distinct", "unique", "'parts:values'", "")
    NODE("all", "concat", "'f1', 'f2', 'f3', 'f4'", "")
    NODE("logit", "dense", "'all'", ", 'units': 1") LOSS
    Y("ftrl", "'loss'", ", 'learning_rate': 0.1") "]}", NULL};

const sample layer_sample = {"layers",
    GRAPH("'y'", "'loss', 'auc', 'by_user', 'accuracy'", "'click'") LOG
    NODE("table", "embedding_table", "", ", 'dim': 4")
    NODE("user", "embedding", "'table', 'log:user'", "")
    NODE("seen", "sequence_embedding", "'table', 'log:tags'", ", 'max_length': 3, 'keep': 'last'")
    NODE("mixed", "self_attention", "'seen:values', 'seen:mask'", ", 'heads': 2")
    NODE("l1", "target_attention", "'user', 'mixed', 'seen:mask'", ", 'units': 3, 'activation': 'dice'")
    NODE("l2", "fm", "'mixed'", "")
    NODE("l3", "dot_interaction", "'mixed'", "")
    NODE("l4", "tower", "'user'", ", 'width': 3")
    NODE("all", "concat", "'l1', 'l2', 'l3', 'l4'", "")
    NODE("crossed", "cross_layer", "'all'", ", 'rank': 2")
    NODE("logit", "mlp", "'crossed'", ", 'units': [4, 1], 'last_activation': 'none', 'dropout': 0.1")
    NODE("click", "sigmoid", "'logit'", "") LOSS
    NODE("pairs", "in_batch_softmax", "'user', 'l1'", "")
    NODE("total", "add", "'loss', 'pairs'", "")
    NODE("auc", "auc", "'click', 'log:clicked'", "")
    NODE("by_user", "grouped_auc", "'click', 'log:clicked', 'log:city'", "")
    NODE("accuracy", "accuracy", "'click', 'log:clicked'", "")
    Y("adam", "'total'", ", 'learning_rate': 0.01, 'clip_global_norm': 1,"
      "'schedule': {'type': 'cosine', 'decay_steps': 9}") "],"
    "'blocks': {'tower': {'inputs': ['x'], 'parameters': {'width': 2}, 'outputs': ['y'], 'nodes': ["
    NODE("h", "dense", "'x'", ", 'units': '$width', 'init': {'type': 'orthogonal'}")
    NODE("centred", "batch_norm", "'h'", "")
    Y("layer_norm", "'centred'", "") "]}}}", NULL};

#define READER(how, label, ids)                                                                    \
    GRAPH("'y'", "'loss'", "'logit'")                                                              \
    NODE("log", "read", "", ", 'batch_size': 16, " how ", 'columns': ["                            \
         "{'name': 'clicked', 'type': 'float32'" label "}, {'name': 'tags', 'type': 'id'" ids "}]") \
    NODE("table", "embedding_table", "", ", 'dim': 1")                                             \
    NODE("logit", "embedding", "'table', 'log:tags'", "") LOSS                                     \
    Y("momentum", "'loss'", ", 'learning_rate': 0.1") "]}"
#define CSV(how) READER(how, "", ", 'split': ';'")

const sample reader_samples[] = {
    {"gzip and zstd in a folder", CSV("'files': 'packed', 'shuffle': 20"), NULL},
    {"a glob, cached", CSV("'files': 'pack*/*.gz', 'cache': true, 'repeat': 2"), NULL},
    {"UTF-16, shuffled whole", CSV("'files': 'wide.csv', 'shuffle': true"), NULL},
    {"ranges of bytes", CSV("'files': 'log.csv', 'divide': 'bytes', 'range_bytes': 500"), NULL},
    {"a command and a bad row", CSV("'files': 'log.csv'"), "cat; echo no,1,u1,1,Oslo,1"},
    {"jsonl", READER("'files': 'log.jsonl', 'format': 'jsonl'", "", ""), NULL},
    {"libsvm", READER("'files': 'log.svm', 'format': 'libsvm'",
                      ", 'from': '$label', 'map': {'-1': 0}", ", 'from': '$features'"), NULL},
    {"multislot", READER("'files': 'log.multislot', 'format': 'multislot'", "", ""), NULL},
    {"slot", READER("'files': 'log.slot', 'format': 'slot'", "", ", 'cutoff': 1"), NULL},
    {"xdl", READER("'files': 'log.xdl', 'format': 'xdl', 'group_by': '$group'",
                   ", 'from': '$label'", ""), NULL},
    {"ranges and tensors",
     GRAPH("'y'", "'loss'", "'logit'")
     NODE("ids", "range", "", ", 'stop': 6, 'batch_size': 2, 'shuffle': 3")
     NODE("wanted", "from_tensor", "", ", 'value': [[1], [0], [2], [1], [0], [3]], 'batch_size': 2")
     NODE("table", "embedding_table", "", ", 'dim': 1")
     NODE("logit", "embedding", "'table', 'ids'", "")
     NODE("loss", "mean_squared_error", "'logit', 'wanted'", "")
     Y("sgd", "'loss'", ", 'learning_rate': 0.1") "]}", NULL},
    {NULL, NULL, NULL}};
// clang-format on

enum { ROWS = 48, MOST_BYTES = 16 << 10 };

static void write_csv_row(wf_text *out, unsigned n) {
    static const char *const cities[] = {"Oslo", "Lima", "\"Pune, MH\"", "Kyiv", "Accra"};
    wf_text_format(out, "%d,%u.5,u%u,%u,%s,%u", n % 3 == 0, n % 11, n % 13, n % 7, cities[n % 5],
                   n % 6);
    for (unsigned i = 1; i < 6; i++)
        wf_text_format(out, ";%u", n * 100 + i);
    wf_text_append(out, "\n");
}

static void write_packed(const wf_text *csv) {
    char bytes[MOST_BYTES] = "\xFF\xFE";
    for (size_t i = 0; i < csv->size; i++)
        bytes[2 + 2 * i] = csv->bytes[i];
    test_write_bytes("wide.csv", bytes, 2 + 2 * csv->size);
    (void)mkdir("packed", 0777);
    size_t size = ZSTD_compress(bytes, sizeof bytes, csv->bytes, csv->size, 1);
    CHECK(!ZSTD_isError(size));
    test_write_bytes("packed/a.zst", bytes, size);
    gzFile file = gzopen("packed/b.gz", "wb");
    CHECK(file && gzputs(file, csv->bytes) > 0 && gzclose(file) == Z_OK);
}

// Each row is `before`, a label, `between`, an id and `after`.
static void write_rows(const char *path, const char *before, const char *between,
                       const char *after) {
    wf_text rows = {0};
    for (unsigned n = 0; n < ROWS; n++)
        wf_text_format(&rows, "%s%d%s%u%s\n", before, n % 3 == 0, between, n % 20, after);
    test_write_file(path, rows.bytes);
    wf_text_free(&rows);
}

static void write_data(void) {
    wf_text csv = {0};
    wf_text_append(&csv, "clicked,price,user,ad,city,tags\n");
    for (unsigned n = 0; n < ROWS; n++)
        write_csv_row(&csv, n);
    test_write_file("log.csv", csv.bytes);
    write_packed(&csv);
    wf_text_free(&csv);
    write_rows("log.jsonl", "{\"clicked\": ", ", \"note\": \"a\\nb\", \"tags\": [", ", 99]}");
    write_rows("log.svm", "", " ", ":0.5 99:1");
    write_rows("log.multislot", "1 ", " 2 ", " 99");
    write_rows("log.slot", "clicked:", " tags:", " tags:99");
    write_rows("log.xdl", "key|group|tags@3:0.5,7||", "|", "");
    test_write_file("cities.txt", "Oslo\nLima\nKyiv\n");
}

void sample_write(const sample *chosen) {
    write_data();
    char *json = engine_json(chosen->graph);
    test_write_file("graph.json", json);
    free(json);
}
