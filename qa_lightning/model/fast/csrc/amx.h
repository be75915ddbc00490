/* Products of bfloat16 matrices on the tile registers of Intel's AMX. */
#pragma once
#include "numbers.h"

#if defined(__AMX_BF16__) && defined(__AVX512BF16__) && defined(__linux__)
#define AMX 1
#else
#define AMX 0
#endif

#define BLOCK 32 /* rows, columns and depth are all taken this many at a time */

/* Whether this process may use the tiles. */
int amx_usable(void);

/* A thread calls these two around its use of `amx_block`. */
void amx_begin(void);
void amx_end(void);

/* sums (BLOCK, BLOCK), in rows of `width`, = or += a (BLOCK, depth) times a panel (depth, BLOCK).
 * In the panel, each two rows are interleaved. `depth` is a multiple of BLOCK.
 */
void amx_block(float *sums, int64_t width, int add, const void *a, const void *panel, int64_t depth);
