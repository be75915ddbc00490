"""bfloat16 matrix products on an Intel CPU that has AMX, by `csrc/amx.c`.

torch gives them to oneDNN, which writes machine code for each new shape. No two batches have the
same shape, so that takes three times as long as the products themselves.
"""

import ctypes
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from qa_lightning.model.fast import kernels

# With more multiplications than this, oneDNN's faster code makes up for the time to write it.
LARGEST = 4 * 10**9
OPERATORS = ("mm", "bmm", "addmm", "baddbmm", "baddbmm_")


class _Matrices(ctypes.Structure):
    """This struct and the next are those of `csrc/amx.c`."""

    _fields_ = (("data", ctypes.c_void_p), ("strides", ctypes.c_int64 * 3))


class _Product(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("B", "M", "N", "K", "threads")),
        *((name, _Matrices) for name in ("a", "b", "addend")),
        ("out", ctypes.c_void_p),
    )


def is_usable() -> bool:
    return kernels.library() is not None and bool(kernels.function("amx_usable")())


@contextmanager
def products_on_amx() -> Iterator[None]:
    """Within it, the kernel computes torch's bfloat16 products on the CPU, in any model's code."""
    overrides = torch.library.Library("aten", "IMPL")
    try:
        with warnings.catch_warnings(action="ignore"):  # that a kernel is being overridden
            for name in OPERATORS if is_usable() else ():
                usual = torch.library.get_kernel(f"aten::{name}", "CPU")
                overrides.impl(name, partial(_either, name, usual), "CPU", with_keyset=True)
        yield
    finally:
        del overrides  # which puts torch's own back


def _either(name: str, usual: Any, keys: Any, *tensors: Tensor, **factors: float) -> Tensor:
    *addend, a, b = tensors
    if factors or not _suits(tensors, 3 if name.startswith("b") else 2):
        return usual.call_boxed(keys, *tensors, **factors)
    result = product(a, b, *addend)
    return addend[0].copy_(result) if name.endswith("_") else result


def _suits(tensors: tuple[Tensor, ...], dimensions: int) -> bool:
    """Shapes that do not fit are left to torch, which has the error for them."""
    a, b = tensors[-2:]
    if (
        any(each.dtype != torch.bfloat16 for each in tensors)
        or not a.dim() == b.dim() == dimensions
    ):
        return False
    fit = a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2]
    return fit and 0 < a.numel() * b.shape[-1] <= LARGEST


def product(a: Tensor, b: Tensor, addend: Tensor | None = None) -> Tensor:
    """`a @ b + addend`, of two matrices or two batches of them."""
    out = a.new_empty(*a.shape[:-1], b.shape[-1])
    a, b = (each if 1 in each.stride()[-2:] else each.contiguous() for each in (a, b))
    added = _Matrices()
    if addend is not None:
        addend = addend.expand_as(out)
        addend = addend if addend.stride(-1) == 1 else addend.contiguous()
        added = _described(addend)
    B, M, N = (1, *out.shape)[-3:]
    sizes = B, M, N, a.shape[-1], torch.get_num_threads()
    problem = _Product(*sizes, _described(a), _described(b), added, out.data_ptr())
    if kernels.function("amx_product")(ctypes.byref(problem)):
        raise MemoryError("no memory for a product's work space")
    return out


def _described(x: Tensor) -> _Matrices:
    return _Matrices(x.data_ptr(), (0, *x.stride())[-3:])
