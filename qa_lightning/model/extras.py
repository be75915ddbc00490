"""Parts that go beyond the papers. All are off in the papers' presets."""

import torch
from torch import Tensor, nn

from qa_lightning.batch import Tokens, Words
from qa_lightning.model.contracts import Sequences
from qa_lightning.model.dropout import Dropout
from qa_lightning.model.masking import masked_softmax
from qa_lightning.model.recurrent.lstm import LSTM

FORMS, SHAPES, LETTERS = 3, 5, 16  # the columns of `Words.traits`
FEATURES = FORMS + SHAPES + 1


def token_features(words: Words, text: Tokens, other: Tokens) -> Tensor:
    """(B, T, FEATURES): whether each form is in the other text, the shape, and the log count."""
    forms, shapes = words.traits[:, :-LETTERS][text.words].split([FORMS, SHAPES], dim=2)
    other_forms = words.traits[:, :FORMS][other.words]
    other_forms = other_forms.masked_fill(~Sequences(*other).mask[:, :, None], -1)
    matches = (forms.mT[:, :, :, None] == other_forms.mT[:, :, None]).any(3).mT
    counts = text.words.new_zeros(len(text.words), len(words.rows))
    counts = counts.scatter_add(1, text.words, Sequences(*text).mask.long()).gather(1, text.words)
    return torch.cat([matches, shapes, counts.clamp(min=1).log()[:, :, None]], 2)


class Characters(nn.Module):
    """A convolution over a word's bytes, and its maximum. Each distinct word is read once."""

    def __init__(self, filters: int, width: int = 12, span: int = 4) -> None:
        super().__init__()
        self.letters = nn.Embedding(256, width, padding_idx=0)
        self.filters = nn.Linear(span * width, filters)
        self.span = span

    def forward(self, words: Words) -> Tensor:
        letters = self.letters(words.traits[:, -LETTERS:])  # (U, LETTERS, width)
        return self.filters(letters.unfold(1, self.span, 1).flatten(2)).max(1).values.tanh()


class ResidualLayer(nn.Module):
    """A further BiLSTM over H, added to it."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.lstm = LSTM(width, (width + 1) // 2, bidirectional=True)
        self.dropout = Dropout(dropout)

    def forward(self, H: Sequences) -> Tensor:
        return H.states + self.dropout(self.lstm(H)[:, :, : H.states.shape[2]])


class QuestionSummary(nn.Module):
    """A recurrent pointer's h_0, from an attention-weighted average of the question's states."""

    def __init__(self, width: int, l: int) -> None:
        super().__init__()
        self.weigh = nn.Linear(width, 1, bias=False)
        self.project = nn.Linear(width, l)

    def forward(self, question: Sequences) -> Tensor:
        weights = masked_softmax(self.weigh(question.states).mT, question.mask[:, None])
        return torch.tanh(self.project((weights @ question.states)[:, 0]))
