"""`optimizer=muon`: torch's Muon for the weight matrices, and AdamW for all else."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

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
            with nullcontext() if torch.cpu._is_avx512_bf16_supported() else _Float32OnCPU():
                part.step()
        return loss


class _Float32OnCPU(TorchFunctionMode):
    """torch's Muon multiplies in bfloat16, which a CPU with only AVX2 does 50 times as slowly."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is Tensor.bfloat16 and args[0].is_cpu:
            return args[0].to(torch.float32, copy=True)
        return func(*args, **kwargs or {})
