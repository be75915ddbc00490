"""What a word's spelling adds to its vector: a convolution over it, and the token features."""

import torch
from torch import Tensor, nn

from qa_lightning.batch import FORMS, LETTERS, SHAPES, Tokens, Words
from qa_lightning.model.contracts import Sequences

FEATURES = FORMS + SHAPES + 1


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


def token_features(words: Words, text: Tokens, other: Tokens) -> Tensor:
    """(B, T, FEATURES): whether each form is in the other text, the shape, and the log count."""
    forms, shapes = words.traits[:, :-LETTERS][text.words].split([FORMS, SHAPES], dim=2)
    other_forms = words.traits[:, :FORMS][other.words]
    other_forms = other_forms.masked_fill(~Sequences(*other).mask[:, :, None], -1)
    matches = (forms.mT[:, :, :, None] == other_forms.mT[:, :, None]).any(3).mT
    counts = text.words.new_zeros(text.words.shape[0], words.rows.shape[0])
    counts = counts.scatter_add(1, text.words, Sequences(*text).mask.long()).gather(1, text.words)
    return torch.cat(
        [matches.float(), shapes.float(), counts.clamp(min=1).float().log()[:, :, None]], 2
    )
