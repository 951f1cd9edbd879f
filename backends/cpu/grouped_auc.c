#include "backends/cpu/grouped_auc.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef wf_grouped_row row;

// Labels break ties, so that they are summed in one order however the rows came.
static bool precedes(const row *a, const row *b) {
    if (a->group != b->group)
        return a->group < b->group;
    return a->score != b->score ? a->score < b->score : a->label < b->label;
}

// Sorts rows whose first `sorted` are in order. `spare` has room for the rest.
static void sort_rows(row *rows, size_t sorted, size_t count, row *spare) {
    if (sorted == count || count < 2)
        return;
    if (sorted == 0) {
        sorted = count / 2;
        sort_rows(rows, 0, sorted, spare);
    }
    size_t rest = count - sorted;
    sort_rows(rows + sorted, 0, rest, spare);
    memcpy(spare, rows + sorted, rest * sizeof *rows);
    while (rest > 0) {
        bool takes_old = sorted > 0 && precedes(&spare[rest - 1], &rows[sorted - 1]);
        rows[--count] = takes_old ? rows[--sorted] : spare[--rest];
    }
}

// Of one group's sorted rows. NaN if they are of one class.
static double area(const row *rows, size_t count) {
    double positive = 0;
    double negative = 0;
    double ordered_pairs = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        double tied_positive = 0;
        for (; end < count && rows[end].score == rows[first].score; end++)
            tied_positive += rows[end].label;
        double tied_negative = (double)(end - first) - tied_positive;
        ordered_pairs += tied_positive * (negative + tied_negative / 2);
        positive += tied_positive;
        negative += tied_negative;
    }
    return positive > 0 && negative > 0 ? ordered_pairs / (positive * negative) : NAN;
}

static double mean_area(const row *rows, size_t count) {
    double sum = 0;
    size_t counted = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].group == rows[first].group)
            end++;
        double value = area(rows + first, end - first);
        if (!isnan(value)) {
            sum += value * (double)(end - first);
            counted += end - first;
        }
    }
    return counted ? sum / (double)counted : NAN;
}

wf_error *wf_grouped_auc_reserve(wf_grouped_auc *auc, size_t count) {
    WF_TRY(wf_buffer_extend(&auc->rows, auc->count + count, sizeof(row)));
    return wf_buffer_reserve(&auc->spare, auc->count + count - auc->sorted, sizeof(row));
}

void wf_grouped_auc_add(wf_grouped_auc *auc, const wf_grouped_row *rows, size_t count) {
    memcpy((row *)auc->rows.data + auc->count, rows, count * sizeof *rows);
    auc->count += count;
}

void wf_grouped_auc_settle(wf_grouped_auc *auc) {
    sort_rows(auc->rows.data, auc->sorted, auc->count, auc->spare.data);
    auc->sorted = auc->count;
}

double wf_grouped_auc_value(wf_grouped_auc *auc) {
    wf_grouped_auc_settle(auc);
    return mean_area(auc->rows.data, auc->count);
}

wf_error *wf_grouped_auc_preview(const wf_grouped_auc *auc, const wf_grouped_row *rows,
                                 size_t count, wf_buffer *scratch, double *value) {
    size_t total = auc->count + count;
    WF_TRY(wf_buffer_reserve(scratch, 2 * total - auc->sorted, sizeof(row)));
    row *all = scratch->data;
    if (auc->count > 0)
        memcpy(all, auc->rows.data, auc->count * sizeof *all);
    memcpy(all + auc->count, rows, count * sizeof *all);
    sort_rows(all, auc->sorted, total, all + total);
    *value = mean_area(all, total);
    return NULL;
}

void wf_grouped_auc_free(wf_grouped_auc *auc) {
    wf_buffer_free(&auc->rows);
    wf_buffer_free(&auc->spare);
    *auc = (wf_grouped_auc){0};
}
