"""Self-attention by `csrc/attention.c`. torch's own is made for heads of 64 numbers or more."""

import ctypes
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from qa_lightning.model.fast import backends, c_library

WIDTH = 8  # of a head; from 16 on, torch is as fast
_SIZES = ["B", "H", "T", "threads"]
_ARRAYS = ["mask", "q", "k", "v", "out", "best", "share", "d_out", "mean", "d_q", "d_k", "d_v"]
_Problem = c_library.struct(_SIZES, _ARRAYS)


def handles(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> bool:
    if queries.dim() != 4 or not backends.c_handles(queries):
        return False
    B, _, T, W = queries.shape
    alike = all((x.shape, x.dtype) == (queries.shape, queries.dtype) for x in (keys, values))
    return W == WIDTH and alike and (mask.shape, mask.dtype) == ((B, T), torch.bool)


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    inputs = (mask, queries * queries.shape[3] ** -0.5, keys, values)
    return _Attention.apply(*(each.contiguous() for each in inputs))


def _run(mask: Tensor, q: Tensor, *others: Tensor) -> None:
    """The arguments are the first of `_ARRAYS`."""
    addresses = (array.data_ptr() for array in (mask, q, *others))
    problem = _Problem(*q.shape[:3], torch.get_num_threads(), *addresses)
    c_library.function("attention")(ctypes.byref(problem))


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, mask: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        out, best, share = (q.new_empty(shape) for shape in (q.shape, q.shape[:3], q.shape[:3]))
        _run(mask, q, k, v, out, best, share)
        ctx.save_for_backward(mask, q, k, v, out, best, share)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        out, d_out = (kept := ctx.saved_tensors)[4], d_out.contiguous()
        gradients = [torch.empty_like(out) for _ in range(3)]
        _run(*kept, d_out, (d_out * out).sum(3), *gradients)
        return None, *gradients
