#include "tests/engine/clicks.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"

// clang-format off
static const char graph[] =
    "{'weft': 1, 'collections': {'train': ['y'], 'metrics': ['loss', 'auc']}, 'nodes': ["
    NODE("log", "read", "", ", 'files': 'clicks.csv', 'batch_size': 32, 'columns': ["
         "{'name': 'clicked', 'type': 'float32'}, {'name': 'price', 'type': 'float32'},"
         "{'name': 'tokens', 'type': 'token', 'from': ['user', 'ad']}]")
    NODE("table", "embedding_table", "", ", 'dim': 6")
    NODE("vectors", "embedding", "'table', 'log:tokens'", "")
    NODE("flat", "flatten", "'vectors'", "")
    NODE("price", "normalize", "'log:price'", "")
    NODE("input", "concat", "'flat', 'price'", "")
    NODE("hidden", "dense", "'input'", ", 'units': 300, 'activation': 'relu'")
    NODE("thinned", "dropout", "'hidden'", ", 'rate': 0.1")
    NODE("deep", "dense", "'thinned'", ", 'units': 1")
    NODE("pairs", "fm", "'vectors'", "")
    NODE("logit", "add", "'deep', 'pairs'", "")
    NODE("click", "sigmoid", "'logit'", "")
    NODE("loss", "sigmoid_cross_entropy", "'logit', 'log:clicked'", "")
    NODE("auc", "auc", "'click', 'log:clicked'", "")
    Y("adam", "'loss'", ", 'learning_rate': 0.013") "]}";
// clang-format on

void clicks_write(void) {
    enum { ROWS = 500 };
    wf_text rows = {0};
    wf_text_append(&rows, "clicked,price,user,ad\n");
    // So many digits take the parser's slow way.
    for (unsigned n = 0; n < ROWS; n++)
        wf_text_format(&rows, "%d,%u.%u%s,u%u,a%u\n", n % 7 < 3, n % 23, n * 37,
                       n % 2 ? "" : "1234567890123456789", n % 41, n % 7);
    test_write_file("clicks.csv", rows.bytes);
    wf_text_free(&rows);
    char *json = engine_json(graph);
    test_write_file("graph.json", json);
    free(json);
}

test_model clicks_open(size_t threads, int64_t epochs) {
    clicks_write();
    test_model model = {0};
    weft_session_options setup = {.size = sizeof setup, .threads = threads};
    weft_context_options reading = {.size = sizeof reading, .epochs = epochs};
    CHECK_OK(weft_session_open("graph.json", &setup, &model.session));
    CHECK_OK(weft_context_create(model.session, &reading, &model.context));
    return model;
}

// The manifest has the checksum of every file.
uint64_t clicks_saved_fingerprint(void) {
    char *manifest = NULL;
    size_t size = 0;
    CHECK_OK(wf_file_read("fingerprinted/manifest.json", 1 << 20, &manifest, &size));
    uint64_t hash = wf_hash_bytes(manifest, size, 0);
    wf_free(manifest);
    return hash;
}

uint64_t clicks_fingerprint(const test_model *model) {
    CHECK_OK(weft_session_save(model->session, "fingerprinted", NULL));
    return clicks_saved_fingerprint();
}
