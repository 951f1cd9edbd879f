// The input's first byte chooses a vocabulary or a lookup table, and the rest is its file.
#include "base/memory.h"
#include "tests/fuzz/exercise.h"

#define KEYS(dtype) "{'name': 'k', 'op': 'placeholder', 'shape': [-1], 'dtype': '" dtype "'}, "
#define VOCABULARY(dtype, more, lookup)                                                            \
    KEYS(dtype)                                                                                    \
    "{'name': 't', 'op': 'vocabulary', 'file': 'data', 'dtype': '" dtype "'" more "}, "            \
    "{'name': 'y', 'op': 'index_lookup', 'inputs': ['t', 'k']" lookup "}"
#define TABLE(key, value, more)                                                                    \
    KEYS(key)                                                                                      \
    "{'name': 't', 'op': 'lookup_table', 'file': 'data', 'key_dtype': '" key "', "                 \
    "'value_dtype': '" value "', " more "}, {'name': 'y', 'op': 'lookup', 'inputs': ['t', 'k']}"

static const char *const graphs[] = {
    VOCABULARY("string", "",
               "}, {'name': 'z', 'op': 'index_lookup', 'inputs': ['t', 'y'], 'invert': true"),
    VOCABULARY("string", ", 'header': true, 'trim': true, 'mask_token': ''",
               ", 'output': 'multi_hot'"),
    VOCABULARY("string", ", 'trim': false, 'limit': 3, 'oov_buckets': 2, 'max_tokens': 8", ""),
    VOCABULARY("int64", ", 'mask_token': 0", ", 'output': 'count'"),
    TABLE("string", "int64", "'default': -1, 'key': 'line', 'value': 'line_number', 'offset': 1"),
    TABLE("string", "float32",
          "'default': 0, 'key': 0, 'value': 1, 'trim': true, 'delimiter': ','"),
    TABLE("id", "string", "'default': '', 'key': 2, 'value': 0, 'header': true"),
    TABLE("int32", "int32", "'default': 0, 'key': 'line_number', 'value': 'line'"),
};

wf_error *fuzz_vocabulary(const char *name, weft_string input) {
    (void)name;
    const char *nodes = graphs[fuzz_choose(&input, WF_COUNT(graphs))];
    fuzz_write_file("data", input);
    weft_session *session = NULL;
    WF_TRY(fuzz_session_create(nodes, &session));
    wf_error *error = exercise_runs(session, "", true);
    weft_session_free(session);
    return error;
}
