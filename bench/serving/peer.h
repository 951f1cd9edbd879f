// The peer's side of the serving benchmark: a shared library, so that only it needs the peer.
#ifndef WF_BENCH_SERVING_PEER_H
#define WF_BENCH_SERVING_PEER_H

#include <stddef.h>
#include <stdint.h>

enum { COUNTS = 13, FIELDS = 26 };

// The buffers of a batch, which are bound once.
typedef struct {
    size_t rows;
    float *counts;    // [rows, COUNTS]
    int64_t *indices; // [rows, FIELDS]
    float *scores;    // [rows]
} peer_batch;

typedef struct peer_session peer_session;

// Both end the process if they fail.
typedef struct {
    peer_session *(*open)(const char *model, const peer_batch *batch);
    void (*run)(peer_session *session);
} peer_functions;

extern const peer_functions serving_peer;

#endif
