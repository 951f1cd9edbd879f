// Elementwise arithmetic, for the rules that build with it. None of the ops has attributes.
#ifndef WF_OPS_ARITHMETIC_H
#define WF_OPS_ARITHMETIC_H

#include "graph/op.h"

extern const wf_op wf_add_op, wf_mul_op; // of two or more inputs
extern const wf_op wf_sub_op, wf_div_op;
// For inputs that have one shape in every run, and so gradients that need no summing back.
extern const wf_op wf_add_alike_op, wf_mul_alike_op;

wf_port wf_emit_scaled(wf_builder *builder, wf_port x, float factor);

#endif
