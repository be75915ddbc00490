"""Dropout that is quick on a CPU."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Cuts each 64 random bits into four draws. torch's own makes one draw for each element,
    which is a tenth of a training step on a CPU.
    """

    variational = False  # one mask for all of a text's tokens

    def forward(self, x: Tensor) -> Tensor:
        if self.variational and self.training and x.dim() == 3:
            return x * super().forward(torch.ones_like(x[:, :1]))
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        kept = draws >= int(self.p * 2**16) - 2**15
        return x * kept.view(torch.uint8).to(x.dtype).mul_(1 / (1 - self.p))
