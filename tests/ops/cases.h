// The table of cases that every op must appear in. cases_test.c puts each through every check.
#ifndef WF_TESTS_OPS_CASES_H
#define WF_TESTS_OPS_CASES_H

#include <stdbool.h>
#include <stddef.h>

enum { CASE_MOST_INPUTS = 5, CASE_INDEX_LIMIT = 5 };

typedef enum {
    // Placeholders, by which the gradient is checked.
    SIGNED,   // between 0.1 and 1.5, of either sign
    POSITIVE, // likewise, without the sign
    FRACTION, // between 0.1 and 0.9
    // Placeholders without a gradient.
    HELD,    // as SIGNED
    INDICES, // int64 below CASE_INDEX_LIMIT
    BINARY,  // int32, 0 or 1
    // With values as SIGNED, and a gradient.
    PART,     // a variable that one of the case's nodes owns, which is fed
    VARIABLE, // initialized with the values
    TABLE,    // likewise
} input_kind;

typedef struct {
    const char *name;
    // Such as "B,?7,3". B is the batch size. Each case is tried both with its shapes known at load,
    // and with B and the lengths marked ? known only at run time.
    const char *shape;
    input_kind kind;
} case_input;

typedef struct {
    case_input inputs[CASE_MOST_INPUTS];
    const char *nodes; // one is the float32 result, y

    bool mixes_rows; // y starts with the batch's axis, but its rows are not those of the inputs
    bool has_kinks;  // in a large batch, some value is sure to lie beside one
    bool moves;      // a run changes what the next one gives
    bool pairs_rows; // its work is the square of the batch, so a smaller one counts as large
    const char *csv; // the text of data.csv

    // If given, the op and attributes of an optimizer. In place of a gradient g, the checks then
    // see how far one step lowers each weight, which must be step(g).
    const char *optimizer;
    double (*step)(double g);
} op_case;

// Ends with a case that has no nodes.
extern const op_case op_cases[];
// Likewise. These have sizes that cross the edges of a GPU's blocks, tiles and vectors.
extern const op_case gpu_cases[];

#endif
