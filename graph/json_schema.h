// The JSON Schema of graph files, made from the tables that the loader reads them with.
#ifndef WF_GRAPH_JSON_SCHEMA_H
#define WF_GRAPH_JSON_SCHEMA_H

#include "graph/graph.h"

// Draft 7, which most editors know. It accepts every graph that loads.
void wf_graph_write_json_schema(wf_registry registry, wf_text *out);

#endif
