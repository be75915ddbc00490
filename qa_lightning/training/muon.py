"""`optimizer=muon`: torch's Muon for the weight matrices, and AdamW for all else."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

NARROWEST = 16  # the shorter side of a matrix that is worth orthogonalising


def weight_matrices(network: nn.Module) -> set[Tensor]:
    """Those of linear and recurrent layers. A table's rows are looked up, and so are no map."""
    return {
        weight
        for module in network.modules()
        if not isinstance(module, nn.Embedding)
        for name, weight in module.named_parameters(recurse=False)
        if "weight" in name and weight.dim() == 2 and min(weight.shape) >= NARROWEST
    }


class Muon(torch.optim.Optimizer):
    """One optimizer to Lightning and to a checkpoint. Its groups are those of its two parts."""

    def __init__(
        self,
        groups: list[dict[str, Any]],
        matrices: set[Tensor],
        for_muon: dict[str, Any],
        for_adamw: dict[str, Any],
    ) -> None:
        self.parts: list[torch.optim.Optimizer] = []
        for cls, arguments in ((torch.optim.Muon, for_muon), (torch.optim.AdamW, for_adamw)):
            wanted = cls is torch.optim.Muon
            split = [
                group | {"params": [p for p in group["params"] if (p in matrices) == wanted]}
                for group in groups
            ]
            self.parts.append(cls(split, **arguments))
        super().__init__([group for part in self.parts for group in part.param_groups], {})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        half = len(self.param_groups) // 2
        shares = self.param_groups[:half], self.param_groups[half:]
        for part, groups in zip(self.parts, shares, strict=True):
            part.param_groups, part.state = groups, self.state  # loading a checkpoint replaces both
            part.step()
        return loss
