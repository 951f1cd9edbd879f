#include "runtime/gpu/min_cut.h"
#include "tests/ops/model.h"

enum { VERTICES = 9, EDGES = 24 };

typedef struct {
    size_t from, to;
    int64_t weight;
} edge;

// `side` has a bit for each vertex that is with the source.
static int64_t weigh(const edge *edges, unsigned side) {
    int64_t sum = 0;
    for (const edge *e = edges; e < edges + EDGES; e++)
        sum += (side >> e->from & 1) && !(side >> e->to & 1) ? e->weight : 0;
    return sum;
}

static size_t draw(uint64_t *seed, size_t limit) {
    return (size_t)(test_uniform(seed) * (double)limit);
}

TEST(no_cut_is_lighter_or_as_light_with_less_on_the_sources_side) {
    for (uint64_t round = 0, seed = 1; round < 100; round++) {
        edge edges[EDGES];
        wf_cut cut;
        wf_cut_init(&cut, VERTICES);
        for (edge *e = edges; e < edges + EDGES; e++) {
            e->from = draw(&seed, VERTICES);
            e->to = draw(&seed, VERTICES);
            e->weight = (int64_t)draw(&seed, 6);
            wf_cut_add(&cut, e->from, e->to, e->weight);
        }
        CHECK_OK(wf_cut_solve(&cut));
        unsigned found = 0;
        for (size_t v = 0; v < VERTICES; v++)
            found |= (unsigned)wf_cut_is_with_source(&cut, v) << v;
        wf_cut_free(&cut);
        bool is_best = (found & 3) == 1;
        for (unsigned side = 1; side < 1U << VERTICES; side += 4) {
            int64_t excess = weigh(edges, side) - weigh(edges, found);
            is_best &= excess > 0 || (excess == 0 && (side & found) == found);
        }
        CHECK(is_best);
    }
}

TEST(a_path_too_long_to_follow_is_cut_in_its_middle) {
    enum { LAST = 999 };
    wf_cut cut;
    wf_cut_init(&cut, LAST + 1);
    wf_cut_add(&cut, WF_CUT_SOURCE, WF_CUT_FIRST_VERTEX, 5);
    for (size_t v = WF_CUT_FIRST_VERTEX; v <= LAST; v++)
        wf_cut_add(&cut, v, v < LAST ? v + 1 : WF_CUT_SINK, 5);
    CHECK_OK(wf_cut_solve(&cut));
    CHECK(wf_cut_is_with_source(&cut, 400) && !wf_cut_is_with_source(&cut, 600));
    wf_cut_free(&cut);
}
