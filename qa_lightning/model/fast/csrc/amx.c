/* Batched bfloat16 products of any shape, with sums in float32. See amx.h. */
#include "amx.h"

#if !AMX
int amx_usable(void) { return 0; }
#else
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PANELS_IN_CACHE (1 << 19) /* numbers of the right factor, which fill half of the L2 cache */

/* A batch of matrices, and the strides of its three dimensions. In a factor, `down` or `across`
 * is 1. In an addend, `across` is. */
typedef struct {
    const Half *data;
    int64_t batch, down, across;
} Matrices;

/* out (B, M, N) = a (B, M, K) times b (B, K, N), plus `addend` unless its data is null. */
typedef struct {
    int64_t B, M, N, K, threads;
    Matrices a, b, addend;
    Half *out;
} Product;

int amx_usable(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 }; /* of Linux's arch_prctl */
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

void amx_begin(void) {
    static const struct {
        uint8_t palette, unused[15];
        uint16_t bytes[16];
        uint8_t rows[16];
    } eight_full_tiles = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    _tile_loadconfig(&eight_full_tiles);
}

void amx_end(void) { _tile_release(); }

void amx_block(float *sums, int64_t width, int add, const void *a, const void *panel, int64_t depth) {
    const Half *upper = a, *lower = upper + 16 * depth, *b = panel;
    float *lower_sums = sums + 16 * width;
    __asm__ volatile("" ::: "memory"); /* GCC does not know that loading a tile reads memory */
    if (add) {
        _tile_loadd(0, sums, 4 * width);
        _tile_loadd(1, sums + 16, 4 * width);
        _tile_loadd(2, lower_sums, 4 * width);
        _tile_loadd(3, lower_sums + 16, 4 * width);
    } else {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
    }
    for (int64_t k = 0; k < depth; k += BLOCK) {
        _tile_loadd(4, upper + k, 2 * depth);
        _tile_stream_loadd(6, b + k * BLOCK, 4 * BLOCK);
        _tile_dpbf16ps(0, 4, 6);
        _tile_stream_loadd(7, b + k * BLOCK + BLOCK, 4 * BLOCK);
        _tile_dpbf16ps(1, 4, 7);
        _tile_loadd(5, lower + k, 2 * depth);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
    }
    _tile_stored(0, sums, 4 * width);
    _tile_stored(1, sums + 16, 4 * width);
    _tile_stored(2, lower_sums, 4 * width);
    _tile_stored(3, lower_sums + 16, 4 * width);
}

/* Laying the factors out. A tile is 16 lines (rows of a, or columns of b) by 16 pairs in depth. */

INLINE int64_t whole_blocks(int64_t n) { return rounded_up(n, BLOCK); }
INLINE uint32_t first_bits(int64_t n) { return n <= 0 ? 0 : n >= 32 ? ~0u : (1u << n) - 1; }
INLINE __m512i widened(const Half *from, uint32_t mask) {
    return _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, from));
}

/* Four perfect shuffles transpose sixteen vectors of sixteen. */
INLINE void transpose(__m512i *tile) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    UNROLLED for (int shuffle = 0; shuffle < 4; shuffle++) {
        __m512i next[16];
        UNROLLED for (int n = 0; n < 16; n++)
            next[n] = _mm512_permutex2var_epi32(tile[n / 2], n % 2 ? high : low, tile[n / 2 + 8]);
        UNROLLED for (int n = 0; n < 16; n++) tile[n] = next[n];
    }
}

/* Copy BLOCK lines of a factor as `amx_block` reads them, with zeros beyond `lines` and `K`. */
INLINE void lay_out(int as_panel, Half *to, const Half *from, int64_t lines, int64_t K,
                    int64_t line_stride, int64_t depth_stride) {
    const int64_t depth = whole_blocks(K);
    for (int64_t k = 0; k < depth; k += BLOCK)
        for (int64_t line = 0; line < BLOCK; line += 16) {
            const Half *corner = from + line * line_stride + k * depth_stride;
            const int by_line = depth_stride == 1; /* or else each vector holds one pair of all */
            const uint32_t mask = first_bits(by_line ? K - k : lines - line);
            __m512i tile[16];
            if (by_line) {
                UNROLLED for (int n = 0; n < 16; n++)
                    tile[n] = _mm512_maskz_loadu_epi16(line + n < lines ? mask : 0, corner + n * line_stride);
            } else {
                UNROLLED for (int n = 0; n < 16; n++) {
                    const Half *pair = corner + 2 * n * depth_stride;
                    __m512i first = widened(pair, k + 2 * n < K ? mask : 0);
                    __m512i second = widened(pair + depth_stride, k + 2 * n + 1 < K ? mask : 0);
                    tile[n] = _mm512_or_si512(first, _mm512_slli_epi32(second, 16));
                }
            }
            if (by_line == as_panel) transpose(tile);
            UNROLLED for (int n = 0; n < 16; n++) {
                const int64_t at = as_panel ? (k + 2 * n) * BLOCK + 2 * line : (line + n) * depth + k;
                _mm512_storeu_si512(to + at, tile[n]);
            }
        }
}

/* Write one row of the result from its sums. */
INLINE void finish_row(Half *out, const float *sums, const Half *addend, int64_t N) {
    for (int64_t j = 0; j < N; j += 16) {
        const uint32_t mask = first_bits(N - j);
        __m512 sum = _mm512_loadu_ps(sums + j);
        if (addend) sum += _mm512_castsi512_ps(_mm512_slli_epi32(widened(addend + j, mask), 16));
        _mm256_mask_storeu_epi16(out + j, mask, (__m256i)_mm512_cvtneps_pbh(sum));
    }
}

/* Rows `first` to `last` of matrices `from` to `to`. A deep product is summed in several passes. */
static int multiply_share(const Product *p, int64_t from, int64_t to, int64_t first, int64_t last) {
    const Matrices a = p->a, b = p->b, addend = p->addend;
    const int64_t width = whole_blocks(p->N);
    const int64_t pass = smaller(whole_blocks(p->K), whole_blocks(PANELS_IN_CACHE / width + 1));
    const int64_t kept_rows = pass < p->K ? whole_blocks(last - first) : BLOCK;
    float *all_sums = aligned_alloc(64, 4 * kept_rows * width + 2 * pass * (width + BLOCK));
    if (!all_sums) return 1;
    Half *panels = (Half *)(all_sums + kept_rows * width), *strip = panels + pass * width;

    amx_begin();
    for (int64_t n = from; n < to; n++)
        for (int64_t k = 0; k < p->K; k += pass) {
            const int64_t K = smaller(pass, p->K - k), depth = whole_blocks(K);
            const Half *left = a.data + n * a.batch + k * a.across;
            const Half *right = b.data + n * b.batch + k * b.down;
            for (int64_t j = 0; j < width; j += BLOCK)
                lay_out(1, panels + j * depth, right + j * b.across, p->N - j, K, b.across, b.down);
            for (int64_t i = first; i < last; i += BLOCK) {
                float *sums = all_sums + (i - first) % kept_rows * width;
                lay_out(0, strip, left + i * a.down, last - i, K, a.down, a.across);
                for (int64_t j = 0; j < width; j += BLOCK)
                    amx_block(sums + j, width, k > 0, strip, panels + j * depth, depth);
                if (k + K < p->K) continue;
                for (int64_t row = i; row < smaller(i + BLOCK, last); row++) {
                    const Half *added = addend.data ? addend.data + n * addend.batch + row * addend.down : NULL;
                    finish_row(p->out + (n * p->M + row) * p->N, sums + (row - i) * width, added, p->N);
                }
            }
        }
    amx_end();
    free(all_sums);
    return 0;
}

/* Threads share the matrices of a batch, or else the rows. Returns nonzero when memory runs out. */
int amx_product(const Product *p) {
    const int by_matrix = p->B >= p->threads;
    const int64_t pieces = by_matrix ? p->B : whole_blocks(p->M) / BLOCK;
    const int64_t shares = smaller(p->threads, pieces);
    int failed = 0;
#pragma omp parallel for num_threads(p->threads) reduction(| : failed)
    for (int64_t share = 0; share < shares; share++) {
        const int64_t from = pieces * share / shares, to = pieces * (share + 1) / shares;
        if (by_matrix) failed |= multiply_share(p, from, to, 0, p->M);
        else failed |= multiply_share(p, 0, p->B, from * BLOCK, smaller(to * BLOCK, p->M));
    }
    return failed;
}
#endif
