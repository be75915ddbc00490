"""The networks, in plain torch. The names below are what a part of your own needs."""

from qa_lightning.model.contracts import (
    Decoder,
    Embedding,
    Encoder,
    Encoding,
    Loss,
    QuestionDecoder,
    Sequences,
    add_loss_term,
)
from qa_lightning.model.fast.products import Linear
from qa_lightning.model.layers import (
    Dropout,
    Highway,
    Similarity,
    masked_log_softmax,
    masked_softmax,
    self_attention,
)
from qa_lightning.model.lstm import LSTM, StackedLSTM
from qa_lightning.model.pointers import Boundary
from qa_lightning.model.registry import (
    register_decoder,
    register_embedding,
    register_encoder,
    register_loss,
)

__all__ = [
    "LSTM",
    "Boundary",
    "Decoder",
    "Dropout",
    "Embedding",
    "Encoder",
    "Encoding",
    "Highway",
    "Linear",
    "Loss",
    "QuestionDecoder",
    "Sequences",
    "Similarity",
    "StackedLSTM",
    "add_loss_term",
    "masked_log_softmax",
    "masked_softmax",
    "register_decoder",
    "register_embedding",
    "register_encoder",
    "register_loss",
    "self_attention",
]
