"""Small steps that the recurrences share."""

import torch
from torch import Tensor

from qa_lightning.model.fast.products import product


def reverse(x: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each row of (B, T, width) within its own length. Padding stays where it is."""
    B, T, width = x.shape
    t = torch.arange(T, device=x.device)
    source = torch.where(t < lengths[:, None], lengths[:, None] - 1 - t, t)
    source = source + T * torch.arange(B, device=x.device)[:, None]
    return x.reshape(B * T, width).index_select(0, source.flatten()).view(B, T, width)


def in_reading_order(steps: Tensor, lengths: Tensor) -> Tensor:
    """(B, P, 2, width), whose second direction ran over reversed rows, with that undone."""
    rightward, leftward = steps.unbind(2)
    return torch.stack([rightward, reverse(leftward, lengths)], 2)


def weight_gradients(d_x: Tensor, previous: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of `Terms.recurrent` and `Terms.values`. Arguments are (B, P, 2, width)."""
    d_values = alpha.flatten(1, 2).mT @ d_x.flatten(1, 2)
    d_recurrent = product(d_x.flatten(0, 2).T, previous.flatten(0, 2))
    return d_recurrent, d_values[:, :, : 4 * previous.shape[3]]
