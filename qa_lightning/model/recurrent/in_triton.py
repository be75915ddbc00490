# mypy: allow-untyped-defs
"""`csrc/recurrence.c` for a CUDA GPU, on the same arrays. Triton reads annotations as its own.

One program takes one direction of one row from first step to last, so a layer is one launch in
place of thousands. Its threads hand values to each other through memory, across a barrier.
`gates` is kept before the activations, since a thread may still be reading it.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.functional import pad

WARPS = 16
TILE = tl.constexpr(16384)  # weights loaded at once


def run(function: str, sizes: tuple[int, ...], arrays: dict[str, Tensor]) -> None:
    B, T, D, l, Q = sizes
    forward, N = function == "recurrence_forward", (5 if Q else 4) * l
    weights = arrays["recurrent"].mT if forward else arrays["recurrent"]
    # Rows of a multiple of 16 can be read in wide loads.
    weights = pad(weights, (0, -weights.shape[-1] % 16)).contiguous()
    given = arrays | {"recurrent": weights, "d_alpha": arrays["cells"].new_empty(B, D, Q)}
    kernel = _forward if forward else _backward
    span = triton.next_power_of_2(N)
    shape = {"T": T, "Q": Q, "D": D, "l": l, "N": N, "ROW": weights.shape[-1], "SPAN": span}
    shape |= {"UNITS": triton.next_power_of_2(l), "WORDS": min(16, TILE.value // span)}
    if forward and Q:
        arrays["alpha"].fill_(torch.finfo().min)
    with torch.cuda.device_of(weights):
        kernel[B, D](*map((given | shape).get, kernel.arg_names), num_warps=WARPS)
    if forward and Q:  # it has left the scores there
        arrays["alpha"].copy_(arrays["alpha"].softmax(3))


@triton.jit
def _tanh(x):
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _times(vector, matrix, K: tl.constexpr, ROW: tl.constexpr, SPAN: tl.constexpr):
    """A vector of K, which other threads have just stored, times a (K, ROW) matrix."""
    ROWS: tl.constexpr = min(TILE // SPAN, 64)
    tl.debug_barrier()
    n, total = tl.arange(0, SPAN)[None, :], tl.zeros((ROWS, SPAN), tl.float32)
    for first in range(0, K, ROWS):
        k = first + tl.arange(0, ROWS)[:, None]
        weights = tl.load(matrix + k * ROW + n, (k < K) & (n < ROW), 0.0)
        total += tl.load(vector + k, k < K, 0.0) * weights
    return tl.sum(total, 0)


@triton.jit
def _activated(gates, u, l: tl.constexpr):
    i = tl.sigmoid(tl.load(gates + u, u < l, 0.0))
    f = tl.sigmoid(tl.load(gates + l + u, u < l, 0.0))
    g = _tanh(tl.load(gates + 2 * l + u, u < l, 0.0))
    return i, f, g, tl.sigmoid(tl.load(gates + 3 * l + u, u < l, 0.0))


@triton.jit
def _rows(matrix, j, words, columns, width: tl.constexpr):
    """Rows `j` of a question's (words, width) matrix, with zeros beyond it."""
    inside = (j < words)[:, None] & (columns < width)[None, :]
    return tl.load(matrix + j[:, None] * width + columns[None, :], inside, 0.0)


# fmt: off
@triton.jit(do_not_specialize=["T", "Q"])
def _forward(
    lengths, question_lengths, x, recurrent, initial, keys, values, w, h, alpha, gates, cells,
    previous, queries, T, Q, D: tl.constexpr, l: tl.constexpr, N: tl.constexpr, ROW: tl.constexpr,
    SPAN: tl.constexpr, UNITS: tl.constexpr, WORDS: tl.constexpr,
):
    # fmt: on
    b, d = tl.program_id(0).to(tl.int64), tl.program_id(1)
    u, n = tl.arange(0, UNITS), tl.arange(0, SPAN)
    length = tl.minimum(tl.load(lengths + b), T).to(tl.int32)
    state, c = tl.zeros((UNITS,), tl.float32), tl.zeros((UNITS,), tl.float32)
    if initial is not None:
        state = tl.load(initial + (b * D + d) * l + u, u < l, 0.0)
    if keys is None:
        recurrent += d * l * ROW
    else:
        words = tl.minimum(tl.load(question_lengths + b), Q).to(tl.int32)
        scale = tl.load(w + u, u < l, 0.0)[None, :]

    for s in range(length):
        token = b * T + tl.where(d == 0, s, length - 1 - s)
        at = token * D + d
        z = tl.load(x + (at if keys is None else token) * N + n, n < N, 0.0)
        tl.store(previous + at * l + u, state, u < l)
        z += _times(previous + at * l, recurrent, l, ROW, SPAN)
        if keys is not None:
            tl.store(queries + at * l + n - 4 * l, z, (n >= 4 * l) & (n < N))
            tl.debug_barrier()
            query = tl.load(queries + at * l + u, u < l, 0.0)[None, :]
            # The softmax and its weighted sum in one pass, rescaled whenever the best score rises.
            best, total, read = -1e30, 0.0, tl.zeros((SPAN,), tl.float32)
            for first in range(0, words, WORDS):
                j = first + tl.arange(0, WORDS)
                value = _rows(values + b * Q * 4 * l, j, words, n, 4 * l)
                e = tl.sum(scale * _tanh(_rows(keys + b * Q * l, j, words, u, l) + query), 1)
                tl.store(alpha + at * Q + j, e, j < words)
                e = tl.where(j < words, e, -1e30)
                risen = tl.maximum(best, tl.max(e))
                weight, kept = tl.exp(e - risen), tl.exp(best - risen)
                read = kept * read + tl.sum(weight[:, None] * value, 0)
                best, total = risen, kept * total + tl.sum(weight)
            z += read / total
        tl.store(gates + at * 4 * l + n, z, n < 4 * l)
        tl.debug_barrier()
        i, f, g, o = _activated(gates + at * 4 * l, u, l)
        c = f * c + i * g
        state = o * _tanh(c)
        tl.store(cells + at * l + u, c, u < l)
        tl.store(h + at * l + u, state, u < l)


# fmt: off
@triton.jit(do_not_specialize=["T", "Q"])
def _backward(
    lengths, question_lengths, recurrent, keys, values, w, alpha, gates, cells, queries, d_h, d_x,
    d_initial, d_keys, d_w, d_alpha, T, Q, D: tl.constexpr, l: tl.constexpr, N: tl.constexpr,
    ROW: tl.constexpr, SPAN: tl.constexpr, UNITS: tl.constexpr, WORDS: tl.constexpr,
):
    # fmt: on
    b, d = tl.program_id(0).to(tl.int64), tl.program_id(1)
    u, n, own = tl.arange(0, UNITS), tl.arange(0, SPAN), b * D + d
    length = tl.minimum(tl.load(lengths + b), T).to(tl.int32)
    d_state, d_c = tl.zeros((UNITS,), tl.float32), tl.zeros((UNITS,), tl.float32)
    if keys is None:
        recurrent += d * N * ROW
    else:
        words = tl.minimum(tl.load(question_lengths + b), Q).to(tl.int32)
        scale = tl.load(w + u, u < l, 0.0)[None, :]
        d_scale = tl.zeros((WORDS, UNITS), tl.float32)

    for left in range(length):
        at = (b * T + tl.where(d == 0, length - 1 - left, left)) * D + d
        before = at + tl.where(d == 0, -D, D)
        c_before = tl.load(cells + before * l + u, (u < l) & (left < length - 1), 0.0)
        squashed = _tanh(tl.load(cells + at * l + u, u < l, 0.0))
        i, f, g, o = _activated(gates + at * 4 * l, u, l)
        d_state += tl.load(d_h + at * l + u, u < l, 0.0)
        d_c += d_state * o * (1 - squashed * squashed)
        d_z = d_x + at * N
        tl.store(d_z + u, d_c * g * i * (1 - i), u < l)
        tl.store(d_z + l + u, d_c * c_before * f * (1 - f), u < l)
        tl.store(d_z + 2 * l + u, d_c * i * (1 - g * g), u < l)
        tl.store(d_z + 3 * l + u, d_state * squashed * o * (1 - o), u < l)
        d_c *= f
        if keys is not None:
            query = tl.load(queries + at * l + u, u < l, 0.0)[None, :]
            tl.debug_barrier()
            d_gates, mean = tl.load(d_z + n, n < 4 * l, 0.0)[None, :], 0.0
            for first in range(0, words, WORDS):
                j = first + tl.arange(0, WORDS)
                weight = tl.load(alpha + at * Q + j, j < words, 0.0)
                d_weight = tl.sum(d_gates * _rows(values + b * Q * 4 * l, j, words, n, 4 * l), 1)
                tl.store(d_alpha + own * Q + j, d_weight, j < words)
                mean += tl.sum(weight * d_weight)
            tl.debug_barrier()
            d_query = tl.zeros((WORDS, UNITS), tl.float32)
            for first in range(0, words, WORDS):
                j = first + tl.arange(0, WORDS)
                d_e = tl.load(d_alpha + own * Q + j, j < words, 0.0) - mean
                d_e = (d_e * tl.load(alpha + at * Q + j, j < words, 0.0))[:, None]
                inner = _tanh(_rows(keys + b * Q * l, j, words, u, l) + query)
                d_inner = d_e * scale * (1 - inner * inner)
                d_scale += d_e * inner
                d_query += d_inner
                d_key = d_keys + (own * Q + j[:, None]) * l + u[None, :]
                tl.atomic_add(d_key, d_inner, (j < words)[:, None] & (u < l)[None, :], "relaxed")
            tl.store(d_z + 4 * l + u, tl.sum(d_query, 0), u < l)
        d_state = _times(d_z, recurrent, N, ROW, UNITS)

    tl.store(d_initial + own * l + u, d_state, u < l)
    if keys is not None:
        tl.store(d_w + own * l + u, tl.sum(d_scale, 0), u < l)
