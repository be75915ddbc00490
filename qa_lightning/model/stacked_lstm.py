"""Several BiLSTMs, each of which reads the one before."""

from torch import Tensor, nn

from qa_lightning.model.contracts import Sequences
from qa_lightning.model.dropout import Dropout
from qa_lightning.model.lstm import LSTM


class StackedLSTM(nn.Module):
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
