#include "backends/cpu/orthogonal.h"

#include <math.h>
#include <stdbool.h>

typedef struct {
    size_t length, step;
} layout;

static double dot(const float *a, const float *b, layout vector) {
    double sum = 0;
    for (size_t i = 0; i < vector.length; i++)
        sum += (double)a[i * vector.step] * b[i * vector.step];
    return sum;
}

static void remove_component(float *v, const float *along, layout vector) {
    double squared = dot(along, along, vector);
    double share = squared > 0 ? dot(v, along, vector) / squared : 0;
    for (size_t i = 0; i < vector.length; i++)
        v[i * vector.step] -= (float)(share * along[i * vector.step]);
}

static void scale_to(float *v, float length, layout vector) {
    double norm = sqrt(dot(v, v, vector));
    for (size_t i = 0; norm > 0 && i < vector.length; i++)
        v[i * vector.step] = (float)(v[i * vector.step] * (length / norm));
}

// Gram-Schmidt. The second round removes what rounding left in the first.
void wf_orthogonalize(float *matrix, size_t rows, size_t columns, size_t stride, float gain) {
    bool by_rows = rows < columns;
    layout vector = by_rows ? (layout){columns, 1} : (layout){rows, stride};
    size_t apart = by_rows ? stride : 1;
    for (size_t v = 0; v < (by_rows ? rows : columns); v++) {
        for (size_t earlier = 0; earlier < 2 * v; earlier++)
            remove_component(matrix + v * apart, matrix + earlier % v * apart, vector);
        scale_to(matrix + v * apart, gain, vector);
    }
}
