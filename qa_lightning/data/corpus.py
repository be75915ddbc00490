"""A file's examples, tokenized once and cached by the file's content."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import IO, Any

import numpy as np

from qa_lightning.cache import cached, digest, digest_of
from qa_lightning.data import tokenizer
from qa_lightning.data.examples import Example, read_examples
from qa_lightning.data.tokenizer import covering_tokens, tokenize
from qa_lightning.errors import QAError

CACHE_VERSION = 1


@dataclass
class Corpus:
    """N questions. Every text is a run of `tokens`; a paragraph is held once."""

    examples: list[Example]
    notes: Counter[str]
    words: list[str]  # the distinct tokens
    tokens: np.ndarray  # indices into `words`
    offsets: np.ndarray  # (tokens, 2) each one's characters in its own text
    context: np.ndarray  # (N, 2) first token and length
    question: np.ndarray  # (N, 2) first token and length
    answer: np.ndarray  # (N, 2) first and last token, counted in the context; -1 without one

    @classmethod
    def of(cls, examples: Sequence[Example], notes: Counter[str] | None = None) -> "Corpus":
        numbers: dict[str, int] = {}
        tokens: list[int] = []
        offsets: list[np.ndarray] = []
        paragraphs: dict[str, tuple[tuple[int, int], np.ndarray]] = {}

        def add(text: str, what: str, limit: int) -> tuple[tuple[int, int], np.ndarray]:
            words, where = tokenize(text, what, limit)
            tokens.extend([numbers.setdefault(word, len(numbers)) for word in words])
            offsets.append(where)
            return (len(tokens) - len(words), len(words)), where

        rows = []
        for example in examples:
            of = f" of {example.id!r}" if example.id else ""
            if example.context not in paragraphs:
                added = add(example.context, f"the context{of}", tokenizer.LONGEST_CONTEXT)
                paragraphs[example.context] = added
            context, where = paragraphs[example.context]
            question, _ = add(example.question, f"the question{of}", tokenizer.LONGEST_QUESTION)
            first, last = covering_tokens(where, *example.span) if example.span else (-1, -1)
            rows.append((context, question, (first, last) if first <= last else (-1, -1)))
        return cls(
            list(examples),
            notes or Counter(),
            list(numbers),
            np.array(tokens, np.int32),
            np.concatenate(offsets),
            *np.array(rows, np.int64).transpose(1, 0, 2),
        )

    @classmethod
    def read(cls, path: Path) -> "Corpus":
        def prepare(file: IO[bytes]) -> None:
            examples, notes = read_examples(path)
            try:
                corpus = cls.of(examples, notes)
            except QAError as error:
                raise QAError(f"{path}: {error}") from error
            corpus._save(file)

        key = digest_of(CACHE_VERSION, tokenizer.SETTINGS, digest(path))
        return cls._load(cached(f"prepared/{key}.npz", prepare))

    def characters(self, index: int, first: int, last: int) -> tuple[int, int]:
        """The slice of a question's context that runs from token `first` through `last`."""
        base = self.context[index, 0]
        start = int(self.offsets[base + first, 0])
        return start, int(self.offsets[base + last, 1]) if first <= last else start

    def text(self, index: int, first: int, last: int) -> str:
        return self.examples[index].context[slice(*self.characters(index, first, last))]

    def answered(self) -> np.ndarray:
        """The questions that have a gold answer."""
        return np.flatnonzero([bool(example.answers) for example in self.examples])

    def count_words(self, indices: np.ndarray) -> np.ndarray:
        """How often each of `words` occurs in these questions and, once each, their paragraphs."""
        runs = np.concatenate([self.context[indices], self.question[indices]])
        first, at = np.unique(runs[:, 0], return_index=True)
        edges = np.zeros(len(self.tokens) + 1, np.int8)
        edges[first] += 1
        edges[first + runs[at, 1]] -= 1
        inside = edges.cumsum(dtype=np.int8)[:-1] > 0
        return np.bincount(self.tokens[inside], minlength=len(self.words))

    def _save(self, file: IO[bytes]) -> None:
        shared: dict[str, int] = {}  # articles and contexts repeat

        def number(text: str) -> int:
            return shared.setdefault(text, len(shared))

        rows = [
            (e.id, number(e.article), number(e.context), e.question, e.answers, e.span)
            for e in self.examples
        ]
        text = json.dumps([list(shared), rows, self.notes, self.words]).encode()
        arrays: dict[str, Any] = {
            field.name: getattr(self, field.name) for field in fields(self)[3:]
        }
        np.savez(file, text=np.frombuffer(text, np.uint8), **arrays)

    @classmethod
    def _load(cls, path: Path) -> "Corpus":
        with np.load(path) as stored:
            arrays = dict(stored)
        shared, rows, notes, words = json.loads(arrays.pop("text").tobytes())
        examples = [
            Example(name, shared[article], shared[context], question, answers, span and tuple(span))
            for name, article, context, question, answers, span in rows
        ]
        return cls(examples, Counter(notes), words, **arrays)
