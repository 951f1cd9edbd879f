#include "ops/side_rows.h"

wf_error *wf_side_rows_reserve(wf_side_rows *side, wf_run *run, const wf_rows *rows, size_t ids) {
    *side = (wf_side_rows){.rows = rows, .cpu = run->env->cpu};
    size_t widened = wf_rows_precision(rows) != WF_FLOAT32 ? ids : 0;
    size_t fresh = !rows->table.indexed && rows->init->kind == WF_INIT_RANDOM ? ids : 0;
    if (widened + fresh == 0)
        return NULL;
    wf_buffer *floats = &run->storage[0]->extra;
    WF_TRY(wf_buffer_reserve(floats, widened + fresh, rows->dim * sizeof(float)));
    side->widened = (wf_row_room){floats->data, rows->dim};
    if (fresh == 0)
        return NULL;
    WF_TRY(wf_buffer_reserve(&run->scratch->data, ids, sizeof(uint64_t)));
    side->fresh = side->widened.floats + widened * rows->dim;
    side->keys = run->scratch->data.data;
    return NULL;
}

void wf_side_rows_start(const wf_side_rows *side, size_t first, const void *ids,
                        const int32_t *missing, size_t count, float **found) {
    const wf_rows *rows = side->rows;
    if (!side->fresh) {
        for (size_t i = 0; i < count; i++)
            found[missing[i]] = rows->blank;
        return;
    }
    uint64_t *keys = side->keys + first;
    float *fresh = side->fresh + first * rows->dim;
    for (size_t i = 0; i < count; i++) {
        keys[i] = wf_random(rows->random_key, wf_rows_id(rows, ids, (size_t)missing[i]));
        found[missing[i]] = fresh + i * rows->dim;
    }
    side->cpu->random_rows(&rows->init->distribution, keys, count, rows->dim, fresh);
}
