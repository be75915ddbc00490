/* The product in a step of a recurrence: a few rows times weights that are laid out beforehand. */
#include "numbers.h"

/* A tile of TILE rows by PANEL columns is summed in registers. */
#define PANEL (2 * LANES)
#define TILE 6

/* Where the CPU can, two bfloat16 factors share a float's place and are multiplied at once. */
#if defined(__AVX512BF16__)
#include <immintrin.h>
#define CAN_PAIR 1
#else
#define CAN_PAIR 0
#endif

typedef struct {
    int paired;
    int64_t rows, K;
    int64_t depth, width; /* how many floats' places a row takes in `left` and in `out` */
    float *panels;        /* the weights, as panels of (depth, PANEL). Freeing it frees all three */
    float *left, *out;    /* a copy of the rows, and their products */
} Weights;

INLINE Vector add_product(int paired, Vector sum, float a, Vector b) {
#if defined(__AVX512BF16__)
    if (paired) return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(a), (__m512bh)b);
#endif
    return sum + a * b;
}

/* From a (K, n) matrix with the given strides. `panels` is null if memory has run out. */
static Weights laid_out(const float *from, int64_t K, int64_t n, int64_t down, int64_t across,
                        int64_t rows, int half) {
    Weights w = {CAN_PAIR && half, rows, K, K, rounded_up(n, PANEL)};
    if (w.paired) w.depth = rounded_up(K, 2) / 2;
    if (!(w.panels = work_space(w.depth * w.width + rows * (w.depth + w.width)))) return w;
    w.out = w.panels + w.depth * w.width, w.left = w.out + rows * w.width;
    for (int64_t j = 0; j < n; j++) {
        float *column = w.panels + (j - j % PANEL) * w.depth + j % PANEL;
        for (int64_t k = 0; k < K; k++) {
            const float weight = from[k * down + j * across];
            if (w.paired) ((Half *)(column + k / 2 * PANEL))[k % 2] = rounded(weight);
            else column[k * PANEL] = weight;
        }
    }
    return w;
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

/* Fill `w->out` with the products of rows that lie `stride` floats apart. */
static void multiply(const Weights *w, const float *rows, int64_t stride) {
    const int64_t depth = w->depth, width = w->width;
    for (int64_t i = 0; i < w->rows; i++) store(w->paired, w->left + i * depth, 0, rows + i * stride, w->K);
    if (w->paired) tiles(1, w->out, w->rows, width, w->left, w->panels, depth);
    else tiles(0, w->out, w->rows, width, w->left, w->panels, depth);
}
