#include "ops/statistics.h"

#include <math.h>

#include "ops/entries.h"

wf_error *wf_statistics_infer(const wf_node *node, size_t *columns) {
    if (node->shares)
        return wf_fail(WF_BAD_GRAPH,
                       "it cannot share the statistics that \"%s\" fits; move the node out of the "
                       "block",
                       node->shares);
    const wf_shape *shape = wf_input_shape(node, 0);
    int64_t last = shape->rank > 1 ? shape->dims[shape->rank - 1] : 1;
    if (last == WF_RUNTIME_DIM)
        return wf_fail(WF_BAD_GRAPH, "the input's last axis must be known, but its shape is %s",
                       wf_shape_text(shape).text);
    *columns = (size_t)last;
    return NULL;
}

wf_error *wf_statistics_create(wf_statistics *statistics, const wf_node *node, const char *part,
                               const wf_shape *shape, const wf_tensor_file *saved) {
    const float *table = NULL;
    WF_TRY(wf_shape_check_size(shape));
    WF_TRY(WF_NEW(&statistics->table, wf_shape_count(shape)));
    if (saved)
        WF_TRY(wf_saved_floats(saved, node, part, shape, &table));
    if (table)
        memcpy(statistics->table, table, wf_shape_count(shape) * sizeof *table);
    statistics->ready = table || wf_shape_count(shape) == 0;
    return NULL;
}

wf_error *wf_statistics_save(const wf_statistics *statistics, const wf_node *node, const char *part,
                             const wf_shape *shape, wf_tensor_writer *writer) {
    return statistics->ready ? wf_save_floats(writer, node, part, shape, statistics->table)
                             : wf_save_unfitted(writer);
}

bool wf_statistics_pending(const void *state) {
    const wf_statistics *statistics = state;
    return !statistics->ready;
}

wf_error *wf_statistics_check_batch(const wf_value *batch) {
    const float *x = batch->data;
    for (size_t i = 0, count = wf_value_count(batch); i < count; i++)
        if (!isfinite(x[i]))
            return wf_blame_entry(
                wf_fail(WF_NOT_FINITE, "it cannot be fitted to the value %s",
                        wf_element_text(WF_FLOAT32, wf_element_at(batch, i)).text),
                batch, i);
    return NULL;
}

wf_error *wf_statistics_check_rows(uint64_t rows) {
    return rows ? NULL : wf_fail(WF_BAD_DATA, "there are no rows to fit it to");
}

wf_error *wf_statistics_check_ready(const wf_statistics *statistics) {
    return statistics->ready ? NULL : wf_fail(WF_INVALID_ARGUMENT, "it has not been fitted yet");
}
