/* The backward pass of a maxout layer, y[t, u] = max over k of W[k, u] . x[t] + b[k, u].
 *
 * Only the winning k of each (t, u) has a gradient, so this does a pool's size fewer sums than
 * the two matrix products that autograd would use.
 */
#include <stdint.h>

#define BLOCK 16 /* tokens whose x and d_x stay in the first-level cache */

/* x and d_x are (T, n); W and d_W are (pool, l, n); d_b is (pool, l); d_y and `winners` are
 * (T, l), and a winner counts k + pool * t. Each gradient is added to. */
void maxout_backward(int64_t T, int64_t n, int64_t l, int64_t pool, int64_t threads,
                     const float *x, const float *W, const int64_t *winners, const float *d_y,
                     float *d_x, float *d_W, float *d_b) {
#pragma omp parallel num_threads(threads)
    {
        /* Threads share out the tokens for d_x and the units for d_W, so no two write alike. */
#pragma omp for nowait
        for (int64_t first = 0; first < T; first += BLOCK)
            for (int64_t u = 0; u < l; u++)
                for (int64_t t = first; t < T && t < first + BLOCK; t++) {
                    const int64_t row = (winners[t * l + u] - pool * t) * l + u;
                    const float d = d_y[t * l + u];
#pragma omp simd
                    for (int64_t i = 0; i < n; i++) d_x[t * n + i] += d * W[row * n + i];
                }
#pragma omp for
        for (int64_t u = 0; u < l; u++)
            for (int64_t t = 0; t < T; t++) {
                const int64_t row = (winners[t * l + u] - pool * t) * l + u;
                const float d = d_y[t * l + u];
                d_b[row] += d;
#pragma omp simd
                for (int64_t i = 0; i < n; i++) d_W[row * n + i] += d * x[t * n + i];
            }
    }
}
