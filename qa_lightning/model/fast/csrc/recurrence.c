/* The step-by-step part of an LSTM and of a Match-LSTM, forward and backward, in float32.
 *
 * A task is one direction of some rows of the batch, from first step to last, so threads never
 * wait for each other, and the result does not depend on their number. A step is one matrix
 * product, with weights laid out for it beforehand, and one pass over each row.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "amx.h"

/* Q is 0 for a plain LSTM. N is 4l (the gates i, f, g, o) or, with Q, 5l (then the query). */
typedef struct {
    int64_t B, T, D, l, Q, threads;
    /* With `half`, the void arrays are bfloat16, and a step's product may round its factors so. */
    int64_t half, amx;
    const int64_t *lengths, *question_lengths; /* (B) */
    const void *x;          /* (B, T, D, N), or with Q (B, T, N) */
    const float *recurrent; /* (D, N, l), or with Q (N, l) */
    const float *initial;   /* (B, D, l), or null for zeros */
    const float *keys;      /* (B, Q, l) */
    const float *values;    /* (B, Q, 4l) */
    const float *w;         /* (l) */
    float *h;               /* (B, T, D, l) */
    float *alpha;           /* (B, T, D, Q) */
    /* Kept for the backward pass; null when there will be none. */
    float *gates;    /* (D, T, B, 4l), after their activations */
    float *cells;    /* (D, T, B, l) */
    void *previous;  /* (B, T, D, l), the h that each step started from */
    float *queries;  /* (D, T, B, l) */
    const float *d_h; /* (B, T, D, l) */
    void *d_x;        /* (B, T, D, N) */
    float *d_initial; /* (B, D, l) */
    float *d_keys;    /* (B, D, Q, l), added to */
    float *d_w;       /* (B, D, l), added to */
} Problem;

#define INLINE static inline __attribute__((always_inline))
#define EACH(u, n) _Pragma("omp simd") for (int64_t u = 0; u < (n); u++)

typedef union {
    float value;
    uint32_t bits;
} Number;

/* The bits of the nearest bfloat16. Rounding could carry a NaN over into a zero. */
INLINE uint32_t rounded(float x) { return x == x ? ((Number){x}.bits + 0x8000) >> 16 : 0x7FC0; }

INLINE void copy(float *to, const float *from, int64_t n) { memcpy(to, from, n * sizeof(float)); }
INLINE void clear(float *to, int64_t n) { memset(to, 0, n * sizeof(float)); }

/* z += n numbers of x, from `first` on. */
INLINE void add_input(const Problem *p, float *restrict z, int64_t first, int64_t n) {
    const float *whole = (const float *)p->x + first;
    const Half *half = (const Half *)p->x + first;
    if (!p->half) {
        EACH(u, n) z[u] += whole[u];
        return;
    }
    EACH(u, n) z[u] += (Number){.bits = (uint32_t)half[u] << 16}.value;
}

/* Copy n floats into a void array, from `first` on. */
INLINE void store(const Problem *p, void *array, int64_t first, const float *from, int64_t n) {
    if (!p->half) return copy((float *)array + first, from, n);
    Half *to = (Half *)array + first;
    EACH(u, n) to[u] = rounded(from[u]);
}

/* Activations, written so that loops over them vectorise. Absolute error is about 1e-7. */

INLINE float exponential(float x) {
    x = x < -40.0f ? -40.0f : x; /* keeps products clear of denormals; NaN passes through */
    x = x > 40.0f ? 40.0f : x;
    /* x = n ln 2 + r. Adding 1.5 * 2^23 rounds to a whole number, left in the low bits. */
    Number n = {x * 1.44269504f + 12582912.0f};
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
#define ON_AMX(p) (AMX && (p)->half && (p)->amx)

INLINE Vector add_product(int paired, Vector sum, float a, Vector b) {
#if defined(__AVX512BF16__)
    if (paired) return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(a), (__m512bh)b);
#endif
    return sum + a * b;
}

INLINE float pair(float first, float second) {
    return (Number){.bits = rounded(first) | rounded(second) << 16}.value;
}

static int64_t rounded_up(int64_t n, int64_t unit) { return (n + unit - 1) / unit * unit; }

/* How many floats' places K factors take. AMX reads whole blocks, which zeros fill up. */
static int64_t places(const Problem *p, int64_t K) {
    return PAIRED(p) ? rounded_up(K, ON_AMX(p) ? BLOCK : 2) / 2 : K;
}

/* Lay a (K, n) matrix with the given strides out as panels, each (places, PANEL), over zeros. */
static void pack(const Problem *p, float *packed, const float *from, int64_t K, int64_t n,
                 int64_t down, int64_t across) {
    const int paired = PAIRED(p);
    for (int64_t first = 0; first < n; first += PANEL) {
        float *to = packed + first * places(p, K);
        for (int64_t k = 0; k < K; k += 1 + paired, to += PANEL)
            for (int64_t j = 0; j < PANEL && first + j < n; j++) {
                const float *at = from + k * down + (first + j) * across;
                to[j] = paired ? pair(*at, k + 1 < K ? at[down] : 0.0f) : *at;
            }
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

/* out (rows, width) = a (rows, K) times the packed matrix. `pairs` is zeroed work space. It and
 * `out` have room for whole blocks of rows. */
static void multiply(const Problem *p, float *out, int64_t rows, int64_t width, const float *a,
                     const float *packed, int64_t K, float *restrict pairs) {
    if (!PAIRED(p)) return tiles(0, out, rows, width, a, packed, K);
    const int64_t half = places(p, K);
    for (int64_t i = 0; i < rows; i++) store(p, pairs, 2 * i * half, a + i * K, K);
    if (!ON_AMX(p)) return tiles(1, out, rows, width, pairs, packed, half);
    for (int64_t i = 0; i < rows; i += BLOCK)
        for (int64_t j = 0; j < width; j += BLOCK)
            amx_block(out + i * width + j, width, 0, pairs + i * half, packed + j * half, 2 * half);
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
static void attend_backward(const Problem *p, int64_t b, int64_t d, int64_t at, int64_t kept,
                            float *restrict d_z, float *restrict d_alpha) {
    const int64_t l = p->l, Q = p->question_lengths[b];
    const float *alpha = p->alpha + at * p->Q, *query = p->queries + kept * l, *w = p->w;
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

/* Where it lies in a (D, T, B) array, whose order is that of the work, so that memory keeps up. */
INLINE int64_t turn(const Problem *p, int64_t b, int64_t d, int64_t s) {
    return (d * p->T + s) * p->B + b;
}

/* Zeroed floats on a cache line's boundary. */
static float *work_space(int64_t n) {
    void *memory;
    return posix_memalign(&memory, 64, n * sizeof(float)) ? NULL : memset(memory, 0, n * sizeof(float));
}

static int forward_task(const Problem *p, int64_t d, int64_t first, int64_t rows) {
    const int64_t l = p->l, N = (p->Q ? 5 : 4) * l, width = rounded_up(N, PANEL);
    const int64_t depth = places(p, l), height = rounded_up(rows, BLOCK);
    float *packed = work_space(width * depth + height * (width + depth + 2 * l));
    if (!packed) return 1;
    float *zs = packed + width * depth, *pairs = zs + height * width;
    float *hs = pairs + height * depth, *cs = hs + height * l;
    pack(p, packed, p->recurrent + (p->Q ? 0 : d * N * l), l, N, 1, l);
    for (int64_t r = 0; p->initial && r < rows; r++)
        copy(hs + r * l, p->initial + ((first + r) * p->D + d) * l, l);

    for (int64_t s = 0; s < p->T; s++) {
        multiply(p, zs, rows, width, hs, packed, l, pairs);
        for (int64_t r = 0; r < rows; r++) {
            const int64_t b = first + r, at = place(p, b, d, s);
            float *z = zs + r * width, *h = hs + r * l, *c = cs + r * l;
            if (p->gates) store(p, p->previous, at * l, h, l);
            if (s >= p->lengths[b]) {
                clear(p->h + at * l, l);
                continue;
            }
            add_input(p, z, (p->Q ? at / p->D : at) * N, N);
            if (p->Q) attend(p, b, z, p->alpha + at * p->Q);
            cell(l, z, c, h);
            copy(p->h + at * l, h, l);
            if (!p->gates) continue;
            const int64_t kept = turn(p, b, d, s);
            copy(p->gates + kept * 4 * l, z, 4 * l);
            copy(p->cells + kept * l, c, l);
            if (p->Q) copy(p->queries + kept * l, z + 4 * l, l);
        }
    }
    free(packed);
    return 0;
}

static int backward_task(const Problem *p, int64_t d, int64_t first, int64_t rows) {
    const int64_t l = p->l, N = (p->Q ? 5 : 4) * l, width = rounded_up(l, PANEL);
    const int64_t depth = places(p, N), height = rounded_up(rows, BLOCK);
    float *packed = work_space(width * depth + height * (width + depth + N + l) + l + p->Q);
    if (!packed) return 1;
    float *d_hs = packed + width * depth, *pairs = d_hs + height * width;
    float *d_zs = pairs + height * depth, *d_cs = d_zs + height * N;
    float *zeros = d_cs + height * l, *d_alpha = zeros + l;
    pack(p, packed, p->recurrent + (p->Q ? 0 : d * N * l), N, l, l, 1);

    for (int64_t s = p->T - 1; s >= 0; s--) {
        for (int64_t r = 0; r < rows; r++) {
            const int64_t b = first + r, at = place(p, b, d, s);
            float *d_h = d_hs + r * width, *d_z = d_zs + r * N;
            if (s < p->lengths[b]) { /* before that, d_z is still zero */
                const int64_t kept = turn(p, b, d, s);
                const float *c_before = s ? p->cells + turn(p, b, d, s - 1) * l : zeros;
                EACH(u, l) d_h[u] += p->d_h[at * l + u];
                cell_backward(l, p->gates + kept * 4 * l, p->cells + kept * l, c_before, d_h,
                              d_cs + r * l, d_z);
                if (p->Q) attend_backward(p, b, d, at, kept, d_z, d_alpha);
            }
            store(p, p->d_x, at * N, d_z, N);
        }
        multiply(p, d_hs, rows, width, d_zs, packed, N, pairs);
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
        if (ON_AMX(p)) amx_begin();
        failed |= task(p, n % p->D, first, last - first);
        if (ON_AMX(p)) amx_end();
    }
    return failed;
}

/* Both return nonzero when memory runs out. */
int recurrence_forward(const Problem *p) { return in_parallel(p, forward_task); }
int recurrence_backward(const Problem *p) { return in_parallel(p, backward_task); }
