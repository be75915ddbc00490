"""A word's vector from its spelling."""

from torch import Tensor, nn

from qa_lightning.batch import LETTERS, Words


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
