"""Maxout: the largest of each pool of linear units."""

import ctypes
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import linear, max_pool2d

from qa_lightning.model.fast import backends, c_library


def _pool(z: Tensor, pool_size: int) -> tuple[Tensor, Tensor]:
    """The maxima and their places. As pooling it is vectorised, which `max(dim)` is not."""
    pools = z.reshape(1, -1, pool_size, z.shape[-1] // pool_size).permute(0, 3, 1, 2)
    found = max_pool2d(pools, (1, pool_size), return_indices=True)
    maxima, places = (each.permute(0, 2, 3, 1).reshape(*z.shape[:-1], -1) for each in found)
    return maxima, places


def maxout(z: Tensor, pool_size: int) -> Tensor:
    """(..., pool_size · n) to (..., n)."""
    if torch.jit.is_tracing():
        return z.reshape(*z.shape[:-1], pool_size, -1).amax(-2)
    return _pool(z, pool_size)[0]


def maxout_layer(x: Tensor, layer: nn.Linear, pool_size: int) -> Tensor:
    """`maxout(layer(x))`, whose backward pass on a CPU visits only the winning units."""
    if backends.c_handles(x) and type(layer) is nn.Linear:
        return _SparseBackward.apply(x, layer.weight, layer.bias, pool_size)
    return maxout(layer(x), pool_size)


class _SparseBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, pool_size: int) -> Tensor:
        maxima, winners = _pool(linear(x, weight, bias), pool_size)
        ctx.save_for_backward(x, weight, winners)
        return maxima

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, _, d_y = inputs = [each.contiguous() for each in (*ctx.saved_tensors, d_y)]
        gradients = x.new_zeros(x.shape), x.new_zeros(weight.shape), x.new_zeros(len(weight))
        n, l = x.shape[-1], d_y.shape[-1]
        sizes = x.numel() // n, n, l, len(weight) // l, torch.get_num_threads()
        c_library.function("maxout_backward")(
            *map(ctypes.c_int64, sizes),
            *(ctypes.c_void_p(array.data_ptr()) for array in (*inputs, *gradients)),
        )
        return *gradients, None
