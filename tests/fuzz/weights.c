// The first two bytes of the input choose how the rest is read: as a .npy file of some dtype, as a
// variable's or a table's weights, or as the other texts that hold values, which are TSV and JSON.
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/exercise.h"

enum { DTYPES = WEFT_ID128 + 1 };

static const char nodes[] = "{'name': 'variable', 'op': 'variable', 'shape': [2, 2]}, "
                            "{'name': 'array', 'op': 'embedding_table', 'dim': 2, 'rows': 2}, "
                            "{'name': 'hashed', 'op': 'embedding_table', 'dim': 2}, "
                            "{'name': 'wide', 'op': 'embedding_table', 'dim': 2, 'key': 'id128'}";
static const char *const states[] = {"variable", "array", "hashed", "wide"};

static wf_error *use_value(wf_error *error, weft_value **value) {
    uint64_t hash = 0;
    if (!error)
        exercise_digest(*value, &hash);
    weft_value_free(*value);
    return error;
}

static wf_error *read_npy(weft_dtype dtype, weft_string input) {
    weft_value *value = NULL;
    fuzz_write_file("data", input);
    return use_value(weft_value_from_npy("data", dtype, &value), &value);
}

static wf_error *read_json(weft_kind kind, weft_dtype dtype, weft_string input) {
    weft_value *value = NULL;
    weft_type type = {kind, dtype, 2, {-1, -1}};
    char *json = strndup(input.bytes, input.size);
    wf_error *error = weft_value_from_json(json, &type, &value);
    free(json);
    return use_value(error, &value);
}

// The input is a bundle, since a hash table's ids are in "data.ids.npy".
static wf_error *import(const char *state, const char *path, weft_string input) {
    bundle_part part = bundle_first(input);
    fuzz_write_file(path, part.bytes);
    while (bundle_next(&part))
        bundle_write(&part);
    weft_session *session = NULL;
    WF_TRY(fuzz_session_create(nodes, &session));
    wf_error *error = weft_session_import_weights(session, state, path, NULL, NULL);
    exercise_states(session);
    weft_session_free(session);
    return error;
}

wf_error *fuzz_weights(const char *name, weft_string input) {
    (void)name;
    enum { NPY, IMPORTED_NPY, IMPORTED_TSV, DENSE_JSON, SPARSE_JSON, FORMS };
    size_t form = fuzz_choose(&input, FORMS);
    if (form == IMPORTED_NPY || form == IMPORTED_TSV) {
        const char *state = states[fuzz_choose(&input, WF_COUNT(states))];
        return import(state, form == IMPORTED_NPY ? "data.npy" : "data.tsv", input);
    }
    weft_dtype dtype = (weft_dtype)fuzz_choose(&input, DTYPES);
    return form == NPY ? read_npy(dtype, input)
                       : read_json(form == DENSE_JSON ? WEFT_DENSE : WEFT_SPARSE, dtype, input);
}
