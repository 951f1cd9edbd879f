// The dictionary and the quantile sketch, against plain arrays.
#include <math.h>
#include <stdio.h>

#include "backends/cpu/dictionary.h"
#include "backends/cpu/quantiles.h"
#include "tests/ops/model.h"

enum { KEYS = 300, KEY_BYTES = 16 };

static void check_contents(const wf_dictionary *d, const wf_value *keys, const bool *present) {
    int64_t numbers[KEYS];
    size_t count = 0;
    wf_dictionary_find_all(d, keys, NULL, numbers);
    for (size_t k = 0; k < KEYS; k++) {
        wf_element key = wf_element_at(keys, k);
        CHECK(present[k] == (numbers[k] != WF_NO_KEY));
        CHECK(!present[k] ||
              wf_element_equal(key, wf_element_list_at(&d->keys, (size_t)numbers[k])));
        count += present[k];
    }
    CHECK(count == d->keys.count);
}

static void churn(const wf_value *keys) {
    wf_dictionary d = {.keys.dtype = keys->type.dtype};
    bool present[KEYS] = {0};
    uint64_t random = 1;
    for (size_t step = 0; step < 20000; step++) {
        if (step % 500 == 0)
            check_contents(&d, keys, present);
        size_t k = (size_t)(test_uniform(&random) * KEYS);
        size_t number = 0;
        bool adds = test_uniform(&random) < 0.7;
        if (adds)
            CHECK_OK(wf_dictionary_add(&d, wf_element_at(keys, k), &number));
        else
            CHECK(present[k] == (wf_dictionary_remove(&d, wf_element_at(keys, k)) != WF_NO_KEY));
        present[k] = adds;
    }
    CHECK(d.keys.bytes_capacity < (size_t)KEYS * KEY_BYTES); // Removed strings' bytes are reused.
    wf_dictionary_free(&d);
}

TEST(a_dictionary_survives_adding_and_removing) {
    static char texts[KEYS][KEY_BYTES];
    wf_string strings[KEYS] = {0};
    int64_t integers[KEYS] = {0};
    for (int k = 1; k < KEYS; k++) {
        strings[k] = (wf_string){texts[k], (size_t)snprintf(texts[k], KEY_BYTES, "%d", k)};
        integers[k] = k % 2 ? -k : (int64_t)k << 40;
    }
    churn(&(wf_value){.type = wf_dense_type(WF_STRING, WF_SHAPE(KEYS)), .data = strings});
    churn(&(wf_value){.type = wf_dense_type(WF_INT64, WF_SHAPE(KEYS)), .data = integers});
}

TEST(a_sketch_finds_quantiles_in_any_order) {
    enum { COUNT = 200003, HALF = COUNT / 2, BUCKETS = 20, LEVELS = 7 };
    const int64_t strides[] = {1, COUNT - 1, 76393}; // ascending, descending and scattered
    for (size_t s = 0; s < WF_COUNT(strides); s++) {
        wf_sketch sketch = {0};
        wf_error *error = NULL;
        for (int64_t i = 0; i < COUNT && !error; i++)
            error = wf_sketch_add(&sketch, (float)(i * strides[s] % COUNT - HALF));
        CHECK_OK(error);
        float boundaries[BUCKETS - 1];
        wf_sketch_cut(&sketch, BUCKETS, boundaries);
        CHECK(sketch.level_count == LEVELS);
        for (int cut = 1; cut < BUCKETS; cut++)
            CHECK(fabs(boundaries[cut - 1] + HALF - (double)COUNT * cut / BUCKETS) <=
                  (double)COUNT * (LEVELS - 1) / WF_SKETCH_WIDTH);
        wf_sketch_free(&sketch);
    }
}

TEST(the_bucket_search_counts_boundaries) {
    const float boundaries[] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
    for (size_t count = 0; count <= WF_COUNT(boundaries); count++) {
        CHECK(wf_bucket_of(boundaries, count, NAN) == count);
        for (size_t x = 0; x <= WF_COUNT(boundaries); x++) {
            CHECK(wf_bucket_of(boundaries, count, (float)x) == WF_MIN(x + 1, count));
            CHECK(wf_bucket_of(boundaries, count, (float)x - 0.5F) == WF_MIN(x, count));
        }
    }
}
