#include "bench/serving/measure.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"

void fail(const char *message) {
    (void)fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

void or_exit(weft_error *error) {
    if (error)
        fail(weft_error_message(error));
}

void *new_array(size_t count, size_t size) {
    void *array = NULL;
    or_exit(wf_pages_alloc(&array, count, size));
    return array;
}

void pause_for(double seconds) {
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

void samples_add(samples *list, double value) {
    or_exit(WF_GROW(&list->items, &list->capacity, list->count + 1));
    list->items[list->count++] = value;
}

static int compare(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

void samples_report(samples *list, const char *name, size_t rows) {
    const double *x = list->items;
    size_t n = list->count;
    if (n == 0)
        fail("nothing was timed");
    qsort(list->items, n, sizeof *x, compare);
    printf("{\"name\": \"%s\", \"rows\": %zu, \"count\": %zu, \"least\": %g, \"median\": %g, "
           "\"p99\": %g, \"most\": %g}\n",
           name, rows, n, x[0], x[n / 2], x[n * 99 / 100], x[n - 1]);
    wf_free(list->items);
    *list = (samples){0};
}
