// Orthogonalizing a matrix, for the initializer of that name.
#ifndef WF_BACKENDS_CPU_ORTHOGONAL_H
#define WF_BACKENDS_CPU_ORTHOGONAL_H

#include <stddef.h>

// Makes the columns, or the rows if there are fewer of those, orthogonal and of length `gain`.
// Rows start `stride` floats apart.
void wf_orthogonalize(float *matrix, size_t rows, size_t columns, size_t stride, float gain);

#endif
