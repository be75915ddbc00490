/* The step-by-step part of an LSTM and of a Match-LSTM, forward and backward, in float32.
 *
 * A task is one direction of some rows of the batch, from first step to last, so threads never
 * wait for each other, and the result does not depend on their number. A step is one matrix
 * product, or two with R-Net's gate, and one pass over each row.
 */
#include "step_product.h"

/* Q is 0 for a plain LSTM. G is the width of the input that R-Net's gate scales, or 0.
 *
 * A step sums N numbers for a row. First come the LSTM's gates i, f, g and o (4l), then with Q the
 * query (l), and then R-Net's gate and its input (2G). The recurrent weights give the first R,
 * which is all but those 2G. Attention adds V numbers: to those 2G, or else to the LSTM's gates.
 */
typedef struct {
    int64_t B, T, D, l, Q, G, threads;
    /* With `half`, the void arrays are bfloat16, and a step's products may round their factors so. */
    int64_t half;
    const int64_t *lengths, *question_lengths; /* (B) */
    const void *x;          /* (B, T, D, N), or with Q (B, T, N) */
    const float *recurrent; /* (D, R, l), or with Q (R, l) */
    const float *initial;   /* (B, D, l), or null for zeros */
    const float *keys;      /* (B, Q, l) */
    const float *values;    /* (B, Q, V) */
    const float *w;         /* (l) */
    const float *of_gated;  /* (4l, G), the LSTM's weights of the gated input */
    float *h;               /* (B, T, D, l) */
    float *alpha;           /* (B, T, D, Q) */
    /* Kept for the backward pass; null when there will be none. */
    float *sums;    /* (D, T, B, N), with each gate after its activation */
    float *cells;   /* (D, T, B, l) */
    void *previous; /* (B, T, D, l), the h that each step started from */
    void *gated;    /* (B, T, D, G), the gated input */
    const float *d_h; /* (B, T, D, l) */
    void *d_x;        /* (B, T, D, N) */
    float *d_initial; /* (B, D, l) */
    float *d_keys;    /* (B, D, Q, l), added to */
    float *d_w;       /* (B, D, l), added to */
} Problem;

INLINE int64_t recurrent_width(const Problem *p) { return (p->Q ? 5 : 4) * p->l; }
INLINE int64_t value_width(const Problem *p) { return p->G ? 2 * p->G : 4 * p->l; }
INLINE int64_t values_go_to(const Problem *p) { return p->G ? recurrent_width(p) : 0; }

/* One row's step. */

/* z holds the gates before their activations, and is left holding them after. */
static void cell(int64_t l, float *restrict z, float *restrict c, float *restrict h) {
    EACH(u, 2 * l) z[u] = sigmoid(z[u]);
    EACH(u, l) z[2 * l + u] = hyperbolic_tangent(z[2 * l + u]);
    EACH(u, l) z[3 * l + u] = sigmoid(z[3 * l + u]);
    EACH(u, l) {
        c[u] = z[l + u] * c[u] + z[u] * z[2 * l + u];
        h[u] = z[3 * l + u] * hyperbolic_tangent(c[u]);
    }
}

static void cell_backward(int64_t l, const float *gates, const float *c, const float *c_before,
                          const float *d_h, float *restrict d_c, float *restrict d_z) {
    EACH(u, l) {
        float i = gates[u], f = gates[l + u], g = gates[2 * l + u], o = gates[3 * l + u];
        float squashed = hyperbolic_tangent(c[u]);
        float d = d_c[u] + d_h[u] * o * (1.0f - squashed * squashed);
        d_z[u] = d * g * i * (1.0f - i);
        d_z[l + u] = d * c_before[u] * f * (1.0f - f);
        d_z[2 * l + u] = d * i * (1.0f - g * g);
        d_z[3 * l + u] = d_h[u] * squashed * o * (1.0f - o);
        d_c[u] = d * f;
    }
}

/* y holds R-Net's gate before its activation, and then the input. It is left holding it after. */
static void gate(int64_t G, float *restrict y, float *restrict gated) {
    EACH(u, G) {
        y[u] = sigmoid(y[u]);
        gated[u] = y[u] * y[G + u];
    }
}

static void gate_backward(int64_t G, const float *y, const float *d_gated, float *restrict d_y) {
    EACH(u, G) {
        d_y[u] = d_gated[u] * y[G + u] * y[u] * (1.0f - y[u]);
        d_y[G + u] = d_gated[u] * y[u];
    }
}

/* Weigh example b's question by the query in z, and add the result to z. */
static void attend(const Problem *p, int64_t b, float *restrict z, float *restrict alpha) {
    const int64_t l = p->l, Q = p->question_lengths[b], V = value_width(p);
    const float *query = z + 4 * l, *w = p->w;
    float best = 0.0f, total = 0.0f;
    for (int64_t j = 0; j < Q; j++) {
        const float *key = p->keys + (b * p->Q + j) * l;
        float e = 0.0f;
#pragma omp simd reduction(+ : e)
        for (int64_t u = 0; u < l; u++) e += w[u] * hyperbolic_tangent(key[u] + query[u]);
        alpha[j] = e;
        if (j == 0 || e > best) best = e;
    }
    EACH(j, Q) alpha[j] = exponential(alpha[j] - best);
    for (int64_t j = 0; j < Q; j++) total += alpha[j];
    z += values_go_to(p);
    for (int64_t j = 0; j < Q; j++) {
        const float *value = p->values + (b * p->Q + j) * V, weight = alpha[j] /= total;
        EACH(u, V) z[u] += weight * value[u];
    }
}

/* Fill in the query's gradient in d_z, from the rest of it. `d_alpha` is work space. */
static void attend_backward(const Problem *p, int64_t b, int64_t d, const float *z,
                            const float *alpha, float *restrict d_z, float *restrict d_alpha) {
    const int64_t l = p->l, Q = p->question_lengths[b], V = value_width(p), half = V / 2;
    const float *query = z + 4 * l, *w = p->w, *d_added = d_z + values_go_to(p);
    float *d_query = d_z + 4 * l, *d_w = p->d_w + (b * p->D + d) * l, mean = 0.0f;
    for (int64_t j = 0; j < Q; j++) {
        const float *value = p->values + (b * p->Q + j) * V;
        float sum = 0.0f;
#pragma omp simd reduction(+ : sum)
        for (int64_t u = 0; u < half; u++)
            sum += d_added[u] * value[u] + d_added[half + u] * value[half + u];
        d_alpha[j] = sum;
        mean += alpha[j] * sum;
    }
    EACH(u, l) d_query[u] = 0.0f;
    for (int64_t j = 0; j < Q; j++) {
        const float *key = p->keys + (b * p->Q + j) * l, d_e = alpha[j] * (d_alpha[j] - mean);
        float *d_key = p->d_keys + ((b * p->D + d) * p->Q + j) * l;
        EACH(u, l) {
            float squashed = hyperbolic_tangent(key[u] + query[u]);
            float inside = d_e * w[u] * (1.0f - squashed * squashed);
            d_w[u] += d_e * squashed;
            d_key[u] += inside;
            d_query[u] += inside;
        }
    }
}

/* Tasks. */

/* Where step s of row b and direction d lies in a (B, T, D) array. Padding comes last. */
INLINE int64_t place(const Problem *p, int64_t b, int64_t d, int64_t s) {
    int64_t t = d && s < p->lengths[b] ? p->lengths[b] - 1 - s : s;
    return (b * p->T + t) * p->D + d;
}

/* Where it lies in a (D, T, B) array, whose order is that of the work, so that memory keeps up. */
INLINE int64_t turn(const Problem *p, int64_t b, int64_t d, int64_t s) {
    return (d * p->T + s) * p->B + b;
}

static int forward_task(const Problem *p, int64_t d, int64_t first, int64_t rows) {
    const int64_t l = p->l, G = p->G, R = recurrent_width(p), N = R + 2 * G;
    const float *recurrent = p->recurrent + (p->Q ? 0 : d * R * l);
    const Weights of_h = laid_out(recurrent, l, R, 1, l, rows, p->half);
    const Weights of_gated = laid_out(p->of_gated, G, 4 * l, 1, G, rows, p->half);
    float *hs = work_space(rows * (2 * l + G + N));
    const int failed = !hs || !of_h.panels || !of_gated.panels;
    float *cs = hs + rows * l, *gated = cs + rows * l, *unkept = gated + rows * G;
    for (int64_t r = 0; !failed && p->initial && r < rows; r++)
        copy(hs + r * l, p->initial + ((first + r) * p->D + d) * l, l);

    for (int64_t s = 0; !failed && s < p->T; s++) {
        float *zs = p->sums ? p->sums + turn(p, first, d, s) * N : unkept;
        multiply(&of_h, hs, l);
        for (int64_t r = 0, b = first; r < rows; r++, b++) {
            if (s >= p->lengths[b]) continue;
            const int64_t at = place(p, b, d, s);
            float *z = zs + r * N;
            copy(z, of_h.out + r * of_h.width, R);
            clear(z + R, 2 * G);
            add_stored(p->half, p->x, (p->Q ? at / p->D : at) * N, z, N);
            if (p->Q) attend(p, b, z, p->alpha + at * p->Q);
            gate(G, z + R, gated + r * G);
        }
        if (G) multiply(&of_gated, gated, G);
        for (int64_t r = 0, b = first; r < rows; r++, b++) {
            const int64_t at = place(p, b, d, s);
            float *z = zs + r * N, *h = hs + r * l, *c = cs + r * l;
            if (p->sums) store(p->half, p->previous, at * l, h, l);
            if (p->sums && G) store(p->half, p->gated, at * G, gated + r * G, G);
            if (s >= p->lengths[b]) {
                clear(p->h + at * l, l);
                continue;
            }
            if (G) add_stored(0, of_gated.out, r * of_gated.width, z, 4 * l);
            cell(l, z, c, h);
            copy(p->h + at * l, h, l);
            if (p->sums) copy(p->cells + turn(p, b, d, s) * l, c, l);
        }
    }
    free(hs), free(of_h.panels), free(of_gated.panels);
    return failed;
}

static int backward_task(const Problem *p, int64_t d, int64_t first, int64_t rows) {
    const int64_t l = p->l, G = p->G, R = recurrent_width(p), N = R + 2 * G;
    const float *recurrent = p->recurrent + (p->Q ? 0 : d * R * l);
    const Weights to_h = laid_out(recurrent, R, l, l, 1, rows, p->half);
    const Weights to_gated = laid_out(p->of_gated, G ? 4 * l : 0, G, G, 1, rows, p->half);
    float *d_zs = work_space(rows * (N + l) + l + p->Q);
    const int failed = !d_zs || !to_h.panels || !to_gated.panels;
    float *d_cs = d_zs + rows * N, *zeros = d_cs + rows * l, *d_alpha = zeros + l;

    /* A row's d_z stays zero until its last real step is reached. */
    for (int64_t s = p->T - 1; !failed && s >= 0; s--) {
        const float *zs = p->sums + turn(p, first, d, s) * N;
        for (int64_t r = 0, b = first; r < rows; r++, b++) {
            if (s >= p->lengths[b]) continue;
            const float *c = p->cells + turn(p, b, d, s) * l;
            const float *c_before = s ? p->cells + turn(p, b, d, s - 1) * l : zeros;
            float *d_h = to_h.out + r * to_h.width;
            add_stored(0, p->d_h, place(p, b, d, s) * l, d_h, l);
            cell_backward(l, zs + r * N, c, c_before, d_h, d_cs + r * l, d_zs + r * N);
        }
        if (G) multiply(&to_gated, d_zs, N);
        for (int64_t r = 0, b = first; r < rows; r++, b++) {
            const int64_t at = place(p, b, d, s);
            const float *z = zs + r * N;
            float *d_z = d_zs + r * N;
            if (p->Q && s < p->lengths[b]) {
                gate_backward(G, z + R, to_gated.out + r * to_gated.width, d_z + R);
                attend_backward(p, b, d, z, p->alpha + at * p->Q, d_z, d_alpha);
            }
            store(p->half, p->d_x, at * N, d_z, N);
        }
        multiply(&to_h, d_zs, N);
    }
    for (int64_t r = 0; !failed && r < rows; r++)
        copy(p->d_initial + ((first + r) * p->D + d) * l, to_h.out + r * to_h.width, l);
    free(d_zs), free(to_h.panels), free(to_gated.panels);
    return failed;
}

static int in_parallel(const Problem *p, int (*task)(const Problem *, int64_t, int64_t, int64_t)) {
    int64_t shares = (p->threads + p->D - 1) / p->D;
    if (shares > p->B) shares = p->B;
    int failed = 0;
#pragma omp parallel for num_threads(p->threads) reduction(| : failed)
    for (int64_t n = 0; n < shares * p->D; n++) {
        int64_t share = n / p->D, first = p->B * share / shares, last = p->B * (share + 1) / shares;
        failed |= task(p, n % p->D, first, last - first);
    }
    return failed;
}

/* Both return nonzero when memory runs out. */
int recurrence_forward(const Problem *p) { return in_parallel(p, forward_task); }
int recurrence_backward(const Problem *p) { return in_parallel(p, backward_task); }
