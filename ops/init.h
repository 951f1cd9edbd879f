// Initializers: the `init` of variables and tables.
#ifndef WF_OPS_INIT_H
#define WF_OPS_INIT_H

#include "runtime/run.h"

typedef struct {
    enum { WF_INIT_FILL, WF_INIT_VALUES, WF_INIT_RANDOM, WF_INIT_ORTHOGONAL } kind;
    float number; // the fill, or the orthogonal gain
    const float *values;
    wf_distribution distribution;
} wf_init;

#define WF_INIT_DOC                                                                                \
    "A number, a nested list of the values, or an object whose `type` is `normal` or "             \
    "`truncated_normal` (`stddev`, `mean`), `uniform` (`min`, `max`), `glorot_uniform`, "          \
    "`he_normal`, `variance_scaling` (`scale`, `mode`, `distribution`) or `orthogonal` (`gain`)."

extern const wf_form wf_init_form;

// Reads `json` for a value of `shape`, which is set from a list if its rank is WF_ABSENT_RANK.
// A hash table's shape has a run-time first axis.
wf_error *wf_init_read(const wf_json *json, wf_shape *shape, wf_arena *arena, wf_init *init);

wf_init wf_init_glorot_uniform(const wf_shape *shape);

// The key of a node's random values. Row r, or id r, then has the key wf_random(key, r).
uint64_t wf_node_random_key(const wf_node *node, uint64_t seed);

// Fills `rows` rows of `dim` values, which start `stride` floats apart.
typedef struct {
    float *data;
    size_t rows, dim, stride;
} wf_matrix;
void wf_init_fill(const wf_init *init, uint64_t key, const wf_environment *env,
                  const wf_matrix *out);
// The same for the rows first, first + step and so on of a larger matrix. It cannot be orthogonal.
void wf_init_fill_some(const wf_init *init, uint64_t key, const wf_environment *env, size_t first,
                       size_t step, const wf_matrix *out);

#endif
