"""Any optimizer of `torch.optim`, by name, the schedule of its rate, and weight averaging."""

import inspect
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from qa_lightning.config import Optimizer
from qa_lightning.errors import QAError, one_line
from qa_lightning.training.muon import NARROWEST, Muon, weight_matrices

OPTIMIZERS: dict[str, Any] = {
    name.lower(): cls
    for name, cls in vars(torch.optim).items()
    if inspect.isclass(cls) and torch.optim.Optimizer in cls.__mro__[1:]
}


def build_optimizer(
    options: Optimizer, network: nn.Module, groups: list[dict[str, Any]], fused: bool = False
) -> torch.optim.Optimizer:
    """`groups` hold the network's trained parameters, as torch's optimizers take them."""
    if not (cls := OPTIMIZERS.get(options.name.lower())):
        choices = ", ".join(sorted(OPTIMIZERS))
        raise QAError(f"optimizer={options.name}: not in torch.optim; choose from {choices}")
    taken = inspect.signature(cls).parameters
    for key in options.options.keys() - (taken.keys() - {"params"}):
        raise QAError(f"optimizer.{key}: optimizer={options.name} has no such option")
    if options.weight_decay and "weight_decay" not in taken:
        raise QAError(f"optimizer.weight_decay: optimizer={options.name} has no such option")
    shared = {"lr": options.lr, "betas": options.betas, "weight_decay": options.weight_decay}
    arguments = {key: value for key, value in shared.items() if key in taken}
    if cls is torch.optim.Muon:
        for_muon = arguments | {"adjust_lr_fn": "match_rms_adamw"} | options.options
        return Muon(groups, weight_matrices(network), for_muon, shared | {"fused": fused})
    if fused and cls in (torch.optim.Adam, torch.optim.AdamW) and "foreach" not in options.options:
        arguments["fused"] = True
    return cls(groups, **arguments | options.options)


def check_optimizer(options: Optimizer) -> None:
    """By one step on a matrix and a vector, before any data is prepared."""
    layer = nn.Linear(NARROWEST, NARROWEST)
    weights = list(layer.parameters())

    def loss() -> Any:
        total = torch.stack([each.square().sum() for each in weights]).sum()
        total.backward()
        return total.detach()

    try:
        build_optimizer(options, layer, [{"params": weights}]).step(loss)
    except (AssertionError, RuntimeError, TypeError, ValueError) as error:
        raise QAError(f"optimizer={options.name}: {one_line(error)}") from error


def scheduled_share(options: Optimizer, step: int, total: float) -> float:
    """Of the full rate. It follows from the step alone, so a resumed run has nothing to restore."""
    whole = 1 - options.warmup if options.schedule in ("linear", "cosine") else 0
    rising = (step + 1) / max(1, options.warmup * total)
    falling = min(1, max(1, total - step) / max(1, (options.decay or whole) * total))
    if options.schedule == "cosine":
        falling = (1 - math.cos(math.pi * falling)) / 2
    return min(rising, falling)


@dataclass
class Plateau:
    """torch's `ReduceLROnPlateau` sets the rate itself, which would undo the warm-up."""

    share: float = 1.0
    best: float = -math.inf
    waited: int = 0

    def update(self, f1: float, options: Optimizer) -> None:
        self.waited = 0 if f1 > self.best else self.waited + 1
        self.best = max(self.best, f1)
        if self.waited > options.patience:
            self.share, self.waited = self.share * options.factor, 0


class Average:
    """A moving average of the trained weights. With a `decay` of zero it does nothing.

    Lightning's `EMAWeightAveraging` has no warm-up, and averages the frozen word vectors too.
    """

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.live: list[Tensor] = [p for p in network.parameters() if p.requires_grad and decay]
        self.decay = decay
        self.weights: list[Tensor] = []

    @torch.no_grad()
    def update(self, step: int) -> None:
        """Early on it forgets faster, so that the random start leaves no trace."""
        if not self.live:
            return
        if not self.weights:
            self.weights = [live.clone() for live in self.live]
        elif self.weights[0].device != self.live[0].device:  # as after resuming
            self.weights = [average.to(self.live[0].device) for average in self.weights]
        torch._foreach_lerp_(self.weights, self.live, 1 - min(self.decay, step / (step + 9)))

    @torch.no_grad()
    def swap(self) -> None:
        """Exchange the network's weights with their averages, once there are any."""
        if not self.weights:
            return
        for live, average in zip(self.live, self.weights, strict=True):
            held = live.clone()
            live.copy_(average)
            average.copy_(held)
