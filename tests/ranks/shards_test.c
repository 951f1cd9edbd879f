// Tables in shards: what each rank holds, and saving and opening models in a group.
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "ops/table.h"
#include "runtime/session.h"
#include "tests/cuda/use.h"
#include "tests/engine/engine.h"
#include "tests/ranks/threads.h"

enum { IDS = 23, MOST_DIM = 5 };

// clang-format off
#define LOOKUP(op, more)                                                                           \
    NODE("ids", "mock_sparse", "", ", 'shape': [3, 23]") NODE("t", op, "", ", 'dim': 2" more)      \
    NODE("rows", "embedding", "'t', 'ids'", "") NODE("w", "variable", "", ", 'init': 2")           \
    NODE("loss", "mul", "'rows', 'rows', 'w'", "")
#define TABLE(more) LOOKUP("embedding_table", more) Y("adam", "'loss'", ", 'learning_rate': 0.1")
#define ARRAY(more) TABLE(", 'rows': 23" more)
#define CLICKS                                                                                     \
    LOOKUP("click_table", ", 'vector_score': 1") NODE("each", "reduce_sum", "'rows'", ", 'axis': 1") \
    NODE("likely", "sigmoid", "'each'", "") NODE("labels", "stop_gradient", "'likely'", "")        \
    Y("click_adagrad", "'loss', 'labels'", "")
// clang-format on

static void write_graph(const char *path, const char *nodes) {
    char *text = NULL;
    CHECK(asprintf(&text, "{'weft': 1, 'nodes': [%s]}", nodes) > 0);
    char *json = engine_json(text);
    test_write_file(path, json);
    free(json);
    free(text);
}

static size_t count_files(const char *pattern, wf_phrase *first) {
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0 && first)
        (void)snprintf(first->text, sizeof first->text, "%s", found.gl_pathv[0]);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

// The rows that one session has of the table "t".
typedef struct {
    bool found[IDS];
    float rows[IDS][MOST_DIM];
    size_t listed; // by weft_session_get_ids
} holding;

static weft_error *read_holding(weft_session *session, holding *held) {
    uint64_t ids[IDS];
    for (size_t id = 0; id < IDS; id++)
        ids[id] = id;
    weft_value *got = NULL;
    *held = (holding){0};
    WF_TRY(weft_session_get_ids(session, "t", &got));
    held->listed = weft_value_count(got);
    weft_value_free(got);
    WF_TRY(weft_session_get_rows(session, "t",
                                 &(weft_value){{WEFT_DENSE, WEFT_ID, 1, {IDS}}, .data = ids}, &got,
                                 held->found));
    size_t dim = (size_t)got->type.shape[1];
    for (size_t id = 0; id < IDS; id++)
        memcpy(held->rows[id], (const float *)got->data + id * dim, dim * sizeof(float));
    weft_value_free(got);
    return NULL;
}

// Each rank opens a model, does its `work`, notes its rows, and saves.
typedef struct trip {
    const char *from[TEST_MOST_RANKS], *to[TEST_MOST_RANKS]; // those left NULL are as rank 0's
    weft_session_options options;
    weft_save_options saving;
    weft_error *(*work)(weft_session *session, size_t rank);
    holding held[TEST_MOST_RANKS];
} trip;

static weft_error *make_trip(weft_group *group, size_t rank, void *context) {
    trip *t = context;
    weft_session_options options = t->options;
    weft_save_options saving = t->saving;
    options.size = sizeof options;
    options.threads = 1;
    options.seed = 7 + rank;
    options.group = group;
    saving.size = sizeof saving;
    weft_session *session = NULL;
    WF_TRY(weft_session_open(t->from[t->from[rank] ? rank : 0], &options, &session));
    weft_error *error = t->work ? t->work(session, rank) : NULL;
    error = error ? error : read_holding(session, &t->held[rank]);
    if (!error && t->to[0])
        error = weft_session_save(session, t->to[t->to[rank] ? rank : 0], &saving);
    weft_session_free(session);
    return error;
}

static holding go_alone(trip t) {
    CHECK_OK(make_trip(NULL, 0, &t));
    return t.held[0];
}

static bool is_same_row(const holding *a, const holding *b, size_t id) {
    return memcmp((const char *)a->rows[id], (const char *)b->rows[id], sizeof a->rows[id]) == 0;
}

static void check_same(holding got, const holding *want) {
    CHECK(got.listed == want->listed && got.listed > 0);
    for (size_t id = 0; id < IDS; id++)
        CHECK(got.found[id] == want->found[id] && is_same_row(&got, want, id));
}

// Each of the rows must be with its owner, and with no other rank.
static void go_together(size_t ranks, trip t, const holding *whole) {
    weft_graph *graph = NULL;
    CHECK_OK(weft_graph_load(t.from[0], NULL, &graph));
    wf_ownership owners = wf_table_ownership(wf_graph_find_node((wf_graph *)graph, "t"), ranks);
    weft_graph_free(graph);
    CHECK_OK(test_on_ranks(ranks, make_trip, &t, NULL));
    for (size_t rank = 0; rank < ranks; rank++) {
        size_t own = 0;
        for (size_t id = 0; id < IDS; id++) {
            bool has = whole->found[id] && wf_owner_of(&owners, id) == rank;
            CHECK(t.held[rank].found[id] == has && (!has || is_same_row(&t.held[rank], whole, id)));
            own += has;
        }
        CHECK(t.held[rank].listed == own);
    }
}

static void check_all_fail(size_t ranks, test_rank_work *work, void *context, const char *text) {
    weft_error *errors[TEST_MOST_RANKS] = {0};
    CHECK_OK(test_on_ranks(ranks, work, context, errors));
    for (size_t rank = 0; rank < ranks; rank++)
        CHECK_FAILS(errors[rank], text);
}

static weft_error *train(weft_session *session, size_t rank) {
    (void)rank;
    weft_context *context = NULL;
    weft_call *call = NULL;
    WF_TRY(weft_context_create(session, NULL, &context));
    weft_error *error = weft_call_prepare(context, NULL, 0, NAMES("y"), 1, &call);
    for (int step = 0; !error && step < 3; step++)
        error = weft_call_run(call, NULL, NULL);
    weft_context_free(context);
    return error;
}

// ---- What a rank holds

TEST(the_ranks_of_an_array_start_with_the_rows_of_one_process) {
    const char *const graphs[] = {
        ARRAY(""),
        ARRAY(", 'shards': 3, 'init': {'type': 'glorot_uniform'}"),
        ARRAY(", 'partition': 'div', 'shards': 2"),
        ARRAY(", 'shards': 2, 'init': {'type': 'orthogonal'}"),
        ARRAY(", 'partition': 'div', 'init': {'type': 'orthogonal'}"),
        TABLE(", 'rows': 2, 'init': [[1, 2], [3, 4]]"),
        TABLE(", 'rows': 2, 'partition': 'div', 'init': 5"),
    };
    for (size_t i = 0; i < WF_COUNT(graphs); i++) {
        write_graph("graph.json", graphs[i]);
        holding whole = go_alone((trip){.from = {"graph.json"}});
        go_together(3, (trip){.from = {"graph.json"}, .to = {"model"}}, &whole);
        check_same(go_alone((trip){.from = {"model"}}), &whole);
    }
}

static weft_error *set_rows_to(weft_session *session, float first) {
    const uint64_t ids[] = {9, 2, 16, 4};
    const float rows[] = {first, 2, 3, 4, 5, 6, 7, 8};
    return weft_session_set_rows(
        session, "t", &(weft_value){{WEFT_DENSE, WEFT_ID, 1, {4}}, .data = ids},
        &(weft_value){{WEFT_DENSE, WEFT_FLOAT32, 2, {4, 2}}, .data = rows});
}

static weft_error *set_rows(weft_session *session, size_t rank) {
    (void)rank;
    return set_rows_to(session, 1);
}

static weft_error *set_own_rows(weft_session *session, size_t rank) {
    return set_rows_to(session, (float)rank);
}

static weft_error *export_table(weft_session *session, size_t rank) {
    (void)rank;
    return weft_session_export_weights(session, "t", "t.tsv", NULL);
}

TEST(rows_that_are_set_go_to_their_owners) {
    const char *const graphs[] = {ARRAY(""), TABLE("")};
    for (size_t i = 0; i < WF_COUNT(graphs); i++) {
        write_graph("graph.json", graphs[i]);
        holding whole = go_alone((trip){.from = {"graph.json"}, .work = set_rows});
        go_together(3, (trip){.from = {"graph.json"}, .work = set_rows}, &whole);
    }
    check_all_fail(2, make_trip, &(trip){.from = {"graph.json"}, .work = set_own_rows},
                   "ranks 0 and 1 have different weights to set");
    check_all_fail(2, make_trip, &(trip){.from = {"graph.json"}, .work = export_table},
                   "only part of");
    write_graph("graph.json", TABLE(", 'max_bytes': 200"));
    check_all_fail(2, make_trip, &(trip){.from = {"graph.json"}, .work = set_rows},
                   "\"max_bytes\" allows 1");
    check_all_fail(4, make_trip, &(trip){.from = {"graph.json"}},
                   "\"max_bytes\" is 50 for each rank");
}

static weft_error *set_own_tokens(weft_session *session, size_t rank) {
    const weft_string tokens[] = {{"a", 1}, {rank ? "c" : "b", 1}};
    return weft_session_set_vocabulary(
        session, "words", &(weft_value){{WEFT_DENSE, WEFT_STRING, 1, {2}}, .data = tokens}, NULL);
}

TEST(ranks_cannot_set_different_tokens) {
    write_graph("graph.json", NODE("words", "vocabulary", "", ", 'tokens': ['x']") TABLE(""));
    check_all_fail(2, make_trip, &(trip){.from = {"graph.json"}, .work = set_own_tokens},
                   "ranks 0 and 1 have different tokens to set");
}

static weft_error *set_wide_rows(weft_group *group, size_t rank, void *context) {
    size_t *counts = context;
    weft_session_options options = {sizeof options, .threads = 1, .group = group};
    const uint64_t ids[] = {1, 1, 2, 1, 3, 1, 4, 1, 5, 1, 6, 1, 7, 1, 8, 1};
    const weft_value keys = {{WEFT_DENSE, WEFT_ID128, 1, {8}}, .data = ids};
    const weft_value rows = {{WEFT_DENSE, WEFT_FLOAT32, 2, {8, 1}}, .data = (float[8]){1}};
    weft_session *session = NULL;
    weft_value *own = NULL;
    bool is_saved = wf_group_size(group) == 3;
    WF_TRY(weft_session_open(is_saved ? "model" : "graph.json", &options, &session));
    weft_error *error = is_saved ? NULL : weft_session_set_rows(session, "y", &keys, &rows);
    error = error ? error : weft_session_save(session, "model", NULL);
    error = error ? error : weft_session_get_ids(session, "y", &own);
    const wf_ownership owners = {WF_OWNED_BY_HASH, wf_group_size(group), 0};
    for (size_t i = 0; own && i < weft_value_count(own); i++)
        counts[rank] +=
            wf_owner_of(&owners, wf_id128_fold(((const wf_id128 *)own->data)[i])) == rank;
    weft_value_free(own);
    weft_session_free(session);
    return error;
}

TEST(wide_ids_go_by_their_folded_form) {
    write_graph("graph.json", Y("embedding_table", "", ", 'dim': 1, 'key': 'id128'"));
    for (size_t ranks = 2; ranks <= 3; ranks++) {
        size_t counts[3] = {0};
        CHECK_OK(test_on_ranks(ranks, set_wide_rows, counts, NULL));
        CHECK(counts[0] + counts[1] + counts[2] == 8 && counts[0] < 8);
    }
}

TEST(ranks_that_ask_for_a_gpu_train_their_rows_as_on_the_host) {
    const char *const graphs[] = {TABLE(""), ARRAY("")};
    test_use_cuda();
    for (size_t i = 0; i < WF_COUNT(graphs); i++) {
        write_graph("graph.json", graphs[i]);
        trip t = {.from = {"graph.json"}, .to = {"model"}, .options.device = "cpu", .work = train};
        CHECK_OK(test_on_ranks(2, make_trip, &t, NULL));
        holding want = go_alone((trip){.from = {"model"}});
        t.options.device = "cuda";
        CHECK_OK(test_on_ranks(2, make_trip, &t, NULL));
        holding got = go_alone((trip){.from = {"model"}});
        CHECK(got.listed == want.listed && got.listed > 0);
        for (size_t id = 0; id < IDS; id++)
            CHECK_NEAR(got.rows[id][0], want.rows[id][0], 1e-4);
    }
}

// ---- Saving

TEST(a_model_passes_through_any_numbers_of_ranks_and_trains_on_as_before) {
    const char *const graphs[] = {TABLE(", 'expire_steps': 4, 'expire_every': 1"), ARRAY(""),
                                  ARRAY(", 'partition': 'div'"), CLICKS};
    for (size_t i = 0; i < WF_COUNT(graphs); i++) {
        write_graph("graph.json", graphs[i]);
        holding whole = go_alone((trip){.from = {"graph.json"}, .to = {"model"}, .work = train});
        holding later = go_alone((trip){.from = {"model"}, .work = train});
        go_together(2, (trip){.from = {"model"}, .to = {"model"}, .saving.delta = true}, &whole);
        go_together(3, (trip){.from = {"model"}, .to = {"model"}}, &whole);
        go_together(3, (trip){.from = {"model"}, .options = {.read_only = true, .in_memory = true}},
                    &whole);
        go_together(2, (trip){.from = {"graph.json"}, .options.warm_start = "model"}, &whole);
        CHECK(count_files("model/shard-*", NULL) == 3 && count_files("model/*", NULL) == 6);
        check_same(go_alone((trip){.from = {"model"},
                                   .to = {"export"},
                                   .options.read_only = true,
                                   .saving.for_serving = true}),
                   &whole);
        go_together(2, (trip){.from = {"export"}, .options.read_only = true}, &whole);
        check_same(go_alone((trip){
                       .from = {"model"}, .to = {"model"}, .saving.delta = true, .work = train}),
                   &later);
        CHECK(count_files("model/*", NULL) == 3);
    }
}

static wf_sightings *filter_of(weft_session *session) {
    wf_embedding_table *table = session->states[wf_graph_find_node(session->graph, "t")->index];
    return &table->policy.sightings;
}

static weft_error *sight_an_id(weft_session *session, size_t rank) {
    wf_sightings_add(filter_of(session), rank);
    return NULL;
}

static weft_error *check_sighted(weft_session *session, size_t rank) {
    const wf_sightings *filter = filter_of(session);
    size_t ranks = wf_group_size(session->env.group);
    bool is_right = filter->partition_bytes * WF_PARTITIONS * ranks == 12288 &&
                    wf_sightings_count(filter, rank) == (ranks == 2) &&
                    wf_sightings_count(filter, !rank) == 0;
    return is_right ? NULL : wf_fail(WF_BAD_MODEL, "the filter is wrong");
}

TEST(admission_filters_are_divided_and_last_while_the_ranks_are_as_many) {
    write_graph("graph.json", TABLE(", 'admit_count': 3, 'admit_bytes': 12288"));
    CHECK_OK(test_on_ranks(
        2, make_trip, &(trip){.from = {"graph.json"}, .to = {"model"}, .work = sight_an_id}, NULL));
    for (size_t ranks = 1; ranks <= 3; ranks++)
        CHECK_OK(test_on_ranks(ranks, make_trip, &(trip){.from = {"model"}, .work = check_sighted},
                               NULL));
}

static weft_error *spoil_rank_1(weft_session *session, size_t rank) {
    wf_embedding_table *table = session->states[wf_graph_find_node(session->graph, "t")->index];
    wf_rows_at(&table->rows, 0)[0] = rank == 1 ? __builtin_nanf("") : 9;
    return NULL;
}

TEST(a_save_that_fails_on_one_rank_leaves_the_earlier_model) {
    write_graph("graph.json", ARRAY(""));
    holding whole = go_alone((trip){.from = {"graph.json"}});
    go_together(3, (trip){.from = {"graph.json"}, .to = {"model"}}, &whole);
    CHECK(mkdir("local", 0777) == 0);
    check_all_fail(3, make_trip,
                   &(trip){.from = {"model"}, .to = {"model", NULL, "local"}, .work = set_rows},
                   "rank 2: cannot save a model as local: all ranks must share the folder");
    CHECK(count_files("local/*", NULL) == 0 && count_files("model/*", NULL) == 6);
    check_all_fail(2, make_trip,
                   &(trip){.from = {"model"}, .to = {"model"}, .saving.for_serving = true},
                   "export that in one process");
    check_all_fail(3, make_trip, &(trip){.from = {"model"}, .to = {"model"}, .work = spoil_rank_1},
                   "rank 1: cannot save a model as model: tensor \"t\"");
    test_write_file("model/weft-unfinished-0123456789abcdef.tmp", "what a killed rank leaves");
    CHECK(count_files("model/*", NULL) == 7); // The other ranks' new shards are gone.
    go_together(2, (trip){.from = {"model"}, .to = {"model"}}, &whole);
    CHECK(count_files("model/*", NULL) == 5);
}

TEST(a_group_keeps_earlier_models_and_finds_a_damaged_shard) {
    write_graph("graph.json", ARRAY(""));
    holding first = go_alone((trip){.from = {"graph.json"}});
    holding second = go_alone((trip){.from = {"graph.json"}, .to = {"other"}, .work = set_rows});
    go_together(2, (trip){.from = {"graph.json"}, .to = {"model"}, .saving.keep = 1}, &first);
    go_together(2, (trip){.from = {"model"}, .to = {"model"}, .saving.keep = 1, .work = set_rows},
                &second);
    check_same(go_alone((trip){.from = {"model/step-0"}}), &first);
    check_all_fail(2, make_trip, &(trip){.from = {"model", "other"}}, "have different models");
    wf_phrase shard;
    char *bytes = NULL;
    size_t size = 0;
    CHECK(count_files("model/shard-1-*", &shard) == 1);
    CHECK_OK(wf_file_read(shard.text, 1 << 20, &bytes, &size));
    bytes[size - 1] ^= 1;
    test_write_bytes(shard.text, bytes, size);
    wf_free(bytes);
    check_all_fail(3, make_trip, &(trip){.from = {"model"}}, "does not match its checksum");
    CHECK_FAILS(make_trip(NULL, 0, &(trip){.from = {"model"}}), strchr(shard.text, '/') + 1);
}

// ---- Opening

typedef struct {
    bool is_shared; // or else each rank loads its own graph
    const char *files[2];
    weft_registry *registries[2];
    int64_t sizes[2];
} loading;

static weft_error *load_and_create(weft_group *group, size_t rank, void *context) {
    loading *l = context;
    weft_graph_options options = {sizeof options, NAMES("t.dim=4"), rank == 0 && l->is_shared,
                                  l->registries[rank], l->is_shared ? group : NULL};
    weft_graph *graph = NULL;
    weft_session *session = NULL;
    const weft_state_info *const *states = NULL;
    WF_TRY(weft_graph_load(l->files[rank], &options, &graph));
    weft_error *error = weft_session_create(
        graph, &(weft_session_options){sizeof(weft_session_options), .threads = 1, .group = group},
        &session);
    error = error ? error : weft_session_list_states(session, &states);
    if (!error)
        l->sizes[rank] = 10 * states[0]->type.shape[1] + states[1]->type.shape[0];
    weft_states_free(states);
    weft_session_free(session);
    weft_graph_free(graph);
    return error;
}

#define WORDS                                                                                      \
    NODE("t", "embedding_table", "", ", 'dim': 2") Y("vocabulary", "", ", 'file': 'words.txt'")

TEST(only_rank_0_needs_the_graph_and_its_files) {
    CHECK(mkdir("near", 0777) == 0 && mkdir("far", 0777) == 0);
    write_graph("near/graph.json", WORDS);
    write_graph("far/graph.json", WORDS);
    test_write_file("near/words.txt", "a\nb\nc\n");
    loading shared = {true, .files = {"near/graph.json", "absent.json"}};
    loading apart = {false, .files = {"near/graph.json", "far/graph.json"}};
    CHECK_OK(test_on_ranks(2, load_and_create, &shared, NULL));
    CHECK_OK(test_on_ranks(2, load_and_create, &apart, NULL));
    CHECK(shared.sizes[0] == 44 && shared.sizes[1] == 44 && apart.sizes[1] == 24);
    CHECK_OK(
        test_on_ranks(2, make_trip, &(trip){.from = {"near/graph.json", "absent.json"}}, NULL));
    check_all_fail(2, load_and_create,
                   &(loading){true, .files = {"far/graph.json", "near/graph.json"}},
                   "far/words.txt");
    write_graph("far/graph.json", TABLE(""));
    check_all_fail(2, load_and_create, &apart, "ranks 0 and 1 have different graphs");
}

static weft_error *end_data(weft_invocation *invocation) {
    (void)invocation;
    return weft_error_create(WEFT_END_OF_DATA, "the end");
}

TEST(a_function_that_one_rank_lacks_is_an_error_on_all) {
    write_graph("graph.json", NODE("t", "embedding_table", "", ", 'dim': 2") Y(
                                  "callback", "",
                                  ", 'function': 'next', 'outputs': [{'name': 'x', 'shape': []}]"));
    loading l = {true, .files = {"graph.json", "graph.json"}};
    CHECK_OK(weft_registry_create(&l.registries[0]));
    CHECK_OK(weft_registry_add_function(
        l.registries[0],
        &(weft_function_definition){sizeof(weft_function_definition), "next", .run = end_data}));
    check_all_fail(2, load_and_create, &l, "rank 1: graph.json:1");
    weft_registry_free(l.registries[0]);
}
