#include "io/tensor_rows.h"

#include <inttypes.h>

bool wf_tensor_rows_alike(const wf_type *a, const wf_type *b) {
    wf_shape any_count = a->shape;
    any_count.dims[0] = WF_RUNTIME_DIM;
    return a->dtype == b->dtype && a->shape.rank > 0 && wf_shape_compatible(&any_count, &b->shape);
}

static wf_error *check_numbers(const wf_tensor_rows *before, const int64_t *numbers, size_t count) {
    size_t appended = 0;
    for (size_t i = 0; i <= count; i++) {
        if (numbers[i] < 0 || (i > 0 && numbers[i] <= numbers[i - 1]))
            return wf_fail(WF_BAD_MODEL, "its row numbers do not ascend");
        appended += i < count && (size_t)numbers[i] >= before->count;
    }
    if ((size_t)numbers[count] > before->count + appended)
        return wf_fail(WF_BAD_MODEL,
                       "it makes %" PRId64 " rows, but gives only %zu beyond the %zu there were",
                       numbers[count], appended, before->count);
    return NULL;
}

// Returns how many rows are now replaced.
static size_t mark(const wf_tensor_rows *before, const int64_t *numbers, size_t count,
                   wf_tensor_rows *after) {
    size_t words = wf_divide_up(after->count, 64);
    for (size_t w = 0; before->marks && w < WF_MIN(words, wf_divide_up(before->count, 64)); w++)
        after->marks[w].replaced = before->marks[w].replaced;
    if (after->count % 64)
        after->marks[words - 1].replaced &= ((uint64_t)1 << (after->count % 64)) - 1;
    for (size_t i = 0; i < count; i++)
        after->marks[numbers[i] / 64].replaced |= (uint64_t)1 << (numbers[i] % 64);
    size_t total = 0;
    for (size_t w = 0; w < words; w++) {
        after->marks[w].earlier = total;
        total += (size_t)__builtin_popcountll(after->marks[w].replaced);
    }
    return total;
}

static void point_at_replacements(const wf_tensor_rows *before, const wf_tensor_rows *changed,
                                  const int64_t *numbers, wf_tensor_rows *after) {
    const char **next = after->replacements;
    size_t taken = 0;
    for (size_t w = 0; w < wf_divide_up(after->count, 64); w++) {
        for (uint64_t bits = after->marks[w].replaced; bits; bits &= bits - 1) {
            size_t row = w * 64 + (size_t)__builtin_ctzll(bits);
            bool is_new = row == (size_t)numbers[taken];
            *next++ = is_new ? wf_tensor_row(changed, taken++) : wf_tensor_row(before, row);
        }
    }
}

wf_error *wf_tensor_rows_replace(const wf_tensor_rows *before, const wf_tensor_rows *changed,
                                 const int64_t *numbers, wf_tensor_rows *after) {
    if (!wf_tensor_rows_alike(&before->type, &changed->type) || before->row_bytes == 0)
        return wf_fail(WF_BAD_MODEL, "rows of %s cannot replace those of %s",
                       wf_type_text(&changed->type).text, wf_type_text(&before->type).text);
    WF_TRY(check_numbers(before, numbers, changed->count));
    wf_type type = before->type;
    type.shape.dims[0] = numbers[changed->count];
    *after = wf_tensor_rows_of(&type);
    after->base = before->base;
    if (changed->count == 0 && !before->marks)
        return NULL;
    WF_TRY(WF_NEW(&after->marks, wf_divide_up(after->count, 64)));
    WF_TRY(WF_NEW(&after->replacements, mark(before, numbers, changed->count, after)));
    point_at_replacements(before, changed, numbers, after);
    return NULL;
}

void wf_tensor_rows_free(wf_tensor_rows *rows) {
    wf_free(rows->parts);
    wf_free(rows->marks);
    wf_free((void *)rows->replacements);
}
