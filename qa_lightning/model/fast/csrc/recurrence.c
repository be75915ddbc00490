/* The step-by-step part of an LSTM and of a Match-LSTM, forward and backward, in float32.
 *
 * A task is one direction of some rows of the batch, from first step to last, so threads never
 * wait for each other, and the result does not depend on their number. A step is one matrix
 * product, with weights laid out for it beforehand, and one pass over each row.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Q is 0 for a plain LSTM. N is 4l (the gates i, f, g, o) or, with Q, 5l (then the query). */
typedef struct {
    int64_t B, T, D, l, Q, threads;
    int64_t half; /* whether a step's product may round its factors to bfloat16 */
    const int64_t *lengths, *question_lengths; /* (B) */
    const float *x;         /* (B, T, D, N), or with Q (B, T, N) */
    const float *recurrent; /* (D, N, l), or with Q (N, l) */
    const float *initial;   /* (B, D, l), or null for zeros */
    const float *keys;      /* (B, Q, l) */
    const float *values;    /* (B, Q, 4l) */
    const float *w;         /* (l) */
    float *h;               /* (B, T, D, l) */
    float *alpha;           /* (B, T, D, Q) */
    /* Kept for the backward pass; null when there will be none. */
    float *gates;    /* (B, T, D, 4l), after their activations */
    float *cells;    /* (B, T, D, l) */
    float *previous; /* (B, T, D, l), the h that each step started from */
    float *queries;  /* (B, T, D, l) */
    const float *d_h; /* (B, T, D, l) */
    float *d_x;       /* (B, T, D, N) */
    float *d_initial; /* (B, D, l) */
    float *d_keys;    /* (B, D, Q, l), added to */
    float *d_w;       /* (B, D, l), added to */
} Problem;

#define INLINE static inline __attribute__((always_inline))
#define EACH(u, n) _Pragma("omp simd") for (int64_t u = 0; u < (n); u++)

/* Activations, written so that loops over them vectorise. Absolute error is about 1e-7. */

INLINE float exponential(float x) {
    x = x < -40.0f ? -40.0f : x; /* keeps products clear of denormals; NaN passes through */
    x = x > 40.0f ? 40.0f : x;
    /* x = n ln 2 + r. Adding 1.5 * 2^23 rounds to a whole number, left in the low bits. */
    union { float value; uint32_t bits; } n = {x * 1.44269504f + 12582912.0f};
    float r = x - (n.value - 12582912.0f) * 0.693147181f;
    float series = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720));
    series = 1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * series)));
    n.bits = (n.bits + 127) << 23; /* 2^n */
    return series * n.value;
}

INLINE float sigmoid(float x) { return 1.0f / (1.0f + exponential(-x)); }
INLINE float hyperbolic_tangent(float x) { return 1.0f - 2.0f / (1.0f + exponential(2.0f * x)); }

/* The matrix product. A tile of TILE rows by PANEL columns is summed in registers. */

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define PANEL (2 * LANES)
#define TILE 6
typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* Where the CPU can, two bfloat16 factors share a float's place and are multiplied at once. */
#if defined(__AVX512BF16__)
#include <immintrin.h>
#define PAIRED(p) ((p)->half)
#else
#define PAIRED(p) 0
#endif

INLINE Vector add_product(int paired, Vector sum, float a, Vector b) {
#if defined(__AVX512BF16__)
    if (paired) return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(a), (__m512bh)b);
#endif
    return sum + a * b;
}

INLINE float pair(float first, float second) {
    union { float value; uint32_t bits; } a = {first}, b = {second};
    a.bits = (a.bits + 0x8000) >> 16 | ((b.bits + 0x8000) & 0xFFFF0000);
    return a.value;
}

static int64_t whole_panels(int64_t n) { return (n + PANEL - 1) / PANEL * PANEL; }

/* Lay a (K, n) matrix with the given strides out as panels, each (K, PANEL) or half as long. */
static void pack(int paired, float *to, const float *from, int64_t K, int64_t n, int64_t down,
                 int64_t across) {
    for (int64_t first = 0; first < n; first += PANEL)
        for (int64_t k = 0; k < K; k += 1 + paired)
            for (int64_t j = first; j < first + PANEL; j++) {
                const int64_t at = k * down + j * across;
                if (j >= n) *to++ = 0.0f;
                else *to++ = paired ? pair(from[at], k + 1 < K ? from[at + down] : 0.0f) : from[at];
            }
}

INLINE void tile(int paired, int rows, float *out, int64_t width, const float *a, const float *panel,
                 int64_t K) {
    Vector left[TILE] = {0}, right[TILE] = {0};
    for (int64_t k = 0; k < K; k++) {
        const Vector *b = (const Vector *)(panel + k * PANEL), b0 = b[0], b1 = b[1];
        for (int i = 0; i < rows; i++) {
            left[i] = add_product(paired, left[i], a[i * K + k], b0);
            right[i] = add_product(paired, right[i], a[i * K + k], b1);
        }
    }
    for (int i = 0; i < rows; i++) {
        *(Vector *)(out + i * width) = left[i];
        *(Vector *)(out + i * width + LANES) = right[i];
    }
}

INLINE void tiles(int paired, float *out, int64_t rows, int64_t width, const float *a,
                  const float *packed, int64_t K) {
    for (int64_t j = 0; j < width; j += PANEL)
        for (int64_t i = 0, take; i < rows; i += take) {
            /* Two tiles of 4 beat one of 6 and one of 2, which cannot fill the pipeline. */
            int64_t left = rows - i;
            take = left == TILE || left >= 10 ? TILE : left >= 4 ? 4 : left >= 2 ? 2 : 1;
            float *to = out + i * width + j;
            const float *from = a + i * K, *panel = packed + j * K;
            if (take == TILE) tile(paired, TILE, to, width, from, panel, K);
            else if (take == 4) tile(paired, 4, to, width, from, panel, K);
            else if (take == 2) tile(paired, 2, to, width, from, panel, K);
            else tile(paired, 1, to, width, from, panel, K);
        }
}

/* out (rows, width) = a (rows, K) times the packed matrix. `pairs` is work space of a's size. */
static void multiply(int paired, float *out, int64_t rows, int64_t width, const float *a,
                     const float *packed, int64_t K, float *restrict pairs) {
    const int64_t half = (K + 1) / 2;
    for (int64_t i = 0; paired && i < rows; i++) {
        EACH(k, K / 2) pairs[i * half + k] = pair(a[i * K + 2 * k], a[i * K + 2 * k + 1]);
        if (K % 2) pairs[i * half + K / 2] = pair(a[i * K + K - 1], 0.0f);
    }
    if (paired) tiles(1, out, rows, width, pairs, packed, half);
    else tiles(0, out, rows, width, a, packed, K);
}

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

/* Weigh example b's question by the query at the end of z, and add the result to the gates. */
static void attend(const Problem *p, int64_t b, float *restrict z, float *restrict alpha) {
    const int64_t l = p->l, Q = p->question_lengths[b];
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
    for (int64_t j = 0; j < Q; j++) {
        const float *value = p->values + (b * p->Q + j) * 4 * l, weight = alpha[j] /= total;
        EACH(u, 4 * l) z[u] += weight * value[u];
    }
}

/* From the gates' gradient in d_z, fill in the query's at its end. `d_alpha` is work space. */
static void attend_backward(const Problem *p, int64_t b, int64_t d, int64_t at,
                            float *restrict d_z, float *restrict d_alpha) {
    const int64_t l = p->l, Q = p->question_lengths[b];
    const float *alpha = p->alpha + at * p->Q, *query = p->queries + at * l, *w = p->w;
    float *d_query = d_z + 4 * l, *d_w = p->d_w + (b * p->D + d) * l, mean = 0.0f;
    for (int64_t j = 0; j < Q; j++) {
        const float *value = p->values + (b * p->Q + j) * 4 * l;
        float sum = 0.0f;
#pragma omp simd reduction(+ : sum)
        for (int64_t u = 0; u < l; u++)
            sum += d_z[u] * value[u] + d_z[l + u] * value[l + u] +
                   d_z[2 * l + u] * value[2 * l + u] + d_z[3 * l + u] * value[3 * l + u];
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

INLINE void copy(float *to, const float *from, int64_t n) { memcpy(to, from, n * sizeof(float)); }
INLINE void clear(float *to, int64_t n) { memset(to, 0, n * sizeof(float)); }

/* Zeroed floats on a cache line's boundary. */
static float *work_space(int64_t n) {
    void *memory;
    return posix_memalign(&memory, 64, n * sizeof(float)) ? NULL : memset(memory, 0, n * sizeof(float));
}

static int forward_task(const Problem *p, int64_t d, int64_t first, int64_t rows) {
    const int64_t l = p->l, N = (p->Q ? 5 : 4) * l, width = whole_panels(N);
    float *packed = work_space(width * l + rows * (width + 3 * l));
    if (!packed) return 1;
    float *zs = packed + width * l, *hs = zs + rows * width, *cs = hs + rows * l;
    float *pairs = cs + rows * l;
    pack(PAIRED(p), packed, p->recurrent + (p->Q ? 0 : d * N * l), l, N, 1, l);
    for (int64_t r = 0; p->initial && r < rows; r++)
        copy(hs + r * l, p->initial + ((first + r) * p->D + d) * l, l);

    for (int64_t s = 0; s < p->T; s++) {
        multiply(PAIRED(p), zs, rows, width, hs, packed, l, pairs);
        for (int64_t r = 0; r < rows; r++) {
            const int64_t b = first + r, at = place(p, b, d, s);
            float *z = zs + r * width, *h = hs + r * l, *c = cs + r * l;
            if (p->gates) copy(p->previous + at * l, h, l);
            if (s >= p->lengths[b]) {
                clear(p->h + at * l, l);
                continue;
            }
            const float *x = p->x + (p->Q ? at / p->D : at) * N;
            EACH(u, N) z[u] += x[u];
            if (p->Q) attend(p, b, z, p->alpha + at * p->Q);
            cell(l, z, c, h);
            copy(p->h + at * l, h, l);
            if (!p->gates) continue;
            copy(p->gates + at * 4 * l, z, 4 * l);
            copy(p->cells + at * l, c, l);
            if (p->Q) copy(p->queries + at * l, z + 4 * l, l);
        }
    }
    free(packed);
    return 0;
}

static int backward_task(const Problem *p, int64_t d, int64_t first, int64_t rows) {
    const int64_t l = p->l, N = (p->Q ? 5 : 4) * l, width = whole_panels(l);
    float *packed = work_space(width * N + rows * (width + 2 * N + l) + l + p->Q);
    if (!packed) return 1;
    float *d_hs = packed + width * N, *d_zs = d_hs + rows * width, *d_cs = d_zs + rows * N;
    float *zeros = d_cs + rows * l, *d_alpha = zeros + l, *pairs = d_alpha + p->Q;
    pack(PAIRED(p), packed, p->recurrent + (p->Q ? 0 : d * N * l), N, l, l, 1);

    for (int64_t s = p->T - 1; s >= 0; s--) {
        for (int64_t r = 0; r < rows; r++) {
            const int64_t b = first + r, at = place(p, b, d, s);
            float *d_h = d_hs + r * width, *d_z = d_zs + r * N;
            if (s < p->lengths[b]) { /* before that, d_z is still zero */
                const float *c_before = s ? p->cells + place(p, b, d, s - 1) * l : zeros;
                EACH(u, l) d_h[u] += p->d_h[at * l + u];
                cell_backward(l, p->gates + at * 4 * l, p->cells + at * l, c_before, d_h,
                              d_cs + r * l, d_z);
                if (p->Q) attend_backward(p, b, d, at, d_z, d_alpha);
            }
            copy(p->d_x + at * N, d_z, N);
        }
        multiply(PAIRED(p), d_hs, rows, width, d_zs, packed, N, pairs);
    }
    for (int64_t r = 0; r < rows; r++)
        copy(p->d_initial + ((first + r) * p->D + d) * l, d_hs + r * width, l);
    free(packed);
    return 0;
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
