"""One system's predictions, scored question by question and broken down."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qa_lightning.data.files.examples import Example
from qa_lightning.reporting.errors import RULES, Span, classify
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.metrics import score_each
from qa_lightning.scoring.unanswerable import Unanswerable, is_scored

QUESTION_TYPES = ("what", "how", "who", "when", "which", "where", "why", "other")
ANSWER_LENGTHS = (*map(str, range(1, 10)), "10+", "none")
THRESHOLDS = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Group(NamedTuple):
    name: str
    questions: int
    exact_match: float
    f1: float


def question_type(question: str) -> str:
    """By the first word."""
    first = next(iter(question.lower().split()), "")
    return first if first in QUESTION_TYPES else "other"


def answer_length(example: Example) -> str:
    """By the words of the first gold answer."""
    if not example.answers:
        return "none"
    words = len(example.answers[0].split())
    return "10+" if words >= 10 else str(words)


class Analysis:
    def __init__(
        self,
        examples: Sequence[Example],
        predictions: Mapping[str, str],
        unanswerable: Unanswerable,
        spans: Mapping[str, Span] | None = None,
    ) -> None:
        """`spans` are the places that the system pointed at, by id, where they are known."""
        self.examples = [example for example in examples if is_scored(example, unanswerable)]
        self.unanswerable: Unanswerable = unanswerable
        self.predictions = [predictions.get(example.id) for example in self.examples]
        self.scores = score_each(self.examples, predictions, unanswerable)  # (questions, 2)
        self.exact_match, self.f1 = self.scores.mean(0).tolist()
        self.spans = [spans.get(example.id) if spans else None for example in self.examples]
        self.classes = [
            classify(example, said, unanswerable, span)
            for example, said, span in zip(self.examples, self.predictions, self.spans, strict=True)
        ]

    def by_question_type(self) -> list[Group]:
        return self._groups([question_type(e.question) for e in self.examples], QUESTION_TYPES)

    def by_answer_length(self) -> list[Group]:
        return self._groups(list(map(answer_length, self.examples)), ANSWER_LENGTHS)

    def class_counts(self) -> dict[str, int]:
        counts = Counter(self.classes)
        possible = any(example.unanswerable for example in self.examples)
        return {name: counts[name] for name in RULES if possible or name != "unanswerable"}

    def by_threshold(self, probabilities: Mapping[str, float]) -> Table:
        """What each `--min-score` would do, given each prediction's probability by id."""
        withheld = score_each(self.examples, {e.id: "" for e in self.examples}, self.unanswerable)
        said = zip(self.examples, self.predictions, strict=True)
        sureness = np.array([probabilities[e.id] if text else -1 for e, text in said])
        rows = []
        for threshold in THRESHOLDS:
            answered = sureness >= threshold
            theirs = [f"{x.mean():.1f}" if len(x) else "" for x in self.scores[answered].T]
            overall = np.where(answered, self.scores[:, 1], withheld[:, 1]).mean()
            count = f"{answered.sum():,} ({answered.mean():.1%})"
            rows.append([f"{threshold:g}", count, *theirs, f"{overall:.1f}"])
        return Table(["min score", "answered", "their EM", "their F1", "F1 of all"], rows)

    def _groups(self, labels: list[str], names: Sequence[str]) -> list[Group]:
        members = {name: self.scores[np.array(labels) == name] for name in names}
        return [Group(name, len(s), *s.mean(0).tolist()) for name, s in members.items() if len(s)]
