// Listing what a call can be fed.
#include "api/feeds.h"
#include "api/list.h"
#include "ops/read.h"

typedef struct {
    const wf_graph *graph;
    wf_arena scratch;
    wf_port_set needed;
    wf_info_list *list;
    size_t count;
} listing;

typedef enum { UNUSED, OPTIONAL, REQUIRED } field_need;

static wf_error *add_item(listing *l, const wf_feed *feed, bool optional) {
    wf_arena *arena = &l->list->arena;
    const char *node = feed->port.node->name;
    const wf_type type = wf_feed_type(feed);
    weft_feed_info *info = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &info, 1));
    *info = (weft_feed_info){.type = wf_to_public_type(&type), .optional = optional};
    const weft_feed_info **items = l->list->items;
    items[l->count++] = info;
    if (!feed->field)
        return wf_arena_format(arena, &info->name, "%s", node);
    WF_TRY(wf_arena_format(arena, &info->field, "%s", feed->field));
    return wf_arena_format(arena, &info->name, "%s[%s]", node, feed->field);
}

static wf_error *add_fields(listing *l, const wf_node *reader, const wf_columns *columns) {
    field_need *needs = NULL;
    WF_TRY(WF_ARENA_NEW(&l->scratch, &needs, columns->field_count));
    for (size_t c = 0; c < columns->count; c++) {
        const wf_column *column = &columns->items[c];
        if (!wf_port_set_has(&l->needed, wf_node_port(reader, c)))
            continue;
        field_need need = wf_column_may_be_empty(column) ? OPTIONAL : REQUIRED;
        for (size_t i = 0; i < column->field_count; i++)
            needs[column->fields[i]] = WF_MAX(needs[column->fields[i]], need);
    }
    for (size_t i = 0; i < columns->field_count; i++) {
        const wf_feed feed = {.port = wf_node_port(reader, 0), .field = columns->fields[i].name};
        if (needs[i] != UNUSED)
            WF_TRY(add_item(l, &feed, needs[i] == OPTIONAL));
    }
    return NULL;
}

static wf_error *find_needed(listing *l, const char *const *fetches, size_t fetch_count) {
    if (!fetches && fetch_count == 0) {
        const wf_collection *predict = NULL;
        WF_TRY(wf_graph_find_collection(l->graph, "predict", &predict));
        fetches = predict->references.items;
        fetch_count = predict->references.count;
    }
    wf_strings names;
    wf_request request = {0};
    WF_TRY(wf_read_strings(fetches, fetch_count, "fetches", &names));
    WF_TRY(wf_request_add_fetches(&request, l->graph, &l->scratch, names));
    WF_TRY(wf_port_set_init(&l->needed, l->graph, &l->scratch));
    wf_port_set_add_needed(&l->needed, l->graph, request.fetches, fetch_count, NULL);
    return NULL;
}

static size_t most_items(const wf_graph *graph) {
    size_t count = 0;
    for (size_t i = 0; i < graph->node_count; i++) {
        const wf_columns *columns = wf_read_node_columns(graph->nodes[i]);
        count += columns ? columns->field_count : 1;
    }
    return count;
}

static wf_error *list_feeds(listing *l, const char *const *fetches, size_t fetch_count) {
    WF_TRY(find_needed(l, fetches, fetch_count));
    for (size_t i = 0; i < l->graph->node_count; i++) {
        const wf_node *node = l->graph->nodes[i];
        const wf_columns *columns = wf_read_node_columns(node);
        if (columns)
            WF_TRY(add_fields(l, node, columns));
        else if ((node->op->flags & WF_OP_NEEDS_FEED) && wf_port_set_has_node(&l->needed, node))
            WF_TRY(add_item(l, &(wf_feed){.port = wf_node_port(node, 0)}, false));
    }
    return NULL;
}

weft_error *weft_graph_list_feeds(const weft_graph *graph, const char *const *fetches,
                                  size_t fetch_count, const weft_feed_info *const **feeds) {
    WF_REQUIRE(graph);
    WF_REQUIRE(feeds);
    listing l = {.graph = wf_from_public_graph(graph)};
    *feeds = NULL;
    WF_TRY(wf_info_list_create(most_items(l.graph), &l.list));
    wf_error *error = list_feeds(&l, fetches, fetch_count);
    wf_arena_free(&l.scratch);
    if (error)
        weft_feeds_free(l.list->items);
    else
        *feeds = l.list->items;
    return error;
}

void weft_feeds_free(const weft_feed_info *const *feeds) {
    wf_info_list_free(feeds);
}
