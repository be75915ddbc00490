/* Scaled dot-product attention whose heads are W numbers wide, forward and backward.
 *
 * A vector holds one feature of LANES tokens, so there is no sum across a vector. The weights are
 * never kept: the backward pass computes them again, once for the queries and once for the keys.
 */
#include "numbers.h"

#define W 8
#define FIRST(c, count) UNROLLED for (int c = 0; c < count; c++)
#define FEATURES(c) FIRST(c, W)

typedef struct {
    int64_t B, H, T, threads;
    const uint8_t *mask;         /* (B, T), true for a key that may be attended to */
    const float *q, *k, *v;      /* (B, H, T, W); the queries are scaled already */
    float *out;                  /* (B, H, T, W) */
    float *best, *share;         /* (B, H, T): a weight is share · exp(score - best) */
    const float *d_out, *mean;   /* (B, H, T, W), and (B, H, T) its dot products with `out` */
    float *d_q, *d_k, *d_v;      /* (B, H, T, W) */
} Attention;

INLINE Vector exponentials(Vector x) {
    EACH(u, LANES) x[u] = exponential(x[u]);
    return x;
}

INLINE Vector larger(Vector a, Vector b) {
    EACH(u, LANES) a[u] = a[u] > b[u] ? a[u] : b[u];
    return a;
}

/* From n tokens of `width` features to as many vectors, and back. */
INLINE void gather(int width, Vector *to, const float *tokens, int64_t n) {
    FIRST(c, width) to[c] = (Vector){0};
    for (int64_t i = 0; i < n; i++) FIRST(c, width) to[c][i] = tokens[i * width + c];
}

INLINE void scatter(int width, float *tokens, const Vector *from, int64_t n) {
    for (int64_t i = 0; i < n; i++) FIRST(c, width) tokens[i * width + c] = from[c][i];
}

INLINE Vector dot(const Vector *a, const float *token) {
    Vector sum = a[0] * token[0];
    UNROLLED for (int c = 1; c < W; c++) sum += a[c] * token[c];
    return sum;
}

/* Each of these takes n tokens from `at` on, in a head whose tokens begin at `head`. */

INLINE void forward(const Attention *p, const uint8_t *mask, int64_t head, int64_t at, int64_t n) {
    const float *k = p->k + head * W, *v = p->v + head * W;
    Vector q[W], out[W] = {0}, total = {0}, best = total - __builtin_inff();
    gather(W, q, p->q + at * W, n);
    for (int64_t j = 0; j < p->T; j++)
        if (mask[j]) best = larger(best, dot(q, k + j * W));
    for (int64_t j = 0; j < p->T; j++) {
        if (!mask[j]) continue;
        const Vector weight = exponentials(dot(q, k + j * W) - best);
        total += weight;
        FEATURES(c) out[c] += weight * v[j * W + c];
    }
    const Vector share = 1.0f / total;
    FEATURES(c) out[c] *= share;
    scatter(W, p->out + at * W, out, n);
    scatter(1, p->best + at, &best, n);
    scatter(1, p->share + at, &share, n);
}

INLINE void to_queries(const Attention *p, const uint8_t *mask, int64_t head, int64_t at, int64_t n) {
    const float *k = p->k + head * W, *v = p->v + head * W;
    Vector q[W], d_out[W], d_q[W] = {0}, best, share, mean;
    gather(W, q, p->q + at * W, n);
    gather(W, d_out, p->d_out + at * W, n);
    gather(1, &best, p->best + at, n);
    gather(1, &share, p->share + at, n);
    gather(1, &mean, p->mean + at, n);
    for (int64_t j = 0; j < p->T; j++) {
        if (!mask[j]) continue;
        const Vector weight = share * exponentials(dot(q, k + j * W) - best);
        const Vector d_score = weight * (dot(d_out, v + j * W) - mean);
        FEATURES(c) d_q[c] += d_score * k[j * W + c];
    }
    scatter(W, p->d_q + at * W, d_q, n);
}

INLINE void to_keys(const Attention *p, const uint8_t *mask, int64_t head, int64_t at, int64_t n) {
    Vector k[W], v[W], d_k[W] = {0}, d_v[W] = {0};
    gather(W, k, p->k + at * W, n);
    gather(W, v, p->v + at * W, n);
    for (int64_t i = head; i < head + p->T; i++) {
        const float *q = p->q + i * W, *d_out = p->d_out + i * W;
        const Vector weight = p->share[i] * exponentials(dot(k, q) - p->best[i]);
        const Vector d_score = weight * (dot(v, d_out) - p->mean[i]);
        FEATURES(c) d_k[c] += d_score * q[c], d_v[c] += weight * d_out[c];
    }
    scatter(W, p->d_k + at * W, d_k, n);
    scatter(W, p->d_v + at * W, d_v, n);
    for (int64_t j = at; j < at + n; j++)
        if (!mask[j - head]) clear(p->d_k + j * W, W), clear(p->d_v + j * W, W);
}

INLINE void one_head(const Attention *p, int64_t number) {
    const uint8_t *mask = p->mask + number / p->H * p->T;
    const int64_t head = number * p->T;
    for (int64_t at = head; at < head + p->T; at += LANES) {
        const int64_t n = smaller(LANES, head + p->T - at);
        if (!p->d_out) forward(p, mask, head, at, n);
        else to_queries(p, mask, head, at, n), to_keys(p, mask, head, at, n);
    }
}

/* The backward pass if `d_out` is given, and otherwise the forward pass. */
void attention(const Attention *p) {
#pragma omp parallel for num_threads(p->threads)
    for (int64_t number = 0; number < p->B * p->H; number++) one_head(p, number);
}

#undef W
