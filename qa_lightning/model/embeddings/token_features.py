"""What a token has in common with the other text, its shape, and how often it occurs."""

import torch
from torch import Tensor

from qa_lightning.batch import FORMS, LETTERS, SHAPES, Tokens, Words
from qa_lightning.model.contracts import Sequences

FEATURES = FORMS + SHAPES + 1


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
