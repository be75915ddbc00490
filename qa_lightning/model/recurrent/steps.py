"""Small steps that the recurrences share."""

import torch
from torch import Tensor


def reverse(x: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each row of (B, T, width) within its own length. Padding stays where it is."""
    B, T, width = x.shape
    t = torch.arange(T, device=x.device)
    source = torch.where(t < lengths[:, None], lengths[:, None] - 1 - t, t)
    source = source + T * torch.arange(B, device=x.device)[:, None]
    return x.reshape(B * T, width).index_select(0, source.flatten()).view(B, T, width)
