// Dinic's maximum flow, stopped once the shortest path that is left has grown too long.
#include "runtime/gpu/min_cut.h"

enum { LONGEST_PATH = 64, UNREACHED = -1 };
enum { NO_EDGE = 0, FIRST_EDGE = 2 };

// Edges come in pairs, so that the reverse of edge e is e ^ 1.
typedef struct wf_cut_edge {
    size_t to, next;
    int64_t room;
} edge;

typedef struct wf_cut_vertex {
    size_t first, untried; // of its edges
    size_t queued_next;
    int64_t level; // the edges with room on a shortest path from the source
} vertex;

void wf_cut_init(wf_cut *cut, size_t vertex_count) {
    *cut = (wf_cut){.vertex_count = vertex_count, .edge_count = FIRST_EDGE};
    cut->error = WF_NEW(&cut->vertices, vertex_count);
}

void wf_cut_free(wf_cut *cut) {
    wf_error_free(cut->error);
    wf_free(cut->vertices);
    wf_free(cut->edges);
}

static void link_edge(wf_cut *cut, size_t from, size_t to, int64_t room) {
    cut->edges[cut->edge_count] = (edge){to, cut->vertices[from].first, room};
    cut->vertices[from].first = cut->edge_count++;
}

void wf_cut_add(wf_cut *cut, size_t from, size_t to, int64_t weight) {
    bool is_decided = from == to || from == WF_CUT_SINK || to == WF_CUT_SOURCE ||
                      (from == WF_CUT_SOURCE && to == WF_CUT_SINK);
    if (cut->error || is_decided || weight <= 0)
        return;
    cut->error = WF_GROW(&cut->edges, &cut->edge_capacity, cut->edge_count + 2);
    if (cut->error)
        return;
    link_edge(cut, from, to, weight);
    link_edge(cut, to, from, 0);
}

static void find_levels(const wf_cut *cut) {
    vertex *vertices = cut->vertices;
    for (size_t v = 0; v < cut->vertex_count; v++)
        vertices[v] = (vertex){vertices[v].first, vertices[v].first, SIZE_MAX, UNREACHED};
    vertices[WF_CUT_SOURCE].level = 0;
    size_t last = WF_CUT_SOURCE;
    for (size_t v = WF_CUT_SOURCE; v != SIZE_MAX; v = vertices[v].queued_next) {
        for (size_t e = vertices[v].first; e != NO_EDGE; e = cut->edges[e].next) {
            size_t to = cut->edges[e].to;
            if (cut->edges[e].room == 0 || vertices[to].level != UNREACHED)
                continue;
            vertices[to].level = vertices[v].level + 1;
            last = vertices[last].queued_next = to;
        }
    }
}

// Sends up to `most` on to the sink by shortest paths, and returns how much arrived.
static int64_t push(const wf_cut *cut, size_t from, int64_t most) {
    vertex *v = &cut->vertices[from];
    if (v->level == cut->vertices[WF_CUT_SINK].level)
        return from == WF_CUT_SINK ? most : 0;
    int64_t left = most;
    for (; v->untried != NO_EDGE; v->untried = cut->edges[v->untried].next) {
        edge *e = &cut->edges[v->untried];
        if (e->room == 0 || cut->vertices[e->to].level != v->level + 1)
            continue;
        int64_t sent = push(cut, e->to, WF_MIN(left, e->room));
        e->room -= sent;
        cut->edges[v->untried ^ 1].room += sent;
        left -= sent;
        if (left == 0)
            break;
    }
    return most - left;
}

wf_error *wf_cut_solve(wf_cut *cut) {
    wf_error *error = cut->error;
    cut->error = NULL;
    WF_TRY(error);
    for (size_t round = 0; round < LONGEST_PATH; round++) {
        find_levels(cut);
        int64_t length = cut->vertices[WF_CUT_SINK].level;
        if (length == UNREACHED || length >= LONGEST_PATH)
            break;
        push(cut, WF_CUT_SOURCE, INT64_MAX);
    }
    return NULL;
}

// If the sink can still be reached, the paths to it are cut in their middle.
bool wf_cut_is_with_source(const wf_cut *cut, size_t vertex_index) {
    int64_t level = cut->vertices[vertex_index].level;
    int64_t length = cut->vertices[WF_CUT_SINK].level;
    return level != UNREACHED && (length == UNREACHED || level < length / 2);
}
