"""The recurrences of `csrc/recurrence.c` as autograd functions, on a CPU.

The kernel does only what must go step by step. Products over all steps at once stay in torch.
"""

import ctypes
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from qa_lightning.model.fast import amx, kernels
from qa_lightning.model.fast.products import product
from qa_lightning.model.fast.steps import weight_gradients

# The struct `Problem` in `csrc/recurrence.c`, which gives the shapes.
_INPUTS = [
    *("lengths", "question_lengths", "x", "recurrent", "initial"),
    *("keys", "values", "w", "of_gated"),
]
_Problem = kernels.struct(
    ["B", "T", "D", "l", "Q", "G", "threads", "half", "amx"],
    [
        *(*_INPUTS, "h", "alpha", "sums", "cells", "previous", "gated"),
        *("d_h", "d_x", "d_initial", "d_keys", "d_w"),
    ],
)


def handles(x: Tensor) -> bool:
    """Whether the kernel can run on `x`. Unlike `kernels.handles`, it can under autocast."""
    suits = x.is_cpu and x.dtype != torch.float64 and not torch.jit.is_tracing()
    return suits and kernels.library() is not None


def _run(function: str, ctx: Any, arrays: dict[str, Tensor]) -> None:
    addresses = {name: array.data_ptr() for name, array in arrays.items()}
    half = ctx.precision == torch.bfloat16
    problem = _Problem(*ctx.sizes, torch.get_num_threads(), half, amx.is_usable(), **addresses)
    if kernels.function(function)(ctypes.byref(problem)):
        raise MemoryError("no memory for the recurrence's work space")


class _Recurrence(torch.autograd.Function):
    """An LSTM, or with `keys` a Match-LSTM, whose two directions share `x` and `recurrent`."""

    @staticmethod
    def forward(ctx: Any, keep: bool, *inputs: Tensor | None) -> tuple[Tensor, Tensor]:
        given = zip(_INPUTS, inputs, strict=True)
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
            found = _of_match(d_x, arrays) | {"keys": d_keys.sum(1), "w": d_w.sum((0, 1))}
        else:
            found = _of_lstm(d_x, arrays["previous"]) | {"initial": d_initial}
        return None, *(found.get(name) if name in (*arrays, "x") else None for name in _INPUTS)


def _of_lstm(d_x: Tensor, previous: Tensor) -> dict[str, Tensor]:
    """The gradients that follow from that of each step's sums, by the inputs' names."""
    each = zip(d_x.flatten(0, 1).unbind(1), previous.flatten(0, 1).unbind(1), strict=True)
    return {"x": d_x.flatten(2), "recurrent": torch.stack([product(d.T, h) for d, h in each])}


def _of_match(d_x: Tensor, arrays: dict[str, Tensor]) -> dict[str, Tensor]:
    previous, alpha, R = arrays["previous"], arrays["alpha"].to(d_x.dtype), len(arrays["recurrent"])
    found = {"x": d_x[:, :, 0] + d_x[:, :, 1]}
    if "of_gated" not in arrays:
        found["recurrent"], found["values"] = weight_gradients(d_x, previous, alpha)
        return found
    d_rows = d_x.flatten(0, 2)
    return found | {
        "recurrent": product(d_rows[:, :R].T, previous.flatten(0, 2)),
        "values": alpha.flatten(1, 2).mT @ d_x.flatten(1, 2)[:, :, R:],
        "of_gated": product(d_rows[:, : len(arrays["of_gated"])].T, arrays["gated"].flatten(0, 2)),
    }


def lstm(gates: Tensor, recurrent: Tensor, initial: Tensor | None, lengths: Tensor) -> Tensor:
    """(B, T, D·l) from the gates' input terms, (B, T, D·4l), and (D, 4l, l) weights."""
    return _apply(x=gates, recurrent=recurrent, initial=initial, lengths=lengths)[0]


def match(
    context: Tensor,
    keys: Tensor,
    values: Tensor,
    recurrent: Tensor,
    w: Tensor,
    context_lengths: Tensor,
    question_lengths: Tensor,
    of_gated: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The same as `match.in_torch`. With `of_gated`, the layer has R-Net's gate."""
    attention = {"keys": keys, "values": values, "w": w, "question_lengths": question_lengths}
    return _apply(
        x=context, recurrent=recurrent, lengths=context_lengths, of_gated=of_gated, **attention
    )


def _apply(**inputs: Tensor | None) -> tuple[Tensor, Tensor]:
    return _Recurrence.apply(torch.is_grad_enabled(), *map(inputs.get, _INPUTS))
