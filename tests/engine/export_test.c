// Exports, and tables that are read in place.
#include <math.h>
#include <string.h>

#include "backends/cpu/table.h"
#include "ops/row_index.h"
#include "tests/engine/engine.h"

// clang-format off
#define TABLE(key, op, more, optimizer)                                                            \
    NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': '" key "'")                          \
    NODE("t", op, "", more)                                                                        \
    NODE("rows", "embedding", "'t', 'ids'", "") NODE("size", "table_size", "'t'", "")              \
    NODE("w", "variable", "", ", 'init': 2") NODE("scaled", "mul", "'rows', 'w'", "")              \
    NODE("squares", "mul", "'scaled', 'rows'", "") NODE("loss", "reduce_sum", "'squares'", "")     \
    optimizer
#define RATE ", 'learning_rate': 0.01"
#define NORMAL "{'type': 'normal', 'stddev': 0.3}"
#define HASHED(more) TABLE("id", "embedding_table", more, Y("adam", "'loss'", RATE))
#define CLICKS TABLE("id", "click_table", ", 'dim': 6, 'vector_score': 2, 'init': " NORMAL, \
    NODE("each", "reduce_sum", "'rows'", ", 'axis': 1") NODE("likely", "sigmoid", "'each'", "")    \
    NODE("labels", "stop_gradient", "'likely'", "") Y("click_adagrad", "'loss', 'labels'", ""))

static const char *const tables[] = {
    HASHED(", 'dim': 11"),
    HASHED(", 'dim': 1, 'init': 0.25, 'unseen': 'zeros'"),
    HASHED(", 'dim': 8, 'admit_count': 2, 'expire_steps': 2, 'expire_periods': 1"),
    HASHED(", 'dim': 5, 'rows': 3000, 'shards': 7"),
    TABLE("id128", "embedding_table", ", 'dim': 9, 'key': 'id128'", Y("ftrl", "'loss'", RATE)),
    CLICKS,
};
// clang-format on

enum { IDS = 3000, TRAINED_IDS = 2000, STEPS = 4 };

// The first `count` ids, of the table's key.
static weft_value some_ids(const test_model *model, size_t count) {
    static uint64_t narrow[IDS];
    static wf_id128 wide[IDS];
    for (size_t i = 0; i < IDS; i++) {
        narrow[i] = i * 7 % IDS;
        wide[i] = (wf_id128){i % 3, wf_mix64(i % 3) ^ i / 3}; // Three at a time fold alike.
    }
    weft_type type;
    CHECK_OK(weft_graph_type(weft_session_graph(model->session), "ids", &type));
    type.shape[0] = (int64_t)count;
    return (weft_value){type, .data = type.dtype == WEFT_ID ? (void *)narrow : wide};
}

static void train(const test_model *model) {
    weft_call *call = test_model_prepare(model, NAMES("ids"), NAMES("y"));
    for (size_t step = 0; step < STEPS; step++) {
        weft_value ids = some_ids(model, TRAINED_IDS >> step);
        CHECK_OK(weft_call_run(call, &ids, NULL));
    }
}

static test_model trained(const char *nodes) {
    test_model model = test_model_open(nodes, (test_machine){0});
    train(&model);
    return model;
}

static weft_error *export_as(const test_model *model, const char *path, weft_precision rows) {
    weft_save_options options = {.size = sizeof options, .for_serving = true, .precision = rows};
    return weft_session_save(model->session, path, &options);
}

static test_model open_as(const char *path, bool read_only) {
    return engine_open(path, &(weft_session_options){.size = sizeof(weft_session_options),
                                                     .threads = 2,
                                                     .read_only = read_only});
}

// Trained and unseen ids alike. The result lasts as long as the model.
static const weft_value *look_up(const test_model *model, const char *fetch) {
    weft_call *call = test_model_prepare(model, NAMES("ids"), NAMES(fetch));
    weft_value ids = some_ids(model, IDS);
    CHECK_OK(weft_call_run(call, &ids, NULL));
    return weft_call_result(call, 0);
}

static void check_same_weights(const test_model *a, const test_model *b) {
    weft_value *ids[2];
    weft_value *rows[2];
    bool found[2][IDS];
    weft_value wanted = some_ids(a, IDS);
    for (size_t i = 0; i < 2; i++) {
        weft_session *session = (i ? b : a)->session;
        CHECK_OK(weft_session_get_ids(session, "t", &ids[i]));
        CHECK_OK(weft_session_get_rows(session, "t", &wanted, &rows[i], found[i]));
    }
    size_t count = weft_value_count(ids[0]);
    CHECK(count > 0 && count == weft_value_count(ids[1]));
    CHECK(memcmp(ids[0]->data, ids[1]->data, count * (wanted.type.dtype == WEFT_ID ? 8 : 16)) == 0);
    CHECK(test_same_bits(rows[0], rows[1]) && memcmp(found[0], found[1], IDS) == 0);
    CHECK(*(const int64_t *)look_up(b, "size")->data == (int64_t)count);
    for (size_t i = 0; i < 2; i++) {
        weft_value_free(ids[i]);
        weft_value_free(rows[i]);
    }
}

static void check_reads_as(const test_model *model, const char *path, bool read_only) {
    test_model opened = open_as(path, read_only);
    CHECK(test_same_bits(look_up(model, "scaled"), look_up(&opened, "scaled")));
    check_same_weights(model, &opened);
    test_model_close(&opened);
}

TEST(every_table_reads_the_same_from_an_export_and_in_place) {
    for (size_t i = 0; i < WF_COUNT(tables); i++) {
        test_model model = trained(tables[i]);
        CHECK_OK(weft_session_save(model.session, "checkpoint", NULL));
        CHECK_OK(export_as(&model, "export", WEFT_FP32));
        check_reads_as(&model, "checkpoint", true);
        check_reads_as(&model, "export", true);
        check_reads_as(&model, "export", false);
        test_model_close(&model);
    }
}

// No value is further from its own than `share` of its row's largest, and some differ.
static void check_rows_near(const weft_value *got, const weft_value *want, double share) {
    size_t dim = (size_t)want->type.shape[1];
    for (size_t r = 0; r < IDS; r++) {
        const float *a = (const float *)got->data + r * dim;
        const float *b = (const float *)want->data + r * dim;
        float largest = 0;
        for (size_t d = 0; d < dim; d++)
            largest = fmaxf(largest, fabsf(b[d]));
        for (size_t d = 0; d < dim; d++)
            if (!(fabsf(a[d] - b[d]) <= share * largest + 0x1p-25))
                FAIL("row %zu has %g for %g", r, (double)a[d], (double)b[d]);
    }
    CHECK(!test_same_bits(got, want));
}

TEST(narrow_rows_are_near_and_read_the_same_in_place_and_loaded) {
    for (size_t i = 0; i < WF_COUNT(tables); i++) {
        test_model model = trained(tables[i]);
        for (weft_precision rows = WEFT_FP16; rows <= WEFT_INT8; rows++) {
            CHECK_OK(export_as(&model, "export", rows));
            test_model loaded = open_as("export", false);
            check_rows_near(look_up(&loaded, "rows"), look_up(&model, "rows"),
                            rows == WEFT_FP16 ? 0x1p-11 : 0.501 / 127);
            check_reads_as(&loaded, "export", true);
            train(&loaded);
            test_model_close(&loaded);
        }
        test_model_close(&model);
    }
}

static weft_state_info table_info(const char *path) {
    test_model model = open_as(path, true);
    const weft_state_info *const *states = NULL;
    CHECK_OK(weft_session_list_states(model.session, &states));
    CHECK_TEXT(states[0]->name, "t");
    weft_state_info info = *states[0];
    weft_states_free(states);
    test_model_close(&model);
    return info;
}

TEST(int8_is_used_only_where_it_is_smaller) {
    const char *const graphs[] = {HASHED(", 'dim': 4"), HASHED(", 'dim': 5")};
    for (size_t i = 0; i < 2; i++) {
        test_model model = trained(graphs[i]);
        CHECK_OK(export_as(&model, "export", WEFT_INT8));
        weft_state_info info = table_info("export");
        CHECK(info.precision == (i ? WEFT_INT8 : WEFT_FP16) && info.optimizer_bytes == 0);
        CHECK(info.bytes ==
              TRAINED_IDS * (8 + (i ? 5 + 4 : 4 * 2)) + (4096 + 1) * sizeof(uint64_t));
        test_model_close(&model);
    }
}

TEST(a_click_tables_counts_are_never_narrowed) {
    test_model model = trained(CLICKS);
    CHECK_OK(export_as(&model, "export", WEFT_INT8));
    test_model opened = open_as("export", true);
    const float *want = look_up(&model, "rows")->data;
    const float *got = look_up(&opened, "rows")->data;
    for (size_t r = 0; r < IDS; r++)
        CHECK(got[r * 9] == want[r * 9] && got[r * 9 + 1] == want[r * 9 + 1]);
    CHECK(table_info("export").precision == WEFT_INT8);
    test_model_close(&opened);
    test_model_close(&model);
}

TEST(an_empty_table_is_exported) {
    test_model model = test_model_open(tables[0], (test_machine){0});
    CHECK_OK(export_as(&model, "export", WEFT_INT8));
    test_model opened = open_as("export", true);
    CHECK(test_same_bits(look_up(&model, "rows"), look_up(&opened, "rows")));
    test_model_close(&opened);
    test_model_close(&model);
}

TEST(a_read_only_session_can_be_exported_but_is_no_checkpoint) {
    test_model model = trained(tables[0]);
    CHECK_OK(weft_session_save(model.session, "checkpoint", NULL));
    test_model opened = open_as("checkpoint", true);
    CHECK_FAILS(weft_session_save(opened.session, "checkpoint", NULL), "read-only");
    CHECK_OK(export_as(&opened, "export", WEFT_FP32));
    check_reads_as(&model, "export", true);
    test_model_close(&opened);
    test_model_close(&model);
}

TEST(what_cannot_be_served_is_not_exported) {
    test_model model = trained(HASHED(", 'dim': 8, 'init': 70000"));
    CHECK_FAILS(export_as(&model, "export", WEFT_FP16), "\"t\" has a weight beyond fp16's range");
    CHECK_OK(export_as(&model, "export", WEFT_INT8));
    test_model_close(&model);
    const char *const unfitted[] = {INPUT("x", "[-1, 2]") Y("normalize", "'x'", ""),
                                    NODE("x", "constant", "", ", 'value': ['a'], 'dtype': 'string'")
                                        Y("vocabulary", "'x'", "")};
    for (size_t i = 0; i < WF_COUNT(unfitted); i++) {
        model = test_model_open(unfitted[i], (test_machine){0});
        CHECK_FAILS(export_as(&model, "other", WEFT_FP32), "never fitted");
        CHECK_OK(weft_session_save(model.session, "other", NULL));
        test_model_close(&model);
    }
}

// ---- The index

enum { ROWS = 96, SLOTS = 128 };

static wf_tensor_rows words(const uint64_t *data, size_t count) {
    return (wf_tensor_rows){.count = count, .row_bytes = sizeof *data, .base = (const char *)data};
}

static size_t row_of(const wf_row_index *index, uint64_t id) {
    size_t row = 0;
    wf_row_index_find(index, &id, 1, &row);
    return row;
}

TEST(new_rows_change_only_their_own_slots) {
    uint64_t ids[ROWS];
    for (size_t i = 0; i < ROWS; i++)
        ids[i] = i - 1;
    wf_row_index before = {.ids = words(ids, ROWS - 10)};
    wf_row_index after = {.ids = words(ids, ROWS)};
    CHECK_OK(wf_row_index_build(&before));
    CHECK_OK(wf_row_index_build(&after));
    CHECK(before.slots.count == SLOTS && after.slots.count == SLOTS);
    size_t changed = 0;
    for (size_t i = 0; i < SLOTS; i++)
        changed += memcmp(wf_tensor_row(&before.slots, i), wf_tensor_row(&after.slots, i), 8) != 0;
    CHECK(changed == 10);
    for (size_t i = 0; i < ROWS; i++)
        CHECK(row_of(&after, ids[i]) == i && row_of(&after, ids[i] + ROWS) == WF_NO_ROW);
    wf_row_index_free(&before);
    wf_row_index_free(&after);
    ids[ROWS - 1] = ids[3];
    CHECK_FAILS(wf_row_index_build(&after), "rows 3 and 95 have the same id");
    wf_row_index_free(&after);
}

TEST(an_id_is_found_past_another_row_with_its_fingerprint) {
    const uint64_t ids[] = {5, 6}, hash = wf_mix64(6);
    uint64_t slots[SLOTS] = {0};
    slots[hash % SLOTS] = hash >> 32 << 32 | 1;
    const wf_row_index index = {words(ids, 2), words(slots, SLOTS)};
    CHECK(row_of(&index, 6) == WF_NO_ROW);
    slots[(hash + 1) % SLOTS] = hash >> 32 << 32 | 2;
    CHECK(row_of(&index, 6) == 1);
}

TEST(a_damaged_index_never_gives_another_ids_row) {
    uint64_t ids[ROWS];
    uint64_t slots[SLOTS];
    wf_row_index index = {words(ids, ROWS), words(slots, SLOTS)};
    for (uint64_t id = 0; id < 1000; id++) {
        for (size_t i = 0; i < ROWS; i++)
            ids[i] = wf_random(id, i) % 1000;
        // No slot is free, and all have the id's fingerprint, with rows in and out of range.
        for (size_t i = 0; i < SLOTS; i++)
            slots[i] = wf_mix64(id) >> 32 << 32 | (uint32_t)(wf_random(~id, i) % (2 * ROWS) - 2);
        size_t row = row_of(&index, id);
        CHECK(row == WF_NO_ROW || (row < ROWS && ids[row] == id));
    }
}
