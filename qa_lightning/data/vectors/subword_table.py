"""A vector for any word: the mean of its subwords' rows in a transformer's embedding table."""

import functools
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qa_lightning.data.text.subwords import encodable, load_tokenizer

NORM = 6  # of a usual row; about that of a GloVe vector, for which the presets' rates were chosen
NEIGHBOURS = 12  # the rows among which a word's similar words are found


@dataclass(frozen=True)
class SubwordTable:
    """As it is stored in a model's header, which holds only text and numbers."""

    tokenizer: str  # the JSON of a `tokenizers.Tokenizer`
    rows: str  # (subwords, width) int8, in base 64
    scales: str  # (subwords,) little-endian float32, in base 64

    @classmethod
    def of(cls, tokenizer: str, table: np.ndarray, width: int) -> "SubwordTable":
        """It keeps the table's first `width` principal components."""
        centred = table.astype(np.float64) - table.mean(0)
        directions = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :width]
        directions *= np.where(directions.sum(0) < 0, -1, 1)  # a solver may give either sign
        reduced = centred @ directions
        reduced *= NORM / np.linalg.norm(reduced, axis=1).mean()
        scales = np.abs(reduced).max(1).clip(min=1e-9) / 127
        stored = (reduced / scales[:, None]).round().astype(np.int8), scales.astype("<f4")
        return cls(tokenizer, *(b64encode(each.tobytes()).decode() for each in stored))

    def narrowed(self, width: int) -> "SubwordTable":
        """With no more than its first `width` principal components."""
        return replace(self, rows=b64encode(self._arrays[0][:, :width].tobytes()).decode())

    @property
    def width(self) -> int:
        return self._arrays[0].shape[1]

    def check(self, width: int) -> None:
        """Raises `ValueError` unless it gives vectors of that width."""
        if self.vectors(["word"]).shape[1] != width:
            raise ValueError("its table of subwords has the wrong width")

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        """(words, width)"""
        return np.array([*map(self._vector, words)], np.float32).reshape(-1, self.width)

    @functools.cached_property
    def similar(self) -> Callable[[str], list[tuple[str, float]]]:
        """The words whose rows are closest to a word's vector, each with its cosine."""
        rows, tokenizer = self._arrays[0].astype(np.float32), self._tokenizer
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(min=1e-9)

        @functools.lru_cache(maxsize=30_000)
        def similar(word: str) -> list[tuple[str, float]]:
            vector = self._vector(word)
            # Not `@`, whose threads would then spin, and halve the speed of the model's own.
            cosines = np.einsum("ij,j", rows, vector) / lengths / max(1e-9, np.linalg.norm(vector))
            closest = np.argpartition(-cosines, min(NEIGHBOURS, len(rows) - 1))[:NEIGHBOURS]
            found = ((tokenizer.decode([n]).strip(), float(cosines[n])) for n in closest.tolist())
            return [(other, cosine) for other, cosine in found if other.isalpha() and cosine > 0]

        return similar

    @functools.cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self.tokenizer)

    @functools.cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        scales = np.frombuffer(b64decode(self.scales), "<f4")
        return np.frombuffer(b64decode(self.rows), np.int8).reshape(len(scales), -1), scales

    @functools.cached_property
    def _vector(self) -> Callable[[str], np.ndarray]:
        (rows, scales), tokenizer = self._arrays, self._tokenizer
        if tokenizer.get_vocab_size() > len(rows):
            raise ValueError("its tokenizer has more subwords than its table has rows")

        @functools.lru_cache(maxsize=30_000)
        def vector(word: str) -> np.ndarray:
            # Some tokenizers know a word's first subword by the space before it.
            ids = tokenizer.encode(f" {encodable(word)}", add_special_tokens=False).ids
            return scales[ids] @ rows[ids] / max(1, len(ids))

        return vector

    def __getstate__(self) -> dict[str, str]:
        """Without what is cached, which cannot be pickled."""
        return {"tokenizer": self.tokenizer, "rows": self.rows, "scales": self.scales}
