"""The recurrences of `csrc/recurrence.c` and of `in_triton.py` as autograd functions.

A kernel does only what must go step by step. Products over all steps at once stay in torch.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from qa_lightning.model import kernels
from qa_lightning.model.products import product
from qa_lightning.model.recurrent.steps import weight_gradients

# Each row reads all the weights at every step, so past these torch's products serve a GPU better.
GPU_UNITS, GPU_WEIGHTS = 512, 64 * 300**2  # l, and rows times l²

_SIZES = ["B", "T", "D", "l", "Q", "threads", "half"]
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


def handles(x: Tensor, l: int) -> bool:
    if x.dtype == torch.float64 or torch.jit.is_tracing():
        return False
    if x.is_cuda:
        return l <= GPU_UNITS and len(x) * l**2 <= GPU_WEIGHTS and kernels.on_gpu() is not None
    return x.is_cpu and kernels.library() is not None


def _run(function: str, ctx: Any, arrays: dict[str, Tensor]) -> None:
    """All arrays are float32. Under autocast a step's product alone has `ctx.precision`."""
    if arrays["lengths"].is_cuda:
        weights = arrays["recurrent"].to(ctx.precision)
        return kernels.on_gpu().run(function, ctx.sizes, arrays | {"recurrent": weights})
    addresses = {name: array.data_ptr() for name, array in arrays.items()}
    half = ctx.precision == torch.bfloat16
    problem = _Problem(*ctx.sizes, torch.get_num_threads(), half, **addresses)
    if kernels.function(function)(ctypes.byref(problem)):
        raise MemoryError("no memory for the recurrence's work space")


def _blank_like(x: Tensor) -> Callable[..., Tensor]:
    """For an array that is zero at padding, which only the C kernel visits."""
    return x.new_empty if x.is_cpu else x.new_zeros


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
        arrays |= {name: each.float() for name, each in arrays.items() if each.is_floating_point()}
        ctx.precision, x = x.dtype, arrays["x"]
        # The C kernel trusts these numbers as offsets. Triton's bounds them, so as not to wait.
        for name, longest in (("lengths", T), ("question_lengths", Q)):
            if name in arrays and x.is_cpu:
                arrays[name] = lengths = arrays[name].long()
                if lengths.shape != (B,) or lengths.min() < 1 or lengths.max() > longest:
                    raise ValueError(f"{name} must be {B} numbers from 1 to {longest}")

        blank = _blank_like(x)
        h, alpha = blank(B, T, D * l), x.new_zeros(B, T, D, Q)
        arrays["alpha"] = alpha
        if keep or x.is_cuda:
            arrays["gates"] = x.new_empty(B, T, D, 4 * l)
            arrays["cells"], arrays["previous"] = x.new_empty(B, T, D, l), blank(B, T, D, l)
            arrays["queries"] = x.new_empty(B, T, D, l if Q else 0)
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
        d_x = _blank_like(d_h)(B, T, D, arrays["recurrent"].shape[-2])
        d_initial = d_h.new_empty(B, D, l)
        d_keys, d_w = d_h.new_zeros(B, D, Q, l), d_h.new_zeros(B, D, l)
        gradients = {"d_x": d_x, "d_initial": d_initial, "d_keys": d_keys, "d_w": d_w}
        _run("recurrence_backward", ctx, arrays | gradients | {"d_h": d_h.contiguous()})

        d_x, previous, alpha = (
            each.to(ctx.precision) for each in (d_x, arrays["previous"], arrays["alpha"])
        )
        if not Q:
            each = zip(d_x.flatten(0, 1).unbind(1), previous.flatten(0, 1).unbind(1), strict=True)
            d_recurrent = torch.stack([product(d.T, h) for d, h in each])
            d_start = d_initial if "initial" in arrays else None
            return None, d_x.flatten(2), d_recurrent, d_start, None, None, None, None, None
        d_recurrent, d_values = weight_gradients(d_x, previous, alpha)
        d_context = d_x[:, :, 0] + d_x[:, :, 1]
        d_attention = d_keys.sum(1), d_values, d_w.sum((0, 1))
        return None, d_context, d_recurrent, None, *d_attention, None, None


def lstm(gates: Tensor, recurrent: Tensor, initial: Tensor | None, lengths: Tensor) -> Tensor:
    """(B, T, D·l) from the input's share of the gates, (B, T, D·4l), and (D, 4l, l) weights."""
    inputs = (gates, recurrent, initial, None, None, None, lengths, None)
    return _Recurrence.apply(torch.is_grad_enabled(), *inputs)[0]


def match(
    context: Tensor, keys: Tensor, values: Tensor, recurrent: Tensor, w: Tensor, *lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """The same as `match.in_torch`."""
    inputs = (context, recurrent, None, keys, values, w, *lengths)
    return _Recurrence.apply(torch.is_grad_enabled(), *inputs)
