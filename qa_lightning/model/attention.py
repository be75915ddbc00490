"""Attention that several encoders share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from qa_lightning.model.fast import narrow_heads


class Similarity(nn.Module):
    """S_ij = w · [c_i; q_j; c_i ∘ q_j], without building that concatenation.

    It starts as the dot product times `scale`, so attention favours similar words at once.
    """

    def __init__(self, width: int, scale: float = 1.0) -> None:
        super().__init__()
        self.w = nn.Parameter(torch.cat([torch.zeros(2 * width), torch.full((width,), scale)]))

    def forward(self, C: Tensor, Q: Tensor) -> Tensor:
        """(B, P, Q), from (B, P, width) and (B, Q, width)."""
        w_c, w_q, w_cq = self.w.view(3, -1).unbind()
        return C @ (w_c + w_cq * Q).mT + (Q @ w_q)[:, None]


def self_attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Scaled dot-product attention over the positions where `mask`, (B, T), is true.

    The other arguments and the result are (B, heads, T, width). The T × T weights are never held
    at once.
    """
    if queries.is_cpu and torch.is_autocast_enabled("cpu"):
        with torch.autocast("cpu", enabled=False):  # a CPU is slow at its gradient in bfloat16
            return self_attention(queries.float(), keys.float(), values.float(), mask)
    if narrow_heads.handles(queries, keys, values, mask):
        return narrow_heads.attend(queries, keys, values, mask)
    return scaled_dot_product_attention(queries, keys, values, mask[:, None, None])
