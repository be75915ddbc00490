"""The one dispatcher: which back end computes a recurrent layer.

| Back end | Computes                                              | `auto` chooses it            |
| plain    | the layer's `plain` method: the equations, as written | if they have been changed    |
| c        | the layer's hoisted terms, by `csrc/`                 | on a CPU, given a C compiler |
| torch    | those terms in a Python loop, or torch's own LSTM     | otherwise                    |
"""

import functools
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from qa_lightning.model.fast import c_library, checks, in_c, in_torch, terms
from qa_lightning.model.fast.products import is_plain_float32

_requested = ContextVar("backend", default="auto")


@contextmanager
def using(backend: str) -> Iterator[None]:
    """Within it, every layer uses this back end. `auto` leaves an outer choice as it is."""
    token = _requested.set(_requested.get() if backend == "auto" else backend)
    try:
        yield
    finally:
        _requested.reset(token)


class Recurrent(nn.Module):
    """A layer whose `plain` method is its equations, and whose `forward` calls `run`."""

    attends: bool  # whether it is a Match-LSTM, and not an LSTM
    plain: Callable[..., Any]

    @functools.cached_property
    def is_changed(self) -> bool:
        """Whether its equations are no longer those that the other back ends compute."""
        return not checks.has_stock_equations(self)


class Choice(NamedTuple):
    name: str
    why: str = ""  # if it is not the one that the user would expect

    def __str__(self) -> str:
        return f"{self.name}, as {self.why}" if self.why else self.name


def run(layer: Recurrent, *inputs: Any) -> Any:
    """What `layer.plain(*inputs)` gives."""
    x = inputs[0].states
    choice = choose(layer, x.device)
    if choice.name == "plain" and choice.why:
        _say_once(f"note: the back end is {choice}")
    kernels_apply = x.dtype != torch.float64 and not torch.jit.is_tracing()
    backend = choice.name if kernels_apply or choice.name == "plain" else "torch"
    return compute(layer, backend, *inputs)


def compute(layer: Any, backend: str, *inputs: Any) -> Any:
    if backend == "plain" or (backend == "torch" and not layer.attends):
        return layer.plain(*inputs)
    recur = {"c": in_c, "torch": in_torch}[backend].recur
    if not layer.attends:
        return recur(terms.of_lstm(layer, *inputs))[0]
    hoisted = terms.of_match(layer, *inputs)
    if layer.graphs and layer.training and hoisted.x.is_cuda:
        return layer.graphs(hoisted)
    return recur(hoisted)


def choose(layer: Recurrent, device: torch.device) -> Choice:
    requested = _wanted()
    if requested == "plain":
        return Choice("plain")
    if layer.is_changed:
        return Choice("plain", f"the equations of {type(layer).__name__} have been changed")
    if requested == "torch" or device.type != "cpu":
        return Choice("torch")
    return Choice("c") if c_library.load() else Choice("torch", "no C compiler works here")


def settle(
    network: Any, device: torch.device, earlier: Mapping[str, str], on_all_ranks: Callable
) -> tuple[dict[str, str], str]:
    """Choose for a whole run. Gives each layer's back end, and a line that names them."""
    layers = {name: each for name, each in network.named_modules() if isinstance(each, Recurrent)}
    with using(network.backend):
        choices = {name: choose(layer, device) for name, layer in layers.items()}
        named = sorted(set(map(str, choices.values()))) or [_wanted().replace("auto", "torch")]
    return {name: choice.name for name, choice in choices.items()}, " and ".join(named)


def c_handles(x: Tensor) -> bool:
    """Whether the C kernels that are not recurrences may compute on `x`."""
    return is_plain_float32(x) and _wanted() == "auto" and c_library.load() is not None


def _wanted() -> str:
    """The variable serves the commands that take no overrides, such as `qa serve`."""
    requested = _requested.get()
    return "torch" if requested == "auto" and os.environ.get("QA_KERNEL") == "0" else requested


@functools.cache
def _say_once(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
