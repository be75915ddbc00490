"""The layer that `extra_layers` adds after the encoder."""

from torch import Tensor, nn

from qa_lightning.model.contracts import Sequences
from qa_lightning.model.dropout import Dropout
from qa_lightning.model.lstm import LSTM


class ResidualLayer(nn.Module):
    """A further BiLSTM over H, added to it."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.lstm = LSTM(width, (width + 1) // 2, bidirectional=True)
        self.dropout = Dropout(dropout)

    def forward(self, H: Sequences) -> Tensor:
        return H.states + self.dropout(self.lstm(H)[:, :, : H.states.shape[2]])
