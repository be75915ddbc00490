"""A moving average of the trained weights.

Lightning's `EMAWeightAveraging` has no warm-up, and averages the frozen word vectors too.
"""

import torch
from torch import Tensor, nn


class Average:
    """With a `decay` of zero it holds nothing, and does nothing."""

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.live = [each for each in network.parameters() if each.requires_grad and decay]
        self.decay = decay
        self.weights: list[Tensor] = []

    @torch.no_grad()
    def update(self, step: int) -> None:
        """Early on it forgets faster, so that the random start leaves no trace."""
        share = 1 - min(self.decay, step / (step + 9))
        self.weights = [
            average.to(live.device).lerp(live, share)
            for average, live in zip(self.weights or self.live, self.live, strict=True)
        ]

    @torch.no_grad()
    def swap(self) -> None:
        """Exchange the network's weights with their averages."""
        held = [live.clone() for live in self.live]
        for live, average in zip(self.live, self.weights or held, strict=True):
            live.copy_(average)
        self.weights = held
