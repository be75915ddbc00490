"""A trained model, or an ensemble of them, that answers questions."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path

import msgspec
import numpy as np
import torch
from tqdm import tqdm

from qa_lightning.data.batching import evaluation_batches
from qa_lightning.data.columns import ColumnNames
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.examples import Example, Source, unlabelled_examples
from qa_lightning.data.layouts import Row
from qa_lightning.data.tokenizer import VERSION
from qa_lightning.errors import QAError, one_line
from qa_lightning.inference.member import Member
from qa_lightning.machine import survive_fork
from qa_lightning.model.search import find_spans
from qa_lightning.spans import IMPOSSIBLE, Search

BATCH_SIZE, BATCH_TOKENS = 32, 6400
SECONDS_BEFORE_PROGRESS = 1


@dataclass(frozen=True)
class Answer:
    """`text` is `context[start:end]`, and `score` is its probability."""

    text: str
    start: int
    end: int
    score: float


NO_ANSWER = Answer("", 0, 0, 0.0)  # to a question that cannot be used


class Engine:
    """Answers a whole corpus. Several members multiply their span probabilities."""

    def __init__(
        self,
        runs: Sequence[str | Path],
        search: str | None = None,
        max_tokens: int | None = None,
        width: int | None = None,
        vectors: str | Path | None = None,
        device: str = "cpu",
    ) -> None:
        if not runs:
            raise QAError("name at least one run folder or model file")
        offered = Path(vectors) if vectors else None
        try:
            self.members = [Member(run, offered) for run in runs]
        except OSError as error:
            raise QAError(one_line(error)) from error
        # Members point at the same tokens. A newer one differs only on rare characters.
        self.tokenizer = min(member.saved.vocabulary.tokenizer for member in self.members)
        if offered and not any(member.vector_file == offered for member in self.members):
            cause = "not the vector file that the model was trained with"
            raise QAError(f"{offered}: {cause if offered.is_file() else 'no such file'}")
        if len(runs) > 1 and search == "greedy":
            raise QAError("search=greedy: an ensemble scores whole spans; use global or beam")
        trained = self.members[0].saved.config.search if len(runs) == 1 else Search()
        chosen = {"name": search, "max_tokens": max_tokens, "width": width}
        values = msgspec.structs.asdict(trained) | {
            k: v for k, v in chosen.items() if v is not None
        }
        try:
            self.search = msgspec.convert(values, Search)
        except msgspec.ValidationError as error:
            cause, _, key = str(error).partition(" - at `$.")
            key = key.rstrip("`")
            raise QAError(
                f"search: {cause}" if key == "name" else f"{key}={chosen[key]}: {cause}"
            ) from error
        if self.search.name == "greedy" and max_tokens is not None:
            raise QAError("max_tokens: greedy search has no longest span; use global or beam")
        try:
            self.device = torch.device(device)
            for member in self.members:
                member.saved.network.to(self.device)
        except (RuntimeError, AssertionError) as error:
            raise QAError(f"device={device}: {one_line(error)}") from error

    @property
    def files(self) -> list[Path]:
        """The models, their vector files and the files that they were trained on."""
        found: list[str | Path | None] = []
        for member in self.members:
            data = member.saved.config.data
            found += [member.saved.path, member.vector_file, data.train, data.dev, data.test]
        return [Path(file) for file in found if file]

    def read(self, source: Source, columns: ColumnNames = None) -> Corpus:
        return Corpus.read(source, columns, self.tokenizer)

    def one_for_each(self, rows: Sequence[Row]) -> Corpus:
        return Corpus.of(unlabelled_examples(rows), Counter(), self.tokenizer)

    @torch.inference_mode()
    def answer(
        self, corpus: Corpus, top: int = 1, distinct: bool = False, search: Search | None = None
    ) -> list[list[Answer]]:
        """Each question's best answers, at most `top`. `distinct` ones do not overlap."""
        if not isinstance(top, Integral) or isinstance(top, bool) or top < 1:
            raise QAError(f"top={top!r}: expected a whole number, at least 1")
        survive_fork()
        search = search or self.search
        if top > 1 and search.name == "greedy":  # which has no second best
            search = msgspec.structs.replace(search, name="global")
        views = [member.questions(corpus) for member in self.members]
        on_device = partial(torch.tensor, device=self.device)
        answers = [[] if usable else [NO_ANSWER] for usable in corpus.usable]
        for positions in _with_progress(evaluation_batches(views[0], BATCH_SIZE, BATCH_TOKENS)):
            batches = (view[positions].map(on_device) for view in views)
            pointers = [m.saved.network(b) for m, b in zip(self.members, batches, strict=True)]
            spans = (column.tolist() for column in find_spans(search, pointers, top, distinct))
            for i, *found in zip(positions, *spans, strict=True):
                for first, last, score in zip(*found, strict=True):
                    if score > IMPOSSIBLE / 2:
                        start, end = corpus.characters(i, first, last)
                        text = corpus.examples[i].context[start:end]
                        answers[i].append(Answer(text, start, end, math.exp(score)))
        return answers

    def predictions(self, corpus: Corpus) -> dict[str, str]:
        """SQuAD's official form."""
        answers = zip(corpus.examples, self.answer(corpus), strict=True)
        return {example.id: best.text for example, (best,) in answers}

    def fallbacks(self, corpus: Corpus) -> list[str]:
        """A line for each member that could have had more vectors."""
        counts = [
            (m, *m.questions(corpus).unknown_tokens()) for m in self.members if m.lacks_vector_file
        ]
        return [
            f"{member.saved.path}: its vector file is not at hand, and {unknown:,} of {tokens:,} "
            "tokens fell back to the null"
            for member, unknown, tokens in counts
            if unknown
        ]


def _with_progress(batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """On a terminal, once the work has taken a moment."""
    if len(batches) < 2 or not sys.stderr.isatty():
        yield from batches
        return
    total = sum(map(len, batches))
    with tqdm(total=total, unit=" questions", leave=False, delay=SECONDS_BEFORE_PROGRESS) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))


def one_question(question: str, context: str, tokenizer: int = VERSION) -> Corpus:
    for name, text in (("question", question), ("context", context)):
        if not isinstance(text, str):
            raise QAError(f"the {name} must be text, not {type(text).__name__}")
    return Corpus.of([Example("", "", context, question, [], None)], None, tokenizer)
