"""The Triton back end: `triton_kernels.py` as an autograd function.

A GPU runs the kernels. Any other device runs them in Triton's interpreter, which is for tests.
"""

import functools
import importlib.util
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from qa_lightning.model.fast.terms import (
    INPUTS,
    LSTMTerms,
    MatchTerms,
    lstm_gradients,
    match_gradients,
)

SOURCE = Path(__file__).with_name("triton_kernels.py")
# It has the 10 bits of TF32, which cuDNN's LSTM uses by default. Sums and states are float32.
MATRICES = torch.float16


@functools.cache
def is_installed() -> bool:
    return importlib.util.find_spec("triton") is not None


@functools.cache
def kernels(*, interpreted: bool) -> ModuleType:
    """A function is compiled or interpreted from its definition on, so each is a module."""
    from triton import knobs

    spec: Any = importlib.util.spec_from_file_location(f"{__package__}.{SOURCE.stem}", SOURCE)
    module = importlib.util.module_from_spec(spec)
    with knobs.runtime.scope():
        knobs.runtime.interpret = interpreted
        spec.loader.exec_module(module)
    return module


def recur(terms: LSTMTerms | MatchTerms) -> tuple[Tensor, Tensor | None]:
    """The states, (B, T, D·l), and a Match-LSTM's attention, (B, T, D, Q)."""
    return _Recurrence.apply(*map(terms._asdict().get, INPUTS))


def _launch(kernel: str, sizes: dict[str, int], **arrays: Tensor | None) -> None:
    cells: Any = arrays["cells"]
    B, T, D, l = cells.shape
    warps = 16 if l > 96 else 8
    sizes = sizes | {"l2": _power_of_two(l), "G2": _power_of_two(sizes["G"]), "TILE": 256 * warps}
    function = getattr(kernels(interpreted=not cells.is_cuda), kernel)
    with torch.cuda.device_of(cells):
        function[B, D](**arrays, T=T, D=D, l=l, **sizes, num_warps=warps, num_stages=1)


def _power_of_two(n: int) -> int:
    return 1 << max(0, n - 1).bit_length()


def _matrix(m: Tensor | None, *, transposed: bool = False) -> Tensor | None:
    if m is None:
        return None
    m = m.mT if transposed else m
    padded = m.new_zeros(*m.shape[:-1], m.shape[-1] + -m.shape[-1] % 32, dtype=MATRICES)
    padded[..., : m.shape[-1]] = m
    return padded


def _dense(x: Tensor | None, dtype: torch.dtype = torch.float32) -> Tensor | None:
    """Each array has one type in any precision, so the kernel that runs is the one on trial."""
    return None if x is None else x.to(dtype).contiguous()


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor | None]:
        lengths, question_lengths, x, recurrent, initial, keys, values, w, of_gated = inputs
        (B, T, _), (R, l) = x.shape, recurrent.shape[-2:]
        D, asked, Q = len(recurrent), 0, 0
        if keys is not None:
            D, asked = 2, keys.shape[1]
            Q = max(16, _power_of_two(asked))
            keys, values = (pad(each, (0, 0, 0, Q - asked)) for each in (keys, values))
        elif initial is None:
            initial = x.new_zeros(B, D, l)
        G = 0 if of_gated is None else of_gated.shape[1]
        ctx.sizes, ctx.asked, ctx.precision = {"Q": Q, "G": G}, asked, x.dtype
        lengths, keys, w = _dense(lengths, torch.int64), _dense(keys), _dense(w)
        # The kernel does not visit the padding. What torch will read of it must be zeros.
        zeros = functools.partial(x.new_zeros, dtype=torch.float32)
        states, previous = zeros(B, T, D, l), zeros(B, T, D, l)
        alpha, gated = (zeros(B, T, D, Q), zeros(B, T, D, G)) if Q else (None, None)
        sums, cells = states.new_empty(B, T, D, R + 2 * G), torch.empty_like(states)
        _launch(
            "forward", ctx.sizes,
            x=_dense(x), initial=_dense(initial), keys=keys, w=w, values=_matrix(values),
            recurrent=_matrix(recurrent, transposed=True),
            of_gated=_matrix(of_gated, transposed=True),
            lengths=lengths, question_lengths=_dense(question_lengths, torch.int64),
            states=states, alpha=alpha, sums=sums, cells=cells, previous=previous, gated=gated,
        )  # fmt: skip
        ctx.save_for_backward(
            recurrent, lengths, keys, values, w, of_gated, alpha, sums, cells, previous, gated
        )
        if alpha is not None:
            ctx.mark_non_differentiable(alpha := alpha[..., :asked])
        return states.flatten(2), alpha

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor, _: Any) -> tuple[Tensor | None, ...]:
        recurrent, lengths, keys, values, w, of_gated, *kept = ctx.saved_tensors
        alpha, sums, cells, previous, gated = kept
        (B, _, D, l), Q, G = cells.shape, ctx.sizes["Q"], ctx.sizes["G"]
        d_sums, d_h = torch.zeros_like(sums), sums.new_zeros(B, D, l)
        d_alpha, d_gated, d_keys, d_w = (
            sums.new_empty(B, D, *shape) if Q else None for shape in ([Q], [G], [Q, l], [l])
        )
        _launch(
            "backward", ctx.sizes,
            recurrent=_matrix(recurrent), of_gated=_matrix(of_gated),
            values=_matrix(values, transposed=True), lengths=lengths, keys=keys, w=w,
            alpha=alpha, sums=sums, cells=cells, d_states=_dense(d_states), d_sums=d_sums,
            d_h=d_h, d_alpha=d_alpha, d_gated=d_gated, d_keys=d_keys, d_w=d_w,
        )  # fmt: skip
        d_sums, previous = d_sums.to(ctx.precision), previous.to(ctx.precision)
        if d_keys is not None and d_w is not None:
            alpha, gated = alpha[..., : ctx.asked], gated.to(ctx.precision)
            found = match_gradients(d_sums, previous, alpha, gated)
            found["x"], found["keys"] = d_sums.sum(2), d_keys.sum(1)[:, : ctx.asked]
            found["w"] = d_w.sum((0, 1))
        else:
            found = lstm_gradients(d_sums, previous) | {"initial": d_h}
        needed = zip(INPUTS, ctx.needs_input_grad, strict=True)
        return tuple(found[name] if wanted else None for name, wanted in needed)
