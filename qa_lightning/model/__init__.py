"""The networks, in plain torch. The names below are what a new encoder needs."""

from qa_lightning.model.contracts import Encoder, Encoding, Sequences
from qa_lightning.model.dropout import Dropout
from qa_lightning.model.masking import masked_softmax
from qa_lightning.model.recurrent.lstm import LSTM
from qa_lightning.model.registry import register_encoder

__all__ = [
    "LSTM",
    "Dropout",
    "Encoder",
    "Encoding",
    "Sequences",
    "masked_softmax",
    "register_encoder",
]
