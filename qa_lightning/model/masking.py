"""Softmaxes that leave padding out, in any precision."""

import torch
from torch import Tensor

from qa_lightning.scoring.steps import IMPOSSIBLE


def masked_softmax(scores: Tensor, mask: Tensor, dim: int = -1) -> Tensor:
    """A softmax over the positions where `mask`, broadcast to `scores`, is true."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim)


def masked_log_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Over the last dimension, in at least float32."""
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    return scores.masked_fill(~mask, IMPOSSIBLE).log_softmax(-1)
