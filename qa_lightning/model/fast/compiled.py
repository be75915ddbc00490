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

_SIZES = ["B", "T", "D", "l", "Q", "threads", "half", "amx"]
_ARRAYS = [
    *("lengths", "question_lengths", "x", "recurrent", "initial", "keys", "values", "w"),
    *("h", "alpha", "gates", "cells", "previous", "queries"),
    *("d_h", "d_x", "d_initial", "d_keys", "d_w"),
]


class _Problem(ctypes.Structure):
    """The struct of the same name in `csrc/recurrence.c`, which gives the shapes."""

    _fields_ = [(name, ctypes.c_int64) for name in _SIZES] + [
        (name, ctypes.c_void_p) for name in _ARRAYS
    ]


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
        names = ("x", "recurrent", "initial", "keys", "values", "w", "lengths", "question_lengths")
        given = zip(names, inputs, strict=True)
        arrays = {name: array.contiguous() for name, array in given if array is not None}
        x, l = arrays["x"], arrays["recurrent"].shape[-1]
        B, T, _ = x.shape
        D, Q = (2, arrays["keys"].shape[1]) if "keys" in arrays else (len(arrays["recurrent"]), 0)
        # The kernel computes in float32. Its largest arrays may be bfloat16, as `x` is then.
        ctx.precision = x.dtype if x.dtype == torch.bfloat16 else torch.float32
        for name, each in arrays.items():
            if each.is_floating_point():
                arrays[name] = each.to(ctx.precision if name == "x" else torch.float32)
        floats = arrays["recurrent"].new_empty
        # The kernel trusts these numbers as offsets.
        for name, longest in (("lengths", T), ("question_lengths", Q)):
            if name in arrays:
                arrays[name] = lengths = arrays[name].long()
                if lengths.shape != (B,) or lengths.min() < 1 or lengths.max() > longest:
                    raise ValueError(f"{name} must be {B} numbers from 1 to {longest}")

        h, alpha = floats(B, T, D * l), floats(B, T, D, Q).zero_()
        arrays["alpha"] = alpha
        if keep:
            arrays["gates"], arrays["cells"] = floats(D, T, B, 4 * l), floats(D, T, B, l)
            arrays["queries"] = floats(D, T, B, l if Q else 0)
            arrays["previous"] = arrays["x"].new_empty(B, T, D, l)
        ctx.sizes = (B, T, D, l, Q)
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
        B, T, D, l, Q = ctx.sizes
        previous = arrays["previous"]
        d_x = previous.new_empty(B, T, D, arrays["recurrent"].shape[-2])
        d_initial = d_h.new_empty(B, D, l)
        d_keys, d_w = d_h.new_zeros(B, D, Q, l), d_h.new_zeros(B, D, l)
        gradients = {"d_x": d_x, "d_initial": d_initial, "d_keys": d_keys, "d_w": d_w}
        _run("recurrence_backward", ctx, arrays | gradients | {"d_h": d_h.contiguous()})

        if not Q:
            each = zip(d_x.flatten(0, 1).unbind(1), previous.flatten(0, 1).unbind(1), strict=True)
            d_recurrent = torch.stack([product(d.T, h) for d, h in each])
            d_start = d_initial if "initial" in arrays else None
            return None, d_x.flatten(2), d_recurrent, d_start, None, None, None, None, None
        d_recurrent, d_values = weight_gradients(d_x, previous, arrays["alpha"].to(d_x.dtype))
        d_context = d_x[:, :, 0] + d_x[:, :, 1]
        d_attention = d_keys.sum(1), d_values, d_w.sum((0, 1))
        return None, d_context, d_recurrent, None, *d_attention, None, None


def lstm(gates: Tensor, recurrent: Tensor, initial: Tensor | None, lengths: Tensor) -> Tensor:
    """(B, T, D·l) from the gates' input terms, (B, T, D·4l), and (D, 4l, l) weights."""
    inputs = (gates, recurrent, initial, None, None, None, lengths, None)
    return _Recurrence.apply(torch.is_grad_enabled(), *inputs)[0]


def match(
    context: Tensor, keys: Tensor, values: Tensor, recurrent: Tensor, w: Tensor, *lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """The same as `match.in_torch`."""
    inputs = (context, recurrent, None, keys, values, w, *lengths)
    return _Recurrence.apply(torch.is_grad_enabled(), *inputs)
