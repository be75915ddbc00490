"""A file's examples, tokenized once and cached by the file's content."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self

import msgspec
import numpy as np
from msgspec.structs import astuple

from qa_lightning.cache import derived, digest, digest_of
from qa_lightning.data.files.columns import ColumnNames, Columns
from qa_lightning.data.files.examples import Example, Source, name_of, read_examples
from qa_lightning.data.files.records import suffixes_of
from qa_lightning.data.notes import Kind, Note, Notes, of_kinds
from qa_lightning.data.text import tokenizer
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.data.text.tokenizer import covering_tokens, tokenize
from qa_lightning.data.text.word_shapes import traits
from qa_lightning.errors import QAError

CACHE_VERSION = 8
ARRAYS = ("tokens", "offsets", "context", "question", "answer")
QUESTION = "the question"


@dataclass
class Corpus:
    """N questions. Every text is a run of `tokens`; a paragraph is held once.

    An unusable question, which is blank or too long or whose context is, has two empty runs.
    """

    examples: list[Example]
    notes: Notes
    words: list[str]  # the distinct tokens
    tokens: np.ndarray  # indices into `words`
    offsets: np.ndarray  # (tokens, 2) each one's characters in its own text
    context: np.ndarray  # (N, 2) first token and length
    question: np.ndarray  # (N, 2) first token and length
    answer: np.ndarray  # (N, 2) first and last token, counted in the context; -1 without one
    fields: list[str] = field(default_factory=list)  # the names in its file, for `check_columns`

    @classmethod
    def of(
        cls,
        examples: Sequence[Example],
        notes: Notes | None = None,
        version: int = tokenizer.VERSION,
        subwords: Subwords | None = None,
    ) -> Self:
        """An unusable question is added to `notes`. Without those, it is an error."""
        numbers: dict[str, int] = {}
        tokens: list[int] = []
        offsets: list[np.ndarray] = [np.zeros((0, 2), np.int32)]
        paragraphs: dict[str, tuple[tuple[int, int], np.ndarray] | QAError] = {}

        def add(text: str, what: str, limit: int) -> tuple[tuple[int, int], np.ndarray] | QAError:
            try:
                words, where = tokenize(text, what, limit, version, subwords)
                if subwords and what == QUESTION:
                    subwords.check_question(text)
            except QAError as error:
                return error
            tokens.extend([numbers.setdefault(word, len(numbers)) for word in words])
            offsets.append(where)
            return (len(tokens) - len(words), len(words)), where

        rows, unusable = [], defaultdict(list)
        for example in examples:
            if example.context not in paragraphs:
                paragraphs[example.context] = add(
                    example.context, "the context", tokenizer.LONGEST_CONTEXT
                )
            context = paragraphs[example.context]
            question = add(example.question, QUESTION, tokenizer.LONGEST_QUESTION)
            if isinstance(context, QAError) or isinstance(question, QAError):
                unusable[str(context if isinstance(context, QAError) else question)].append(
                    example.place or example.id
                )
                rows.append(((0, 0), (0, 0), (-1, -1)))
                continue
            first, last = covering_tokens(context[1], *example.span) if example.span else (-1, -1)
            rows.append((context[0], question[0], (first, last) if first <= last else (-1, -1)))
        for cause, ids in unusable.items():
            if notes is None:
                raise QAError(cause)
            shown = ", ".join(map(repr, ids[:3])) + (", ..." if len(ids) > 3 else "")
            notes[Note(Kind.UNUSABLE, f"{cause} ({shown})")] = len(ids)
        runs = np.array(rows, np.int64).reshape(-1, 3, 2)
        return cls(
            list(examples),
            notes or Counter(),
            list(numbers),
            np.array(tokens, np.int32),
            np.concatenate(offsets),
            context=runs[:, 0],
            question=runs[:, 1],
            answer=runs[:, 2],
        )

    @classmethod
    def read(
        cls,
        source: Source,
        columns: ColumnNames = None,
        version: int = tokenizer.VERSION,
        subwords: Subwords | None = None,
    ) -> "Corpus":
        def prepared() -> "Corpus":
            names = Columns(columns)
            corpus = cls.of(*read_examples(source, names), version, subwords)
            corpus.fields = list(map(str, names.seen))
            corpus.check_some_usable(name_of(source))
            return corpus

        if (
            not isinstance(source, str | PathLike)
            or not (path := Path(source).expanduser()).is_file()
        ):
            return prepared()
        how = version, tokenizer.LONGEST_CONTEXT, Columns(columns).chosen, sorted(suffixes_of(path))
        key = digest_of(
            CACHE_VERSION,
            how,
            digest(path),
            *([subwords.tokenizer, subwords.length] if subwords else []),
        )
        with derived(f"prepared/{key}.npz", lambda file: prepared()._save(file), [path]) as stored:
            return cls._load(stored)

    def check_some_usable(self, name: str) -> None:
        if not self.usable.any():
            causes = "; ".join(map(str, of_kinds(self.notes, Kind.UNUSABLE)))
            raise QAError(f"{name}: it has only {causes}")

    def characters(self, index: int, first: int, last: int) -> tuple[int, int]:
        """The slice of a question's context that runs from token `first` through `last`."""
        base, length = self.context[index]
        if not length:
            return 0, 0
        start = int(self.offsets[base + first, 0])
        return start, int(self.offsets[base + last, 1]) if first <= last else start

    def text(self, index: int, first: int, last: int) -> str:
        return self.examples[index].context[slice(*self.characters(index, first, last))]

    @property
    def usable(self) -> np.ndarray:
        return self.context[:, 1] > 0

    @cached_property
    def traits(self) -> np.ndarray:
        """(words, 24) what `word_shapes.traits` gives for each of `words`."""
        return np.array([*map(traits, self.words)], np.uint32)

    def unanswerable(self, indices: np.ndarray) -> np.ndarray:
        return np.array([self.examples[i].unanswerable for i in indices.tolist()], bool)

    def count_words(self, indices: np.ndarray) -> np.ndarray:
        """How often each of `words` occurs in these questions and, once each, their paragraphs."""
        runs = np.concatenate([self.context[indices], self.question[indices]])
        runs = runs[runs[:, 1] > 0]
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
            (e.id, number(e.article), number(e.context), *astuple(e)[3:]) for e in self.examples
        ]
        notes = [(kind.name, cause, count) for (kind, cause), count in self.notes.items()]
        text = json.dumps([list(shared), rows, notes, self.words, self.fields]).encode()
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ARRAYS}
        np.savez(file, text=np.frombuffer(text, np.uint8), **arrays)

    @classmethod
    def _load(cls, file: IO[bytes]) -> "Corpus":
        with np.load(file) as stored:
            arrays = dict(stored)
        shared, rows, notes, words, fields = json.loads(arrays.pop("text").tobytes())
        examples = msgspec.convert(
            [(name, shared[article], shared[text], *rest) for name, article, text, *rest in rows],
            list[Example],
        )
        counts = Counter({Note(Kind[kind], cause): count for kind, cause, count in notes})
        return cls(examples, counts, words, **arrays, fields=fields)
