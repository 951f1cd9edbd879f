#include "bench/serving/scorer.h"

#include <dlfcn.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "bench/serving/measure.h"

enum { MOST_RECORD_BYTES = 512, MOST_FILE_BYTES = 1 << 30 };

static const char *const text_feed[] = {"batch:$records"};
static const char *const id_feeds[] = {"batch:counts", "batch:fields"};
static const char *const click[] = {"click"};

static weft_value text_value(const weft_string *records, size_t rows) {
    return (weft_value){.type = {WEFT_DENSE, WEFT_STRING, 1, {(int64_t)rows}}, .data = records};
}

const weft_value *requests_fetch(const requests *all, weft_server *server, const char *output) {
    weft_call *call = NULL;
    weft_value records = text_value(all->records, all->count);
    or_exit(weft_server_prepare(server, text_feed, 1, &output, 1, &call));
    or_exit(weft_call_run(call, &records, NULL));
    return weft_call_result(call, 0);
}

static void cut_lines(requests *all, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++)
        all->count += text[i] == '\n';
    all->records = new_array(all->count, sizeof *all->records);
    for (size_t i = 0; i < all->count; i++) {
        all->records[i] = (weft_string){text, strcspn(text, "\n")};
        text += all->records[i].size + 1;
        if (all->records[i].size > MOST_RECORD_BYTES)
            or_exit(weft_error_create(WEFT_BAD_DATA, "request %zu is too long", i + 1));
    }
}

requests requests_read(weft_server *server, const char *path) {
    requests all = {0};
    char *text = NULL;
    size_t size = 0;
    or_exit(wf_file_read(path, MOST_FILE_BYTES, &text, &size));
    cut_lines(&all, text, size);
    const weft_value *ids = requests_fetch(&all, server, id_feeds[1]);
    if ((size_t)ids->offsets[all.count * FIELDS] != all.count * FIELDS)
        or_exit(weft_error_create(WEFT_BAD_DATA, "%s: a request lacks a token", path));
    all.ids = ids->data;
    all.counts = requests_fetch(&all, server, id_feeds[0])->data;
    return all;
}

void requests_read_indices(requests *all, const char *path) {
    char *bytes = NULL;
    size_t size = 0;
    or_exit(wf_file_read(path, MOST_FILE_BYTES, &bytes, &size));
    if (size != all->count * FIELDS * sizeof *all->indices)
        or_exit(weft_error_create(WEFT_BAD_DATA, "%s does not fit the requests", path));
    all->indices = (const int64_t *)bytes;
}

scorer scorer_of_ids(const requests *all, size_t rows, weft_server *server) {
    scorer s = {.all = all,
                .batch = {.rows = rows, .counts = new_array(rows * COUNTS, sizeof(float))},
                .ids = new_array(rows * FIELDS, sizeof *s.ids)};
    int32_t *offsets = new_array(rows * FIELDS + 1, sizeof *offsets);
    for (size_t bag = 0; bag <= rows * FIELDS; bag++)
        offsets[bag] = (int32_t)bag;
    s.feeds[0] = (weft_value){.type = {WEFT_DENSE, WEFT_FLOAT32, 2, {(int64_t)rows, COUNTS}},
                              .data = s.batch.counts};
    s.feeds[1] = (weft_value){.type = {WEFT_SPARSE, WEFT_ID, 2, {(int64_t)rows, FIELDS}},
                              .data = s.ids,
                              .offsets = offsets};
    or_exit(weft_server_prepare(server, id_feeds, 2, click, 1, &s.call));
    return s;
}

scorer scorer_of_text(const requests *all, size_t rows, weft_server *server) {
    scorer s = {.all = all,
                .batch.rows = rows,
                .text = new_array(rows, MOST_RECORD_BYTES),
                .records = new_array(rows, sizeof *s.records)};
    s.feeds[0] = text_value(s.records, rows);
    or_exit(weft_server_prepare(server, text_feed, 1, click, 1, &s.call));
    return s;
}

scorer scorer_of_peer(const requests *all, size_t rows, const char *library, const char *model) {
    void *loaded = dlopen(library, RTLD_NOW);
    const peer_functions *peer = loaded ? dlsym(loaded, "serving_peer") : NULL;
    if (!peer)
        fail(dlerror());
    peer_batch batch = {rows, new_array(rows * COUNTS, sizeof(float)),
                        new_array(rows * FIELDS, sizeof(int64_t)), new_array(rows, sizeof(float))};
    return (scorer){.all = all, .batch = batch, .peer = peer, .session = peer->open(model, &batch)};
}

static void take_text(scorer *s, const weft_string *records) {
    char *next = s->text;
    for (size_t i = 0; i < s->batch.rows; next += records[i++].size)
        s->records[i] =
            (weft_string){memcpy(next, records[i].bytes, records[i].size), records[i].size};
}

static void take_batch(scorer *s) {
    const requests *all = s->all;
    size_t rows = s->batch.rows, first = s->next + rows <= all->count ? s->next : 0;
    s->next = first + rows;
    if (s->text)
        take_text(s, all->records + first);
    if (s->batch.counts)
        memcpy(s->batch.counts, all->counts + first * COUNTS, rows * COUNTS * sizeof(float));
    if (s->ids)
        memcpy(s->ids, all->ids + first * FIELDS, rows * FIELDS * sizeof(uint64_t));
    if (s->batch.indices)
        memcpy(s->batch.indices, all->indices + first * FIELDS, rows * FIELDS * sizeof(int64_t));
}

double scorer_step(scorer *s) {
    take_batch(s);
    double start = wf_clock_seconds();
    if (s->call)
        or_exit(weft_call_run(s->call, s->feeds, NULL));
    else
        s->peer->run(s->session);
    return wf_clock_seconds() - start;
}

const float *scorer_scores(const scorer *s) {
    return s->call ? weft_call_result(s->call, 0)->data : s->batch.scores;
}
