"""The three Answer Pointers of Wang and Jiang (2016): https://arxiv.org/abs/1608.07905"""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from qa_lightning.config import Positive
from qa_lightning.model.contracts import Decoder, Sequences
from qa_lightning.model.fast.products import linear
from qa_lightning.model.layers import masked_log_softmax
from qa_lightning.model.pointers import Boundary, TokenSequence
from qa_lightning.model.registry import register_decoder


class Pointer(nn.Module):
    """From h_0 = 0:

        β_k = softmax_j(v · tanh(V h_j + W_a h_{k-1} + b_a))
        h_k = LSTM(Σ_j β_kj h_j, h_{k-1})

    The papers' scalar (c, or b_beta) is left out, as it cancels in the softmax. With
    `logit_inputs`, the LSTM reads that many logits in place of the sum, and b_beta does count.
    """

    def __init__(self, input_size: int, l: int, bias_rows: int = 1, logit_inputs: int = 0) -> None:
        super().__init__()
        self.V = nn.Linear(input_size, l, bias=False)
        self.W_a = nn.Linear(l, l, bias=False)
        self.b_a = nn.Parameter(torch.zeros(bias_rows, l))
        self.v = nn.Linear(l, 1, bias=False)
        self.b_beta = nn.Parameter(torch.zeros(1)) if logit_inputs else None
        self.cell = nn.LSTMCell(logit_inputs or input_size, l)

    def forward(
        self,
        H: Tensor,
        mask: Tensor,
        positions: Tensor,
        initial: Tensor | None,
        counts: Sequence[int] | None = None,
    ) -> Iterator[Tensor]:
        """Yield log β_1, log β_2 and so on, each (B, P). A step is computed when it is taken.

        With `counts`, step k is computed for the first `counts[k]` rows only.
        """
        VH = linear(H, self.V.weight)  # (B, P, l)
        c = VH.new_zeros(H.shape[0], self.cell.hidden_size)
        h = c if initial is None else initial
        # A step's products are small, and their shapes vary. A CPU takes far longer to prepare
        # such a product in bfloat16 than to compute it in float32. So on a CPU, the steps turn
        # autocast off and run in the precision of the weights.
        if H.is_cpu:
            H, VH, h, c = (x.to(self.V.weight.dtype) for x in (H, VH, h, c))
        for rows in counts or repeat(None):
            if rows is not None and rows < len(H):
                H, VH, mask, positions, h, c = (x[:rows] for x in (H, VH, mask, positions, h, c))
            b_a = self.b_a if len(self.b_a) == 1 else embedding(positions, self.b_a)
            with torch.autocast("cpu", enabled=False):
                F = (VH + (self.W_a(h)[:, None] + b_a)).tanh_()  # (B, P, l)
                logits = self.v(F)[:, :, 0]  # (B, P)
            log_beta = masked_log_softmax(logits, mask)
            yield log_beta
            with torch.autocast("cpu", enabled=False):
                if self.b_beta is None:
                    read = (log_beta.exp()[:, None].to(H.dtype) @ H)[:, 0]  # (B, input_size)
                else:
                    read = self._by_position(logits + self.b_beta, mask, positions)
                h, c = self.cell(read, (h, c))

    def _by_position(self, logits: Tensor, mask: Tensor, positions: Tensor) -> Tensor:
        """(B, logit_inputs): zero at padding, and the mean where windows share a position."""
        zeros = logits.new_zeros(logits.shape[0], self.cell.input_size)
        counts = zeros.scatter_add(1, positions, mask.to(logits.dtype))
        return zeros.scatter_add(1, positions, logits * mask) / counts.clamp(min=1)


@register_decoder("ans_ptr")
class BoundaryPointer(Decoder):
    """Two steps of the pointer: the start, then the end."""

    capturable = True
    recurrent = True

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        position_bias: bool = False,
        literal_beta: bool = False,
        max_context: Positive = 1000,
    ) -> None:
        super().__init__()
        self.max_context = max_context if position_bias or literal_beta else None
        self.pointer = Pointer(
            input_size,
            hidden_size,
            bias_rows=max_context if position_bias else 1,
            logit_inputs=max_context if literal_beta else 0,
        )

    def forward(self, H: Sequences, positions: Tensor, initial: Tensor | None = None) -> Boundary:
        steps = self.pointer(H.states, H.mask, positions, initial)
        return Boundary(next(steps), next(steps))


@register_decoder("ans_ptr_sequence")
class SequencePointer(Decoder):
    """One step for each answer token. An extra position, a zero vector, means stop."""

    recurrent = True

    def __init__(self, input_size: int, hidden_size: int, *, mean_loss: bool = False) -> None:
        super().__init__()
        self.pointer, self.mean_loss = Pointer(input_size, hidden_size), mean_loss

    def forward(
        self, H: Sequences, positions: Tensor, initial: Tensor | None = None
    ) -> TokenSequence:
        states, mask = pad(H.states, (0, 0, 0, 1)), pad(H.mask, (0, 1), value=True)

        def walk(
            order: Tensor | None = None, counts: Sequence[int] | None = None
        ) -> Iterator[Tensor]:
            inputs = [states, mask, positions, initial]
            if order is not None:
                inputs = [None if x is None else x.index_select(0, order) for x in inputs]
            return self.pointer(*inputs, counts)

        return TokenSequence(walk, self.mean_loss)


@register_decoder("bi_ans_ptr")
class BidirectionalPointer(Decoder):
    """The average of two boundary pointers, one of which finds the end first."""

    capturable = True
    recurrent = True

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.start_first = Pointer(input_size, hidden_size)
        self.end_first = Pointer(input_size, hidden_size)

    def forward(self, H: Sequences, positions: Tensor, initial: Tensor | None = None) -> Boundary:
        steps = self.start_first(H.states, H.mask, positions, initial)
        start, end = next(steps), next(steps)
        steps = self.end_first(H.states, H.mask, positions, initial)
        other_end, other_start = next(steps), next(steps)
        return Boundary(
            torch.logaddexp(start, other_start) - math.log(2),
            torch.logaddexp(end, other_end) - math.log(2),
        )
