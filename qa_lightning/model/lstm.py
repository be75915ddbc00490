"""LSTMs over padded rows."""

import torch
from torch import Tensor, nn

from qa_lightning.model.contracts import Sequences
from qa_lightning.model.fast import backends
from qa_lightning.model.fast.terms import reverse
from qa_lightning.model.layers import Dropout


def widen(input_weights: Tensor) -> None:
    """Initialise an LSTM's input weights. With torch's small ones the states start near zero,
    attention is flat, and the first thousand steps learn little about the question.
    """
    nn.init.normal_(input_weights, std=2 / input_weights.shape[1] ** 0.5)


def falls_to_fp16(device: str) -> bool:
    mixed = device == "cuda" and torch.is_autocast_enabled(device)
    return mixed and torch.get_autocast_dtype(device) == torch.bfloat16


class LSTM(backends.Recurrent):
    """An LSTM or BiLSTM. The right-to-left direction starts at each row's own last token.

    Rows are padded, not packed: a packed `nn.LSTM` is two to three times slower on a CPU, and
    needs the lengths on the host.
    """

    attends = False

    def __init__(self, input_size: int, hidden_size: int, *, bidirectional: bool = False) -> None:
        super().__init__(input_size, hidden_size)
        D = 2 if bidirectional else 1
        self.output_size = D * hidden_size
        self.directions = nn.ModuleList(
            nn.LSTM(input_size, hidden_size, batch_first=True) for _ in range(D)
        )
        for lstm in self.directions:
            widen(lstm.get_parameter("weight_ih_l0"))

    def forward(
        self,
        text: Sequences,
        *,
        initial: Tensor | None = None,
        attended: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """Returns one tensor, (B, T, D·l): each token's hidden state, left-to-right half first.

        Unlike `nn.LSTM`, it returns no final state. `initial`, (B, D, l), replaces the zeros
        that the hidden states start from. `attended` is a pair of attention weights, (B, T, Q),
        and the values that they average, (B, Q, width). Each token's input is then concatenated
        with its row of `weights @ values`. Passing the two factors saves work on a CPU.
        """
        return backends.run(self, text, initial, attended)

    def plain(
        self, text: Sequences, initial: Tensor | None, attended: tuple[Tensor, Tensor] | None
    ) -> Tensor:
        x, lengths = text
        if attended is not None:
            x = torch.cat([x, attended[0] @ attended[1]], 2)
        outputs = []
        for direction, lstm in enumerate(self.directions):
            leftward, state = direction == 1, None
            if initial is not None:
                h = initial[None, :, direction].contiguous()
                state = (h, torch.zeros_like(h))
            y = self._read(lstm, reverse(x, lengths) if leftward else x, state)
            outputs.append(reverse(y, lengths) if leftward else y)
        return torch.cat(outputs, 2)

    def _read(self, lstm: nn.Module, x: Tensor, state: tuple[Tensor, Tensor] | None) -> Tensor:
        """Autocast gives cuDNN's LSTM fp16 even when bf16 was asked for, and under bf16 nothing
        scales the loss, so small gradients would vanish. There it runs in float32.
        """
        if not falls_to_fp16(x.device.type):
            return lstm(x, state)[0]
        with torch.autocast(x.device.type, enabled=False):
            return lstm(x.float(), state and (state[0].float(), state[1].float()))[0]

    def once_each(self, text: Sequences) -> Tensor:
        """The same as `forward`, but neighbouring rows that are equal are read once.

        Evaluation batches put a paragraph's questions side by side. A GPU reads every row,
        since finding the equal ones would make the host wait.
        """
        x, lengths = text
        if self.training or torch.is_grad_enabled() or not x.is_cpu:
            return self(text)
        new = torch.ones_like(lengths, dtype=torch.bool)
        new[1:] = (lengths[1:] != lengths[:-1]) | (x[1:] != x[:-1]).flatten(1).any(1)
        return self(Sequences(x[new], lengths[new]))[new.cumsum(0) - 1]


class StackedLSTM(nn.Module):
    """Several BiLSTMs, each of which reads the one before."""

    def __init__(self, input_size: int, hidden_size: int, layers: int, dropout: float) -> None:
        super().__init__()
        widths = [input_size] + [2 * hidden_size] * (layers - 1)
        self.layers = nn.ModuleList(LSTM(each, hidden_size, bidirectional=True) for each in widths)
        self.dropout = Dropout(dropout)

    def forward(
        self, text: Sequences, *, attended: tuple[Tensor, Tensor] | None = None
    ) -> list[Tensor]:
        """Each layer's states after dropout, (B, T, 2l). `attended` is for the first layer."""
        first, *others = self.layers
        states = [self.dropout(first(text, attended=attended))]
        for layer in others:
            states.append(self.dropout(layer(Sequences(states[-1], text.lengths))))
        return states
