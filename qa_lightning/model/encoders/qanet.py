"""QANet, of Yu and others (2018): https://arxiv.org/abs/1804.09541"""

import math
from functools import partial
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from qa_lightning.model import (
    Dropout,
    Encoder,
    Encoding,
    Highway,
    Linear,
    Sequences,
    Similarity,
    masked_softmax,
    register_encoder,
    self_attention,
)

Count = Annotated[int, Meta(ge=1, le=100)]


class Convolution(nn.Module):
    """Depthwise separable: a filter along the text for each feature, then a mix of the features."""

    def __init__(self, d: int, width: int) -> None:
        super().__init__()
        # As an image of one column, (B, T, d) is in the layout that the fast kernels take.
        self.depthwise = nn.Conv2d(d, d, (width, 1), padding=(width // 2, 0), groups=d, bias=False)
        self.pointwise = Linear(d, d)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        image = torch.where(mask[:, :, None], x, 0)[:, :, None].permute(0, 3, 1, 2)  # (B, d, T, 1)
        return self.pointwise(self.depthwise(image).permute(0, 2, 3, 1).flatten(1, 2)).relu()


class SelfAttention(nn.Module):
    def __init__(self, d: int, heads: int) -> None:
        super().__init__()
        self.heads, self.width = heads, math.ceil(d / heads)
        self.W_QKV = Linear(d, 3 * heads * self.width, bias=False)
        self.W_O = Linear(heads * self.width, d)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        parts = self.W_QKV(x).reshape(x.shape[0], x.shape[1], 3, self.heads, self.width)
        Q, K, V = parts.permute(2, 0, 3, 1, 4).unbind()  # (B, heads, T, width) each
        return self.W_O(self_attention(Q, K, V, mask).transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.W_1, self.W_2 = Linear(d, d), Linear(d, d)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.W_2(self.W_1(x).relu())


class Residual(nn.Module):
    """x + f(layernorm(x)). In training, each text skips f with the probability `skip`."""

    def __init__(self, f: nn.Module, d: int, dropout: float, skip: float) -> None:
        super().__init__()
        self.f, self.norm = f, nn.LayerNorm(d)
        self.dropout, self.skip = Dropout(dropout), Dropout(skip)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        y = self.dropout(self.f(self.norm(x), mask))
        return x + y * self.skip(torch.ones_like(y[:, :1, :1])) if self.training else x + y


class Blocks(nn.Module):
    """Each block is position encoding, convolutions, self-attention and a feed-forward layer."""

    def __init__(
        self,
        d: int,
        heads: int,
        dropout: float,
        output_norm: bool,
        *,
        blocks: int,
        convolutions: int,
        width: int,
    ) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for _ in range(blocks):
            layers += [Convolution(d, width) for _ in range(convolutions)]
            layers += [SelfAttention(d, heads), FeedForward(d)]
        # Stochastic depth: the chance of being skipped rises to `dropout` at the last layer.
        self.layers = nn.ModuleList(
            Residual(f, d, dropout, dropout * n / len(layers)) for n, f in enumerate(layers, 1)
        )
        # Every block adds the position encoding again, which would drown out the words.
        self.norm = nn.LayerNorm(d) if output_norm else nn.Identity()
        self.d, self.layers_in_block = d, convolutions + 2

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        positions = position_encoding(x, self.d)
        for n, layer in enumerate(self.layers):
            if n % self.layers_in_block == 0:
                x = x + positions
            x = layer(x, mask)
        return self.norm(x)


def position_encoding(x: Tensor, d: int) -> Tensor:
    """(T, d): sin(t / 10000^(2i/d)) in feature 2i, and its cosine in feature 2i + 1."""
    precision = torch.promote_types(x.dtype, torch.float32)  # bfloat16 cannot count to 257
    t, k = (torch.arange(n, device=x.device).to(precision) for n in (x.shape[1], d))
    return torch.sin(t[:, None] / 10_000 ** ((k - k % 2) / d) + k % 2 * (math.pi / 2))


@register_encoder("qanet")
class QANet(Encoder):
    """Gives [M_0; M_1; M_2]. The paper's d is `hidden_size`."""

    capturable = True

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        dropout: float,
        *,
        heads: Count = 8,
        blocks: Count = 7,
        output_norm: bool = True,
    ) -> None:
        super().__init__()
        d = self.question_size = hidden_size
        self.output_size = 3 * d
        stack = partial(Blocks, d, heads, dropout, output_norm)
        self.embed = nn.Sequential(Linear(input_size, d), Highway(d), Highway(d))
        self.embedding_encoder = stack(blocks=1, convolutions=4, width=7)
        self.similarity = Similarity(d, scale=d**-0.5)
        self.narrow = Linear(4 * d, d)
        self.model_encoder = stack(blocks=blocks, convolutions=2, width=5)
        self.dropout = Dropout(dropout)

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        mask = context.mask
        C = self.embedding_encoder(self.embed(context.states), mask)  # (B, P, d)
        Q = self.embedding_encoder(self.embed(question.states), question.mask)  # (B, Q, d)
        S = self.similarity(C, Q)  # (B, P, Q)
        by_row = masked_softmax(S, question.mask[:, None], dim=2)
        by_column = masked_softmax(S, mask[:, :, None], dim=1)
        A = by_row @ Q  # (B, P, d)
        B = by_row @ (by_column.mT @ C)  # (B, P, d); in this order, no product is P × P

        M_0 = self.model_encoder(self.narrow(torch.cat([C, A, C * A, C * B], 2)), mask)
        M_1 = self.model_encoder(M_0, mask)
        M_2 = self.model_encoder(M_1, mask)
        return Encoding(self.dropout(torch.cat([M_0, M_1, M_2], 2)), Q, by_row)
