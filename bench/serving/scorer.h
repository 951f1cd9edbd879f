// The benchmark's requests, and the three ways to score them.
#ifndef WF_BENCH_SERVING_SCORER_H
#define WF_BENCH_SERVING_SCORER_H

#include "api/weft.h"
#include "bench/serving/peer.h"

// The same rows in every form.
typedef struct {
    size_t count;
    weft_string *records;
    const float *counts;
    const uint64_t *ids;
    const int64_t *indices; // of the ids' rows in the peer's tables, or NULL
} requests;

// Reads lines of text, and has the model parse them.
requests requests_read(weft_server *server, const char *path);
void requests_read_indices(requests *all, const char *path);
// Runs the model on all of them at once. The value lives until the program ends.
const weft_value *requests_fetch(const requests *all, weft_server *server, const char *output);

// Scores batches of `rows` requests. Like a server, it finds each in its own buffers.
typedef struct {
    const requests *all;
    size_t next; // the first row of the next batch
    peer_batch batch;
    uint64_t *ids;
    char *text;
    weft_string *records;
    weft_value feeds[2];
    weft_call *call; // or else:
    const peer_functions *peer;
    peer_session *session;
} scorer;

scorer scorer_of_ids(const requests *all, size_t rows, weft_server *server);
scorer scorer_of_text(const requests *all, size_t rows, weft_server *server);
scorer scorer_of_peer(const requests *all, size_t rows, const char *library, const char *model);

// Takes the next batch, and returns the seconds from then until its scores are there.
double scorer_step(scorer *s);
const float *scorer_scores(const scorer *s);

#endif
