"""The LSTM and Match-LSTM recurrences as Triton kernels: one program for each row and direction.

A program walks its whole text, so a layer is one launch. Its vectors pass through memory between
barriers, which lets one product serve every size. `in_triton.py` gives the arrays' shapes.

    l  the hidden size            R  4l, or 5l with attention: the gates, then the query
    G  the width of R-Net's gate  S  R + 2G: all of a step's sums
    V  the width of the values    Q  question tokens, as a power of two; 0 for an LSTM
    l2 and G2 are l and G as powers of two, which are the only sizes of Triton's tensors.

Only Triton's built-in functions are called. Its library's (`tl.sum`, `tl.sigmoid`) are fixed as
compiled or interpreted when Triton is first imported, which torch does before a run can choose.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

# The interpreter takes plain Python. It would prepare itself again at each decorated call.
inline, constant = (lambda f: f, int) if triton.knobs.runtime.interpret else (triton.jit, constexpr)

ALIGN = constant(32)  # a matrix's rows are padded with zeros to a multiple of this
UNROLL = constant(32)


@inline
def _sum(x: tensor, axis: constexpr) -> tensor:
    return tl.reduce(x, axis, tl.standard._sum_combine)


@inline
def _softmax(e: tensor) -> tensor:
    e = tl.exp(e - tl.reduce(e, 0, tl.standard._elementwise_max))
    return e / _sum(e, 0)


@inline
def _sigmoid(x: tensor) -> tensor:
    return 1 / (1 + tl.exp(-x))


@inline
def _tanh(x: tensor) -> tensor:
    return 2 * _sigmoid(2 * x) - 1


@inline
def _gates(sums: tensor, u: tensor, l: constexpr) -> tuple[tensor, tensor, tensor, tensor]:
    i = _sigmoid(tl.load(sums + u, u < l, 0))
    f = _sigmoid(tl.load(sums + l + u, u < l, 0))
    g = _tanh(tl.load(sums + 2 * l + u, u < l, 0))
    o = _sigmoid(tl.load(sums + 3 * l + u, u < l, 0))
    return i, f, g, o


@inline
def _product(
    out: tensor, base: tensor, vector: tensor, matrix: tensor,
    K: constexpr, N: constexpr, TILE: constexpr,
) -> None:  # fmt: skip
    """out = base + vector @ matrix, which is (K, N). `base` may be None.

    The columns are split by the bits of their number, so that each part is a power of two.
    """
    tl.debug_barrier()
    for bit in tl.static_range(5, 20):
        if ((N + ALIGN - 1) // ALIGN * ALIGN) & (1 << bit):
            _columns(out, base, vector, matrix, K, N, 1 << bit, max(1, TILE >> bit))
    tl.debug_barrier()


@inline
def _columns(
    out: tensor, base: tensor, vector: tensor, matrix: tensor,
    K: constexpr, N: constexpr, WIDTH: constexpr, DEPTH: constexpr,
) -> None:  # fmt: skip
    """The WIDTH columns that follow those of the higher bits, DEPTH rows at a time."""
    STRIDE: constexpr = (N + ALIGN - 1) // ALIGN * ALIGN
    n = STRIDE // (2 * WIDTH) * (2 * WIDTH) + tl.arange(0, WIDTH)
    start = tl.full([WIDTH], 0, tl.float32)
    if base is not None:
        start = tl.load(base + n, n < N, 0)
    total = tl.full([DEPTH, WIDTH], 0, tl.float32)
    for first in tl.range(0, K, DEPTH, loop_unroll_factor=min(UNROLL, (K + DEPTH - 1) // DEPTH)):
        k = first + tl.arange(0, DEPTH)[:, None]
        weights = tl.load(matrix + k * STRIDE + n[None, :], k < K, 0, eviction_policy="evict_last")
        total += tl.load(vector + k, k < K, 0) * weights.to(tl.float32)
    tl.store(out + n, start + _sum(total, 0), n < N)


@triton.jit(do_not_specialize=["T"])
def forward(
    x: tensor, recurrent: tensor, initial: tensor, lengths: tensor,
    keys: tensor, values: tensor, w: tensor, question_lengths: tensor, of_gated: tensor,
    states: tensor, alpha: tensor, sums: tensor, cells: tensor, previous: tensor, gated: tensor,
    T: tensor, D: constexpr, l: constexpr, l2: constexpr, Q: constexpr, G: constexpr, G2: constexpr,
    TILE: constexpr,
) -> None:  # fmt: skip
    """`previous` and `cells` keep the h and c that each step started from."""
    R: constexpr = 5 * l if Q else 4 * l
    S: constexpr = R + 2 * G
    V: constexpr = 2 * G if G else 4 * l
    row, direction = tl.program_id(0).to(tl.int64), tl.program_id(1)
    length, u = tl.minimum(tl.load(lengths + row), T), tl.arange(0, l2)
    h, c = tl.full([l2], 0, tl.float32), tl.full([l2], 0, tl.float32)
    if Q:
        j = tl.arange(0, Q)
        real = j < tl.load(question_lengths + row)
        key = tl.load(keys + (row * Q + j[:, None]) * l + u[None, :], u[None, :] < l, 0)
        weight = tl.load(w + u, u < l, 0)
        values += row * Q * ((V + ALIGN - 1) // ALIGN * ALIGN)
    else:
        h = tl.load(initial + (row * D + direction) * l + u, u < l, 0)
        recurrent += direction * l * ((R + ALIGN - 1) // ALIGN * ALIGN)

    step = 0
    while step < length:  # the interpreter cannot run a `for` to a loaded bound
        token = row * T + tl.where(direction == 0, step, length - 1 - step)
        at = token * D + direction
        s = sums + at * S
        terms = x + (token if Q else at) * S  # Match-LSTM's directions share their terms
        tl.store(previous + at * l + u, h, u < l)
        tl.store(cells + at * l + u, c, u < l)
        _product(s, terms, previous + at * l, recurrent, l, R, TILE)
        if Q:
            query = tl.load(s + 4 * l + u, u < l, 0)
            e = _sum(_tanh(key + query[None, :]) * weight[None, :], 1)
            tl.store(alpha + at * Q + j, _softmax(tl.where(real, e, -float("inf"))))
            if G:
                _product(s + R, terms + R, alpha + at * Q, values, Q, V, TILE)
                v = tl.arange(0, G2)
                gate, joined = tl.load(s + R + v, v < G, 0), tl.load(s + R + G + v, v < G, 0)
                tl.store(gated + at * G + v, _sigmoid(gate) * joined, v < G)
                _product(s, s, gated + at * G, of_gated, G, 4 * l, TILE)
            else:
                _product(s, s, alpha + at * Q, values, Q, V, TILE)
        i, f, g, o = _gates(s, u, l)
        c = f * c + i * g
        h = o * _tanh(c)
        tl.store(states + at * l + u, h, u < l)
        step += 1


@triton.jit(do_not_specialize=["T"])
def backward(
    recurrent: tensor, lengths: tensor, keys: tensor, values: tensor, w: tensor, of_gated: tensor,
    alpha: tensor, sums: tensor, cells: tensor, d_states: tensor, d_sums: tensor,
    d_h: tensor, d_alpha: tensor, d_gated: tensor, d_keys: tensor, d_w: tensor, T: tensor,
    D: constexpr, l: constexpr, l2: constexpr, Q: constexpr, G: constexpr, G2: constexpr,
    TILE: constexpr,
) -> None:  # fmt: skip
    """Each matrix is the transpose of `forward`'s.

    `d_h` starts as zeros, and ends as the gradient of the initial state.
    """
    R: constexpr = 5 * l if Q else 4 * l
    S: constexpr = R + 2 * G
    V: constexpr = 2 * G if G else 4 * l
    row, direction = tl.program_id(0).to(tl.int64), tl.program_id(1)
    own = row * D + direction
    length, u = tl.minimum(tl.load(lengths + row), T), tl.arange(0, l2)
    d_h += own * l
    d_c = tl.full([l2], 0, tl.float32)
    if Q:
        j = tl.arange(0, Q)
        key = tl.load(keys + (row * Q + j[:, None]) * l + u[None, :], u[None, :] < l, 0)
        weight = tl.load(w + u, u < l, 0)
        values += row * V * ((Q + ALIGN - 1) // ALIGN * ALIGN)
        d_alpha += own * Q
        d_key, d_weight = tl.full([Q, l2], 0, tl.float32), tl.full([Q, l2], 0, tl.float32)
    else:
        recurrent += direction * R * ((l + ALIGN - 1) // ALIGN * ALIGN)

    step = 0
    while step < length:
        at = (row * T + tl.where(direction == 0, length - 1 - step, step)) * D + direction
        s, d = sums + at * S, d_sums + at * S
        i, f, g, o = _gates(s, u, l)
        before = tl.load(cells + at * l + u, u < l, 0)
        squashed = _tanh(f * before + i * g)
        d_out = tl.load(d_states + at * l + u, u < l, 0) + tl.load(d_h + u, u < l, 0)
        d_c += d_out * o * (1 - squashed * squashed)
        tl.store(d + u, d_c * g * i * (1 - i), u < l)
        tl.store(d + l + u, d_c * before * f * (1 - f), u < l)
        tl.store(d + 2 * l + u, d_c * i * (1 - g * g), u < l)
        tl.store(d + 3 * l + u, d_out * squashed * o * (1 - o), u < l)
        d_c *= f
        if Q:
            a = tl.load(alpha + at * Q + j)
            query = tl.load(s + 4 * l + u, u < l, 0)
            if G:
                v = tl.arange(0, G2)
                gate = _sigmoid(tl.load(s + R + v, v < G, 0))
                joined = tl.load(s + R + G + v, v < G, 0)
                _product(d_gated + own * G, None, d, of_gated, 4 * l, G, TILE)
                d_product = tl.load(d_gated + own * G + v, v < G, 0)
                tl.store(d + R + v, d_product * joined * gate * (1 - gate), v < G)
                tl.store(d + R + G + v, d_product * gate, v < G)
                _product(d_alpha, None, d + R, values, V, Q, TILE)
            else:
                _product(d_alpha, None, d, values, V, Q, TILE)
            d_a = tl.load(d_alpha + j)
            d_e = (a * (d_a - _sum(a * d_a, 0)))[:, None]
            compared = _tanh(key + query[None, :])
            d_inside = d_e * weight[None, :] * (1 - compared * compared)
            d_key += d_inside
            d_weight += d_e * compared
            tl.store(d + 4 * l + u, _sum(d_inside, 0), u < l)
        _product(d_h, None, d, recurrent, R, l, TILE)
        step += 1

    if Q:
        tl.store(d_keys + (own * Q + j[:, None]) * l + u[None, :], d_key, u[None, :] < l)
        tl.store(d_w + own * l + u, _sum(d_weight, 0), u < l)
