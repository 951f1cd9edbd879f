// Seeded random networks, rich in what plans fuse or dissolve.
#ifndef WF_TESTS_PROPERTIES_LAYERS_H
#define WF_TESTS_PROPERTIES_LAYERS_H

#include <stdint.h>

enum { LAYERS_WIDTH = 16 };

// The nodes' text, as in tests/ops/model.h, for wf_free. Their order is random too.
//
// The feeds are `x`, float32 [B, LAYERS_WIDTH], and `ids`, id [B]. `score` [B, 1] goes by row.
// `by_x` and `by_inner` are gradients of `loss`, `inner` is some layer, and `y` trains.
char *layers_write(uint64_t seed);

#endif
