"""The dynamic decoder of Xiong, Zhong and Socher (2016): https://arxiv.org/abs/1611.01604"""

from collections.abc import Callable
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn.functional import linear

from qa_lightning.config import Positive
from qa_lightning.model.contracts import Decoder, Sequences
from qa_lightning.model.fast.maxout import maxout, maxout_layer
from qa_lightning.model.layers import masked_log_softmax
from qa_lightning.model.pointers import Boundary, Iterated
from qa_lightning.model.registry import register_decoder

CHUNK = 1000  # tokens of a long document scored at once; each takes pool_size · l floats


class HighwayMaxout(nn.Module):
    """A highway maxout network, which scores each position t:

    r     = tanh(W_D [h; u_s; u_e])
    m1    = max(W_1 [u_t; r] + b_1)
    m2    = max(W_2 m1 + b_2)
    score = max(W_3 [m1; m2] + b_3)
    """

    def __init__(self, input_size: int, l: int, pool_size: int) -> None:
        super().__init__()
        self.pool_size = pool_size
        self.W_D = nn.Linear(l + 2 * input_size, l, bias=False)
        self.W_1 = nn.Linear(input_size + l, pool_size * l)
        self.W_2 = nn.Linear(l, pool_size * l)
        self.W_3 = nn.Linear(2 * l, pool_size)

    def forward(self, U: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
        """A function from [h; u_s; u_e] and the examples still active to (B, P) scores."""
        l = self.W_D.out_features
        from_u, from_r = self.W_1.weight.split([self.W_1.in_features - l, l], dim=1)
        # The term in u_t is the same in every iteration, so it is kept unless it is too large.
        kept = linear(U, from_u) if U.shape[1] <= CHUNK else None
        # A CPU takes one example at a time: it fits the cache, and a finished one is skipped.
        # A GPU takes them all, since asking which are finished would make the host wait.
        one_by_one = U.is_cpu and not torch.jit.is_tracing()  # a trace would keep the batch size
        rows = kept.unbind() if kept is not None and one_by_one else None

        def score(state: Tensor, active: Tensor) -> Tensor:
            shift = linear(torch.tanh(self.W_D(state)), from_r, self.W_1.bias)[:, None]
            if kept is None:
                # Filled in place: a list of small results would pin the freed chunks in the heap.
                scores = U.new_empty(U.shape[:2])
                for first in range(0, U.shape[1], CHUNK):
                    chunk = slice(first, first + CHUNK)
                    scores[:, chunk] = self._highway(linear(U[:, chunk], from_u) + shift)
                return scores
            if rows is None:
                return self._highway(kept + shift)
            each = zip(rows, shift, active.tolist(), strict=True)
            return torch.stack(
                [self._highway(u + r) if on else u.new_zeros(len(u)) for u, r, on in each]
            )

        return score

    def _highway(self, first_layer: Tensor) -> Tensor:
        m1 = maxout(first_layer, self.pool_size)
        m2 = maxout_layer(m1, self.W_2, self.pool_size)
        return self.W_3(torch.cat([m1, m2], -1)).amax(-1)


@register_decoder("hmn")
class DynamicPointer(Decoder):
    """Estimates the start, then the end given that start, until the pair repeats."""

    capturable = True
    recurrent = True

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        iterations: Annotated[int, Meta(ge=1, le=100)] = 4,
        pool_size: Positive = 16,
    ) -> None:
        super().__init__()
        self.iterations = iterations
        self.cell = nn.LSTMCell(2 * input_size, hidden_size)
        self.start = HighwayMaxout(input_size, hidden_size, pool_size)
        self.end = HighwayMaxout(input_size, hidden_size, pool_size)

    def forward(self, H: Sequences, positions: Tensor, initial: Tensor | None = None) -> Iterated:
        U, mask = H.states, H.mask
        score_start, score_end = self.start(U), self.end(U)
        rows = torch.arange(U.shape[0], device=U.device)
        s = e = torch.zeros_like(rows)
        active = torch.ones_like(rows, dtype=torch.bool)
        state = None if initial is None else (initial, torch.zeros_like(initial))
        rounds: list[tuple[Boundary, Tensor]] = []
        for _ in range(self.iterations):
            u_s, u_e = U[rows, s], U[rows, e]
            state = self.cell(torch.cat([u_s, u_e], 1), state)
            h = state[0]
            start = masked_log_softmax(score_start(torch.cat([h, u_s, u_e], 1), active), mask)
            u_s = U[rows, start.argmax(1)]
            end = masked_log_softmax(score_end(torch.cat([h, u_s, u_e], 1), active), mask)
            if rounds:  # an example that has stopped keeps its last estimate
                start = torch.where(active[:, None], start, rounds[-1][0].start)
                end = torch.where(active[:, None], end, rounds[-1][0].end)
            rounds.append((Boundary(start, end), active))
            moved = (start.argmax(1) != s) | (end.argmax(1) != e)
            s, e, active = start.argmax(1), end.argmax(1), active & moved
        return Iterated(rounds[-1][0], rounds)
