// A hash table against a plain array, through random training, setting, expiring and saving.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "tests/engine/engine.h"
#include "tests/properties/draw.h"

enum { KEYS = 700, MOST_BATCH = 200, DIM = 2, EXPIRE_PERIODS = 2, ACTIONS = 60 };

// A step subtracts `g` from each id's row. All numbers are small and whole, so sums are exact.
// clang-format off
#define GRAPH(key)                                                                                 \
    NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': '" key "'") INPUT("g", "[-1, 2]")    \
    NODE("t", "embedding_table", "", ", 'dim': 2, 'init': 0, 'expire_periods': 2, 'key': '" key "'") \
    NODE("rows", "embedding", "'t', 'ids'", "") NODE("end", "shrink", "'t'", "")                   \
    Y("sgd", "'rows', 'g'", ", 'learning_rate': 1")
// clang-format on

typedef struct {
    bool present;
    int periods; // that have ended since its last update
    float weights[DIM];
} plain_row;

typedef struct {
    uint64_t seed, random;
    bool wide;
    test_model model;
    plain_row rows[KEYS];
} trial;

typedef struct {
    size_t count, keys[KEYS];
    uint64_t ids[2 * KEYS];
    float numbers[KEYS][DIM];
    weft_value values[2]; // of the last two
} selection;

// Small ids, those near 2^64, ones that differ only in their high bits, and random ones.
static uint64_t id_of(size_t key) {
    const uint64_t kinds[] = {key / 4, ~(uint64_t)(key / 4), (uint64_t)key << 48, wf_mix64(key)};
    return kinds[key % 4];
}

static void fill_selection(trial *t, selection *s) {
    for (size_t i = 0; i < s->count; i++) {
        if (t->wide)
            s->ids[2 * i] = s->keys[i] % 2;
        s->ids[t->wide ? 2 * i + 1 : i] = id_of(t->wide ? s->keys[i] / 2 : s->keys[i]);
        for (size_t d = 0; d < DIM; d++)
            s->numbers[i][d] = (float)draw_below(&t->random, 9) - 4;
    }
    int64_t count = (int64_t)s->count;
    s->values[0] =
        (weft_value){{WEFT_DENSE, t->wide ? WEFT_ID128 : WEFT_ID, 1, {count}}, .data = s->ids};
    s->values[1] = (weft_value){{WEFT_DENSE, WEFT_FLOAT32, 2, {count, DIM}}, .data = s->numbers};
}

static void select_run(trial *t, selection *s, size_t first, size_t count) {
    for (s->count = 0; s->count < count; s->count++)
        s->keys[s->count] = (first + s->count) % KEYS;
    fill_selection(t, s);
}

// Both by lookups in a run and by asking for the rows.
static void compare(trial *t, const test_model *model) {
    selection all;
    bool found[KEYS];
    weft_value *rows = NULL;
    weft_value *ids = NULL;
    select_run(t, &all, 0, KEYS);
    weft_call *call = test_model_prepare(model, NAMES("ids"), NAMES("rows"));
    CHECK_OK(weft_call_run(call, all.values, NULL));
    CHECK_OK(weft_session_get_rows(model->session, "t", all.values, &rows, found));
    CHECK_OK(weft_session_get_ids(model->session, "t", &ids));
    const float *asked = rows->data;
    const float *looked_up = weft_call_result(call, 0)->data;
    size_t present = 0;
    for (size_t i = 0; i < (size_t)KEYS * DIM; i++) {
        const plain_row *row = &t->rows[i / DIM];
        present += row->present;
        if (found[i / DIM] != row->present || asked[i] != row->weights[i % DIM] ||
            looked_up[i] != asked[i])
            FAIL("with seed %" PRIu64 ", key %zu differs", t->seed, i / DIM);
    }
    CHECK(weft_value_count(ids) * DIM == present);
    weft_value_free(rows);
    weft_value_free(ids);
    weft_call_free(call);
}

// ---- Actions

static void take_step(trial *t) {
    selection s = {.count = draw_below(&t->random, MOST_BATCH)};
    size_t range = 1 + draw_below(&t->random, KEYS);
    for (size_t i = 0; i < s.count; i++)
        s.keys[i] = draw_below(&t->random, range);
    fill_selection(t, &s);
    weft_call *call = test_model_prepare(&t->model, NAMES("ids", "g"), NAMES("y"));
    CHECK_OK(weft_call_run(call, s.values, NULL));
    weft_call_free(call);
    for (size_t i = 0; i < s.count; i++) {
        plain_row *row = &t->rows[s.keys[i]];
        *row = (plain_row){
            true, 0, {row->weights[0] - s.numbers[i][0], row->weights[1] - s.numbers[i][1]}};
    }
}

static void set_rows(trial *t) {
    selection s;
    size_t first = draw_below(&t->random, KEYS);
    select_run(t, &s, first, draw_below(&t->random, MOST_BATCH));
    CHECK_OK(weft_session_set_rows(t->model.session, "t", &s.values[0], &s.values[1]));
    for (size_t i = 0; i < s.count; i++)
        t->rows[s.keys[i]] = (plain_row){true, 0, {s.numbers[i][0], s.numbers[i][1]}};
}

static void end_period(trial *t) {
    CHECK_OK(engine_run(&t->model, NULL, NAMES("end")));
    for (size_t key = 0; key < KEYS; key++)
        if (++t->rows[key].periods > EXPIRE_PERIODS)
            t->rows[key] = (plain_row){0};
}

// Training goes on from the checkpoint, but not from the export.
static void save_and_open(trial *t) {
    bool for_serving = draw_below(&t->random, 2);
    char path[64];
    (void)snprintf(path, sizeof path, "%s-%" PRIu64, for_serving ? "export" : "model", t->seed);
    weft_save_options save = {.size = sizeof save, .for_serving = for_serving, .delta = true};
    weft_session_options open = {.size = sizeof open, .threads = 2, .read_only = for_serving};
    CHECK_OK(weft_session_save(t->model.session, path, &save));
    test_model opened = engine_open(path, &open);
    compare(t, &opened);
    test_model_close(for_serving ? &opened : &t->model);
    if (!for_serving)
        t->model = opened;
}

TEST(a_table_agrees_with_a_plain_array_whatever_is_done_to_it) {
    static void (*const actions[])(trial *) = {take_step, take_step,  take_step,  take_step,
                                               set_rows,  end_period, end_period, save_and_open};
    for (uint64_t seed = 0; seed < draw_seed_count(4); seed++) {
        trial t = {.seed = seed, .random = seed, .wide = seed % 2};
        t.model = test_model_open(t.wide ? GRAPH("id128") : GRAPH("id"), (test_machine){0});
        for (size_t i = 0; i < ACTIONS; i++) {
            DRAW_FROM(&t.random, actions)(&t);
            compare(&t, &t.model);
        }
        test_model_close(&t.model);
    }
}
