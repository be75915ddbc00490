"""A transformer's subwords, and which of them begin and end each word."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import regex

from qa_lightning.batch import SubwordRows
from qa_lightning.data.text.plain import WITHOUT_SPACES, plain
from qa_lightning.errors import QAError
from qa_lightning.windows import windows

_WITHOUT_SPACES = regex.compile(WITHOUT_SPACES)
_SURROGATE = re.compile("[\ud800-\udfff]")


def load_tokenizer(definition: str) -> Any:
    """From the JSON of a `tokenizers.Tokenizer`."""
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise QAError(
            "a model with subwords needs the package tokenizers; pip install it"
        ) from None
    try:
        tokenizer = Tokenizer.from_str(definition)
    except Exception as error:  # the library raises nothing narrower
        raise ValueError(f"its tokenizer cannot be read: {error}") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # a "[SEP]" in a user's text stays text
    return tokenizer


def encodable(text: str) -> str:
    """The library refuses half of a surrogate pair."""
    return _SURROGATE.sub("\ufffd", text)


class SplitText(NamedTuple):
    """One text as subwords."""

    ids: np.ndarray  # (subwords,)
    ends: np.ndarray  # (words, 2) each word's first and last subword

    def part(self, first: int, count: int) -> "SplitText":
        """The subwords of `count` words, starting at word `first`."""
        ends = self.ends[first : first + count]
        return SplitText(self.ids[ends[0, 0] : ends.max() + 1], ends - ends[0, 0])


@dataclass(frozen=True)
class Subwords:
    """What a stored model holds of its transformer, beside the weights."""

    tokenizer: str  # the JSON of a `tokenizers.Tokenizer`
    architecture: str  # the JSON of its config
    length: int  # the most subwords in a row
    pad: int

    @functools.cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self.tokenizer)

    @functools.cached_property
    def template(self) -> list[tuple[int | None, int]]:
        """Each place's id and type in a pair. None stands for the question, then the context."""
        pair = self._tokenizer.encode("a", "a")
        places = zip(pair.ids, pair.type_ids, pair.sequence_ids, strict=True)
        marked = [(subword if text is None else None, kind, text) for subword, kind, text in places]
        kept = (b for a, b in pairwise(marked) if b[0] is not None or a != b)
        return [(subword, kind) for subword, kind, _ in (marked[0], *kept)]

    @property
    def fit(self) -> bool:
        """Whether a row has a place for a question and for a context."""
        slots = sum(subword is None for subword, _ in self.template)
        return slots == 2 and self.length >= 2 * len(self.template)

    @property
    def longest_question(self) -> int:
        """In subwords. Each row holds the whole question, and keeps a quarter for the context."""
        return self._room * 3 // 4

    @property
    def _room(self) -> int:
        """What a row holds beside its special subwords."""
        return self.length - (len(self.template) - 2)

    def check_question(self, text: str) -> None:
        self._check_length(len(self._encode(text)[0]))

    def _check_length(self, asked: int) -> None:
        if asked > self.longest_question:
            raise QAError(
                f"the question has more than {self.longest_question:,} subwords, the limit of "
                "this transformer; shorten it"
            )

    def _encode(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Without its typesetting, of which many tokenizers would make subwords."""
        seen = plain(encodable(text))
        found = self._tokenizer.encode(seen.text, add_special_tokens=False)
        offsets = seen.slices(np.array(found.offsets or [(0, len(seen.text))]))
        offsets = np.maximum.accumulate(offsets)
        return np.array(found.ids or [self.pad], np.int32), offsets

    def cut(self, text: str, words: np.ndarray) -> np.ndarray:
        """The offsets `words`, with each run of a script without spaces cut between subwords."""
        if not _WITHOUT_SPACES.search(text):
            return words
        edges = np.unique(self._encode(text)[1][:, 1])
        spans: list[tuple[int, int]] = []
        for start, end in words.tolist():
            inside = []
            if _WITHOUT_SPACES.search(text, start, end):
                first, stop = edges.searchsorted(start, "right"), edges.searchsorted(end)
                inside = edges[first:stop].tolist()
            spans += pairwise([start, *inside, end])
        return np.array(spans, np.int32)

    def read(self, text: str, words: np.ndarray) -> SplitText:
        """The whole text is cut as the model expects. A word without a subword takes the next."""
        ids, offsets = self._encode(text)
        first = offsets[:, 1].searchsorted(words[:, 0], "right").clip(max=len(ids) - 1)
        last = np.maximum(offsets[:, 0].searchsorted(words[:, 1]) - 1, first)
        return SplitText(ids, np.stack([first, last], 1).astype(np.int32))

    def size(self, question: SplitText, context: SplitText) -> int:
        """How many subwords their rows hold."""
        _, room = self._row_lengths(question)
        rows = len(windows(len(context.ids), room))
        return rows * (self.length - room + min(room, len(context.ids)))

    def _row_lengths(self, question: SplitText) -> tuple[int, int]:
        """How a row is divided between the question and the context."""
        asked = len(question.ids)
        self._check_length(asked)
        return asked, self._room - asked

    def rows(self, pairs: Sequence[tuple[SplitText, SplitText]], P: int, Q: int) -> SubwordRows:
        """A row for each window of each pair. Its words are the contexts', then the questions'."""
        ids: list[np.ndarray] = []
        types: list[np.ndarray] = []
        places = [np.zeros((len(pairs), T, 2, 2), np.int64) for T in (P, Q)]  # a row and a column
        kinds = [kind for _, kind in self.template]
        slots = [n for n, (subword, _) in enumerate(self.template) if subword is None]
        for b, (question, context) in enumerate(pairs):
            asked, room = self._row_lengths(question)
            place = np.zeros((len(context.ids), 2), np.int64)
            places[1][b, : len(question.ends), :, 0] = len(ids)
            places[1][b, : len(question.ends), :, 1] = slots[0] + question.ends
            for start, stop, keep in windows(len(context.ids), room):
                parts: list[Any] = [[subword] for subword, _ in self.template]
                parts[slots[0]], parts[slots[1]] = question.ids, context.ids[start:stop]
                place[keep, 0] = len(ids)
                place[keep, 1] = np.arange(keep.start, keep.stop) - start + slots[1] + asked - 1
                ids.append(np.concatenate(parts))
                types.append(np.repeat(kinds, list(map(len, parts))))
            places[0][b, : len(context.ends)] = place[context.ends]
        lengths = np.array(list(map(len, ids)))
        real = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(real.shape, self.pad, np.int64), np.zeros(real.shape, np.int64)
        padded[0][real], padded[1][real] = np.concatenate(ids), np.concatenate(types)
        ends = np.concatenate([each.reshape(-1, 2, 2) for each in places]) @ [real.shape[1], 1]
        return SubwordRows(*padded, lengths, ends)
