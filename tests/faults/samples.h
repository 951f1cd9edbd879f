// Small graphs with their data, which between them have every kind of state and every reader.
#ifndef WF_TESTS_FAULTS_SAMPLES_H
#define WF_TESTS_FAULTS_SAMPLES_H

#include "tests/engine/engine.h"

// Each has the collections train, metrics and predict. Most read their data with the node "log".
typedef struct {
    const char *name;
    const char *graph;
    const char *pipe_command;
} sample;

extern const sample table_sample, feature_sample, layer_sample;
// Ends with one that has no name.
extern const sample reader_samples[];

// A row of log.csv, which the first three read.
#define SAMPLE_RECORD "1,2.5,u3,4,Oslo,5;17;900"

// Writes the graph as graph.json, and the data of all samples.
void sample_write(const sample *chosen);

#endif
