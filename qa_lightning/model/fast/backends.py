"""The one dispatcher: which back end computes a recurrent layer.

| Back end | Computes                                              | `auto` chooses it            |
| plain    | the layer's `plain` method: the equations, as written | if they have been changed    |
| c        | the layer's hoisted terms, by `csrc/`                 | on a CPU, given a C compiler |
| triton   | those terms, by `triton_kernels.py`                   | on a GPU, if it wins a trial |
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

from qa_lightning.errors import QAError
from qa_lightning.model.fast import c_library, checks, in_c, in_torch, in_triton, terms, trials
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


class Choice(NamedTuple):
    name: str
    why: str = ""  # if it is not the one that the user would expect

    def __str__(self) -> str:
        return f"{self.name}, as {self.why}" if self.why else self.name


class Recurrent(nn.Module):
    """A layer whose `plain` method is its equations, and whose `forward` calls `run`."""

    attends: bool  # whether it is a Match-LSTM, and not an LSTM
    plain: Callable[..., Any]

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.input_size, self.hidden_size = input_size, hidden_size
        self.chosen: dict[torch.device, Choice] = {}  # by `auto`

    @functools.cached_property
    def is_changed(self) -> bool:
        """Whether its equations are no longer those that the other back ends compute."""
        return not checks.has_stock_equations(self)


def run(layer: Recurrent, *inputs: Any) -> Any:
    """What `layer.plain(*inputs)` gives."""
    x = inputs[0].states
    backend, why = choice = choose(layer, x.device)
    if backend == "plain" and why:
        _say_once(choice)
    if backend != "plain" and (x.dtype == torch.float64 or torch.jit.is_tracing()):
        backend = "torch"
    long_question = layer.attends and inputs[1].states.shape[1] > trials.LONGEST_QUESTION
    if backend == "triton" and _wanted() == "auto" and long_question:  # it has had no trial
        backend = "torch"
    return compute(layer, backend, *inputs)


def compute(layer: Any, backend: str, *inputs: Any) -> Any:
    if backend == "plain" or (backend == "torch" and not layer.attends):
        return layer.plain(*inputs)
    recur = {"c": in_c, "torch": in_torch, "triton": in_triton}[backend].recur
    if not layer.attends:
        return recur(terms.of_lstm(layer, *inputs))[0]
    return recur(terms.of_match(layer, *inputs))


def choose(layer: Recurrent, device: torch.device) -> Choice:
    wanted = _wanted()
    if wanted != "plain" and layer.is_changed:
        return Choice("plain", f"the equations of {type(layer).__name__} have been changed")
    if wanted == "triton" and not in_triton.is_installed():
        raise QAError("backend=triton: Triton is not installed; on Linux, run: pip install triton")
    if wanted != "auto":
        return Choice(wanted)
    if device not in layer.chosen:
        layer.chosen[device] = choice = _fastest(layer, device)
        if choice.why and device.type == "cuda":
            _say_once(choice)
    return layer.chosen[device]


def _fastest(layer: Recurrent, device: torch.device, earlier: str | None = None) -> Choice:
    """`earlier` is what a resumed run has used so far, which it keeps if it can."""
    if earlier == "torch":
        return Choice("torch", "the run has used it so far")
    if device.type == "cpu":
        return Choice("c") if c_library.load() else Choice("torch", "no C compiler works here")
    if device.type != "cuda":
        return Choice("torch")
    fault, speed_up = trials.verdict(layer, device, compute)
    if fault:
        return Choice("torch", fault)
    if speed_up > 1 or earlier == "triton":
        return Choice("triton")
    return Choice("torch", "it is faster than Triton on this card")


def settle(
    network: Any,
    device: torch.device,
    earlier: Mapping[str, str],
    on_all_ranks: Callable[[bool], bool],
) -> tuple[dict[str, str], str]:
    """Choose for a whole run. Gives the `earlier` of its resumption, and a line for the user."""
    layers = {name: each for name, each in network.named_modules() if isinstance(each, Recurrent)}
    kept, choices = {}, set()
    with using(network.backend):
        for name, layer in layers.items():
            key = f"{name} on {device.type}"
            if automatic := _wanted() == "auto" and not layer.is_changed:
                choice = _fastest(layer, device, earlier.get(key))
            else:
                choice = choose(layer, device)
            # Every rank must ask, whatever it has chosen.
            if not on_all_ranks(choice.name != "torch") and choice.name in ("c", "triton"):
                choice = Choice("torch", "another rank uses it")
            if automatic:
                layer.chosen[device], kept[key] = choice, choice.name
            choices.add(choice)
    return kept, " and ".join(map(str, sorted(choices))) or "torch"


def c_handles(x: Tensor) -> bool:
    """Whether the C kernels that are not recurrences may compute on `x`."""
    return is_plain_float32(x) and _wanted() == "auto" and c_library.load() is not None


def _wanted() -> str:
    """The variable serves the commands that take no overrides, such as `qa serve`."""
    requested = _requested.get()
    return "torch" if requested == "auto" and os.environ.get("QA_KERNEL") == "0" else requested


@functools.cache
def _say_once(choice: Choice) -> None:
    print(f"note: the back end is {choice}", file=sys.stderr, flush=True)
