// The optimizers' rules, written once so that every back end rounds alike.
//
// The including file first defines WF_INLINE, and wf_vec with the functions used here, as
// backends/cpu/simd/vector.h does. On a GPU a wf_vec is one float.
#ifndef WF_BACKENDS_UPDATE_RULES_H
#define WF_BACKENDS_UPDATE_RULES_H

// a * x + y
WF_INLINE wf_vec scale_add(float a, wf_vec x, wf_vec y) {
    return wf_vec_fma(wf_vec_splat(a), x, y);
}

WF_INLINE wf_vec quotient(wf_vec dividend, wf_vec divisor) {
    return wf_vec_select(dividend == 0, dividend, dividend / divisor);
}

WF_INLINE wf_vec blend(float kept, wf_vec past, wf_vec present) {
    return scale_add(kept, past, (1 - kept) * present);
}

WF_INLINE wf_vec ftrl_weight(const wf_update *u, wf_vec w, wf_vec *n, wf_vec *z, wf_vec g) {
    float inverse_rate = 1 / u->rate;
    wf_vec old_root = wf_vec_sqrt(*n);
    *n += g * g;
    wf_vec root = wf_vec_sqrt(*n);
    *z += scale_add(inverse_rate, w * (old_root - root), g);
    wf_vec divisor = scale_add(inverse_rate, root + u->beta, wf_vec_splat(2 * u->l2));
    wf_vec solution = (wf_vec_with_sign(wf_vec_splat(u->l1), *z) - *z) / divisor;
    return wf_vec_select((wf_vec_abs(*z) <= u->l1) | (divisor == 0), wf_vec_zero(), solution);
}

WF_INLINE wf_vec updated_weight(wf_update_rule rule, const wf_update *u, wf_vec w, wf_vec *state,
                                wf_vec g) {
    if (rule == WF_FTRL)
        return ftrl_weight(u, w, &state[0], &state[1], g);
    g = scale_add(u->l2, w, g);
    switch (rule) {
    case WF_MOMENTUM:
    case WF_NESTEROV:
        state[0] = scale_add(u->momentum, state[0], g);
        g = rule == WF_NESTEROV ? scale_add(u->momentum, state[0], g) : state[0];
        break;
    case WF_ADAGRAD:
    case WF_ROWWISE_ADAGRAD:
        state[0] = wf_vec_fma(g, g, state[0]);
        g = quotient(g, wf_vec_sqrt(state[0]) + u->epsilon);
        break;
    case WF_RMSPROP:
    case WF_RMSPROP_MOMENTUM:
        state[0] = blend(u->rho, state[0], g * g);
        g = quotient(g, wf_vec_sqrt(state[0] + u->epsilon));
        if (rule == WF_RMSPROP)
            break;
        state[1] = scale_add(u->momentum, state[1], u->rate * g);
        return w - state[1];
    case WF_ADAM:
        state[0] = blend(u->momentum, state[0], g);
        state[1] = blend(u->rho, state[1], g * g);
        g = quotient(state[0], wf_vec_sqrt(state[1]) + u->epsilon);
        w = scale_add(-u->shrink, w, w);
        break;
    default:
        break;
    }
    return scale_add(-u->rate, g, w);
}

#endif
