"""Large float32 matrix products on an AMD CPU.

torch gives them to MKL, which there runs products with one short side at half of oneDNN's rate.
"""

import functools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

LARGE = 10**7  # multiplications; below that, preparing a oneDNN product costs more than it saves


def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a @ b + bias` of two matrices, where no gradient is needed."""
    if not _suits(a, b.shape[1]):
        return a @ b if bias is None else torch.addmm(bias, a, b)
    if a.stride(1) != 1 and bias is None and b.shape[1] < len(a):  # copy the smaller of the two
        return product(b.T, a.T).T
    return _in_onednn(a, b, bias)


def _in_onednn(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
    """The private operator behind torch.compile's products. No public one takes plain tensors."""
    dense = b.T if b.is_contiguous() or b.T.is_contiguous() else b.contiguous().T
    return torch.ops.mkldnn._linear_pointwise(a.contiguous(), dense, bias, "none", [], "")


def linear(x: Tensor, W: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `nn.functional.linear`."""
    if not _suits(x, len(W)):
        return nn.functional.linear(x, W, bias)
    return _Linear.apply(x, W, bias)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, W: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows := x.flatten(0, -2), W)
        return product(rows, W.T, bias).view(*x.shape[:-1], -1).detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor | None, ...]:
        (rows, W), d = ctx.saved_tensors, d_y.flatten(0, -2)
        for_x, for_W, for_bias = ctx.needs_input_grad
        return (
            product(d, W).view(*d_y.shape[:-1], -1) if for_x else None,
            product(d.T, rows) if for_W else None,
            d.sum(0) if for_bias else None,
        )


def is_plain_float32(x: Tensor) -> bool:
    """Whether `x` is float32 on a CPU, outside autocast and outside a trace."""
    eager = not torch.is_autocast_enabled("cpu") and not torch.jit.is_tracing()
    return x.is_cpu and x.dtype == torch.float32 and eager


def _suits(x: Tensor, outputs: int) -> bool:
    return is_plain_float32(x) and x.numel() * outputs > LARGE and _on_amd() and _onednn_works()


@functools.cache
def _on_amd() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "AuthenticAMD" in info.read_text()


@functools.cache
def _onednn_works() -> bool:
    """A torch that lacks the operator, or has changed it, gets the public product."""
    a = torch.arange(-4, 5, dtype=torch.float32, device="cpu").view(3, 3)
    try:
        return all(_in_onednn(a, b, a[0]).equal(a @ b + a[0]) for b in (a, a.T))
    except (AttributeError, RuntimeError, TypeError):
        return False
