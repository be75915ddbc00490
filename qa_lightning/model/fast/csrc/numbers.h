/* Vectors, bfloat16 and activations, for all of the kernels. */
#pragma once
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define EACH(u, n) _Pragma("omp simd") for (int64_t u = 0; u < (n); u++)
#define UNROLLED _Pragma("GCC unroll 16")

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint16_t __attribute__((may_alias)) Half; /* the bits of a bfloat16 */
typedef union {
    float value;
    uint32_t bits;
} Number;

/* The bits of the nearest bfloat16. Rounding could carry a NaN over into a zero. */
INLINE uint32_t rounded(float x) { return x == x ? ((Number){x}.bits + 0x8000) >> 16 : 0x7FC0; }

INLINE void copy(float *to, const float *from, int64_t n) { memcpy(to, from, n * sizeof(float)); }
INLINE void clear(float *to, int64_t n) { memset(to, 0, n * sizeof(float)); }

INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t rounded_up(int64_t n, int64_t unit) { return (n + unit - 1) / unit * unit; }

/* Copy n floats into an array of floats or, with `half`, of bfloat16, from `first` on. */
INLINE void store(int half, void *array, int64_t first, const float *from, int64_t n) {
    if (!half) return copy((float *)array + first, from, n);
    Half *to = (Half *)array + first;
    EACH(u, n) to[u] = rounded(from[u]);
}

/* Add n numbers of such an array to `to`. */
INLINE void add_stored(int half, const void *array, int64_t first, float *restrict to, int64_t n) {
    if (half) {
        const Half *from = (const Half *)array + first;
        EACH(u, n) to[u] += (Number){.bits = (uint32_t)from[u] << 16}.value;
    } else {
        const float *from = (const float *)array + first;
        EACH(u, n) to[u] += from[u];
    }
}

/* Zeroed floats on a cache line's boundary. */
INLINE float *work_space(int64_t n) {
    void *memory;
    return posix_memalign(&memory, 64, n * sizeof(float)) ? NULL : memset(memory, 0, n * sizeof(float));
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
