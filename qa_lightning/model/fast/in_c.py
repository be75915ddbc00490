"""The C back end: the recurrences of `csrc/recurrence.c` as an autograd function, on a CPU.

The kernel does only what must go step by step. Products over all steps at once stay in torch.
"""

import ctypes
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from qa_lightning.model.fast import c_library
from qa_lightning.model.fast.terms import (
    INPUTS,
    LSTMTerms,
    MatchTerms,
    lstm_gradients,
    match_gradients,
)

# The struct `Problem` in `csrc/recurrence.c`, which gives the shapes.
_Problem = c_library.struct(
    ["B", "T", "D", "l", "Q", "G", "threads", "half"],
    [
        *(*INPUTS, "h", "alpha", "sums", "cells", "previous", "gated"),
        *("d_h", "d_x", "d_initial", "d_keys", "d_w"),
    ],
)


def recur(terms: LSTMTerms | MatchTerms) -> tuple[Tensor, Tensor]:
    """The states, (B, T, D·l), and the attention, (B, T, D, Q). An LSTM's Q is 0."""
    return _Recurrence.apply(torch.is_grad_enabled(), *map(terms._asdict().get, INPUTS))


def _run(function: str, ctx: Any, arrays: dict[str, Tensor]) -> None:
    addresses = {name: array.data_ptr() for name, array in arrays.items()}
    half = ctx.precision == torch.bfloat16
    problem = _Problem(*ctx.sizes, torch.get_num_threads(), half, **addresses)
    if c_library.function(function)(ctypes.byref(problem)):
        raise MemoryError("no memory for the recurrence's work space")


class _Recurrence(torch.autograd.Function):
    """An LSTM, or with `keys` a Match-LSTM, whose two directions share `x` and `recurrent`."""

    @staticmethod
    def forward(ctx: Any, keep: bool, *inputs: Tensor | None) -> tuple[Tensor, Tensor]:
        given = zip(INPUTS, inputs, strict=True)
        arrays = {name: array.contiguous() for name, array in given if array is not None}
        (B, T, _), (R, l) = arrays["x"].shape, arrays["recurrent"].shape[-2:]
        D, Q = (2, arrays["keys"].shape[1]) if "keys" in arrays else (len(arrays["recurrent"]), 0)
        G = arrays["of_gated"].shape[1] if "of_gated" in arrays else 0
        # The kernel computes in float32. Its largest arrays are bfloat16 if `x` is.
        ctx.precision = torch.bfloat16 if arrays["x"].dtype == torch.bfloat16 else torch.float32
        for name, each in arrays.items():
            if each.is_floating_point():
                arrays[name] = each.to(ctx.precision if name == "x" else torch.float32)
        # It trusts these numbers as offsets.
        for name, longest in (("lengths", T), ("question_lengths", Q)):
            if name in arrays:
                arrays[name] = lengths = arrays[name].long()
                if lengths.shape != (B,) or lengths.min() < 1 or lengths.max() > longest:
                    raise ValueError(f"{name} must be {B} numbers from 1 to {longest}")

        floats, like_x = arrays["recurrent"].new_empty, arrays["x"].new_empty
        h = floats(B, T, D * l)
        arrays["alpha"] = alpha = h.new_zeros(B, T, D, Q)
        if keep:
            arrays["sums"], arrays["cells"] = floats(D, T, B, R + 2 * G), floats(D, T, B, l)
            arrays["previous"], arrays["gated"] = like_x(B, T, D, l), like_x(B, T, D, G)
        ctx.sizes = (B, T, D, l, Q, G)
        _run("recurrence_forward", ctx, arrays | {"h": h})
        del arrays["x"]
        ctx.names = list(arrays)
        ctx.save_for_backward(*arrays.values())
        ctx.mark_non_differentiable(alpha)
        return h, alpha

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_h: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        arrays = dict(zip(ctx.names, ctx.saved_tensors, strict=True))
        B, T, D, l, Q, _ = ctx.sizes
        d_x = arrays["previous"].new_empty(B, T, D, arrays["sums"].shape[3])
        d_initial = d_h.new_empty(B, D, l)
        d_keys, d_w = d_h.new_zeros(B, D, Q, l), d_h.new_zeros(B, D, l)
        outputs = {"d_x": d_x, "d_initial": d_initial, "d_keys": d_keys, "d_w": d_w}
        _run("recurrence_backward", ctx, arrays | outputs | {"d_h": d_h.contiguous()})

        if Q:
            found = match_gradients(d_x, arrays["previous"], arrays["alpha"], arrays["gated"])
            found |= {"x": d_x[:, :, 0] + d_x[:, :, 1], "keys": d_keys.sum(1), "w": d_w.sum((0, 1))}
        else:
            found = lstm_gradients(d_x, arrays["previous"]) | {"initial": d_initial}
        return None, *(found.get(name) if name in (*arrays, "x") else None for name in INPUTS)
