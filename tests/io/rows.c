// Grouped rows, and bad rows that are skipped.
#include <string.h>

#include "base/memory.h"
#include "tests/io/reading.h"

#define COLUMNS                                                                                    \
    "{'name': 'ad', 'type': 'id'}, {'name': 'seen', 'type': 'id', 'split': ' ', 'shared': true}"
#define BY_USER "'group_by': 'user'"

TEST(shared_columns_have_a_row_for_each_group) {
    const char *want = "10 5+6 0;11 7 0;12 ^ 1;";
    CHECK_READS(want, COLUMNS, BY_USER, "user,ad,seen\n\"A\",10,5 6\nA,11,5 6\nB,12,7\n");
    CHECK_READS(want, COLUMNS, BY_USER, .format = "jsonl",
                .data = "{\"user\": 1, \"ad\": 10, \"seen\": [5, 6]}\n"
                        "{\"seen\": [5, 6], \"ad\": 11, \"user\": 1}\n"
                        "{\"user\": 2, \"ad\": 12, \"seen\": 7}\n");
    CHECK_READS(want, COLUMNS, "'group_by': '$group'", .format = "xdl",
                .records = {"|A|ad@10;seen@5,6|||", "|A|seen@5,6;ad@11|||", "|B|ad@12;seen@7|||"});
}

TEST(groups_straddle_batches_and_rows_without_a_key_stand_alone) {
    CHECK_READS("1 5 0;2 ^ 0;|3 5 0;4 6 1;|5 7 0;6 8 1;", COLUMNS, BY_USER ", 'batch_size': 2",
                "ad,seen,user\n1,5,A\n2,5,A\n3,5,A\n4,6,B\n5,7,\n6,8,\n");
    CHECK_READS("1 5 0;2 ^ 0;|1 5 0;2 ^ 0;", COLUMNS,
                BY_USER ", 'batch_size': 2, 'repeat': 2, 'cache': true", "1,5,A\n2,5,A\n");
}

TEST(a_group_must_repeat_its_shared_fields) {
    CHECK_READS("!a:2: field \"seen\": it is \"6\", but \"5\" on line 1", COLUMNS, BY_USER,
                "1,5,A\n2,6,A\n");
    CHECK_READS("!it is left out", COLUMNS, BY_USER, "1,5,A\n2,,A\n");
    CHECK_READS("!a:2: the feature \"seen\" is left out", COLUMNS,
                "'group_by': '$group', 'batch_size': 1", "|A|ad@1;seen@5|||\n|A|ad@2|||\n",
                .format = "xdl");
    CHECK_READS("!the header has no field \"user\"", COLUMNS, BY_USER, "ad,seen\n1,5\n");
    CHECK_READS("1;", COLUMNS, BY_USER, "ad,seen\n1,5\n", "ad");
}

static weft_error *train(const char *shared, const char *indicator, float losses[3]) {
    wf_text json = {0};
    wf_text_format(
        &json,
        "{'weft': 1, 'nodes': [{'name': 'd', 'op': 'read', 'files': ['a'], 'batch_size': 3, "
        "'group_by': 'user', 'columns': [{'name': 'y', 'type': 'float32'}, "
        "{'name': 'seen', 'type': 'id', 'split': ' ', 'shared': %s}]},"
        "{'name': 't', 'op': 'embedding_table', 'dim': 1, 'init': {'type': 'normal', 'stddev': 1}},"
        "{'name': 'e', 'op': 'embedding', 'inputs': ['t', 'd:seen']}, {'name': 'x', %s},"
        "{'name': 'loss', 'op': 'sigmoid_cross_entropy', 'inputs': ['x', 'd:y']},"
        "{'name': 'step', 'op': 'sgd', 'inputs': ['loss'], 'learning_rate': 1}]}",
        shared, indicator);
    for (char *quote = strchr(json.bytes, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    reading r = {0};
    weft_graph *graph = NULL;
    WF_TRY(weft_graph_parse(json.bytes, NULL, &graph));
    WF_TRY(weft_session_create(graph, NULL, &r.session));
    WF_TRY(weft_context_create(r.session, NULL, &r.context));
    WF_TRY(weft_call_prepare(r.context, NULL, 0, (const char *[]){"loss", "step"}, 2, &r.call));
    for (size_t step = 0; step < 3; step++) {
        bool ended = false;
        WF_TRY(weft_call_run(r.call, NULL, &ended));
        losses[step] = *(const float *)weft_call_result(r.call, 0)->data;
    }
    reading_free(&r);
    weft_graph_free(graph);
    wf_text_free(&json);
    return NULL;
}

TEST(a_grouped_graph_trains_like_the_flat_one) {
    test_write_file("a", "1,5 6,A\n0,5 6,A\n1,6 7,B\n1,6 7,B\n1,6 7,B\n0,5,C\n1,5 7,D\n1,5 7,D\n");
    float flat[3] = {0};
    float grouped[3] = {0};
    CHECK_OK(train("false", "'op': 'reshape', 'inputs': ['e'], 'shape': [-1, 1]", flat));
    CHECK_OK(train("true", "'op': 'take', 'inputs': ['e', 'd:$indicator']", grouped));
    for (size_t step = 0; step < 3; step++)
        CHECK_NEAR(grouped[step], flat[step], 1e-6);
}

#define MIXED                                                                                      \
    "{'name': 's', 'type': 'string'}, {'name': 'a', 'type': 'id', 'split': ' '}, {'name': 'y', "   \
    "'type': 'float32'}"

TEST(a_skipped_row_leaves_nothing_in_any_output) {
    const char *data = "s,a,y\nlost,8 9,x\none,1 2,1\nlost,8 x,0\nshort\ntwo,3,2\nlost,8,x\n";
    reading r = {MIXED, .data = data, .fetch = "s a y $records", .max_bad_rows = 4};
    reading_check(__FILE__, __LINE__, &r, "<one> 1+2 1 <one,1 2,1>;<two> 3 2 <two,3,2>;");
    CHECK(strstr(r.notices, "a:2: field \"y\"") && strstr(r.notices, "a:5: the row has 1 cell"));
    CHECK_READS("<one> 1+2 1;|<two> 3 2;", MIXED, "'batch_size': 1", data, .max_bad_rows = 4);
    CHECK_READS("!a:7: field \"y\"", MIXED, .data = data, .max_bad_rows = 3);
    CHECK_READS("!the header has no field \"y\"", MIXED, .data = "s,a\nb,1\n", .max_bad_rows = 9);
}

TEST(a_group_outlives_its_bad_rows) {
    CHECK_READS("1 4 0;2 5 1;3 ^ 1;", COLUMNS, BY_USER, "1,4,A\nx,5,B\n2,5,B\n9,x,C\n3,5,B\n",
                .max_bad_rows = 2);
}
