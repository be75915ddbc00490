"""The papers' claims, and the runs that decide them. `scoring/comparison.py` has the rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qa_lightning.data.files.examples import Example
from qa_lightning.reporting.analysis import answer_length, question_type
from qa_lightning.scoring.comparison import Claimed, Difference, compare
from reproduce import plan
from reproduce.budgets import why_unfinished
from reproduce.check import analysed
from reproduce.plan import Entry
from reproduce.records import Record, Records

COLUMNS = ["Claim", "Compared", "Epochs", "F1 difference [95% interval]", "Verdict"]


class Waiting(Exception):
    """A record that a verdict needs is not final."""


class Measured(NamedTuple):
    difference: Difference
    epochs: str


@dataclass
class Evidence:
    records: Records
    examples: Sequence[Example]  # the dev set

    def final(self, entries: Sequence[Entry], epochs: int | None = None) -> list[Record]:
        """Their finished records or, if `epochs` is given, their records at that epoch."""
        found = []
        for entry in entries:
            record = self.records.at(entry, epochs) if epochs else self.records.get(entry)
            if not record or (not epochs and why_unfinished(entry, self.records)):
                raise Waiting(entry.path.as_posix())
            found.append(record)
        return found

    def scores(self, records: Sequence[Record]) -> np.ndarray:
        """(seeds, questions): the F1 of each answer."""
        return np.array([analysed(self.examples, r.answers(), False).scores[:, 1] for r in records])

    def boundary_seeds(self, epochs: float) -> np.ndarray:
        """The five seeds' F1 after `epochs`, or after all of their epochs if those are fewer."""
        seeds = []
        for run in plan.SEEDS:
            if not (record := self.records.get(run)):
                raise Waiting(run.path.as_posix())
            seeds.append(record)
        epochs = min(epochs, *(record.result.epochs for record in seeds))
        return np.array([record.f1_within(epochs) for record in seeds])


Case = Callable[[Evidence], Measured]


def between(runs: Sequence[Entry], baseline: Sequence[Entry], at: int | None = None) -> Case:
    """The F1 of `runs` less that of `baseline`. Each side lists its seeds."""

    def measure(evidence: Evidence) -> Measured:
        sides = evidence.final(runs, at), evidence.final(baseline, at)
        epochs = [side[0].result.epochs for side in sides]
        seeds = evidence.boundary_seeds(min(epochs))
        difference = compare(*map(evidence.scores, sides), other_seeds=seeds)
        return Measured(difference, " and ".join(f"{n:g}" for n in dict.fromkeys(epochs)))

    return measure


def within(run: Entry, group_of: Callable[[Example], str], group: str, *others: str) -> Case:
    """One run's F1 on a group of questions, less its F1 on the hardest of the `others`."""

    def measure(evidence: Evidence) -> Measured:
        (record,) = evidence.final([run])
        scores, groups = evidence.scores([record]), np.array([*map(group_of, evidence.examples)])
        hardest = min((scores[:, groups == name] for name in others), key=np.mean)
        seeds = evidence.boundary_seeds(record.result.epochs)
        difference = compare(scores[:, groups == group], hardest, other_seeds=seeds, paired=False)
        return Measured(difference, f"{record.result.epochs:g}")

    return measure


@dataclass(frozen=True)
class Claim:
    text: str
    compared: str
    claimed: Claimed
    cases: list[Case]

    def row(self, evidence: Evidence) -> list[str]:
        """A claim about several models is contradicted by one, and supported only by all."""
        try:
            found = [measure(evidence) for measure in self.cases]
        except Waiting as entry:
            return [self.text, self.compared, "", f"awaits {entry}", "undecided"]
        verdicts = {each.difference.verdict(self.claimed) for each in found}
        verdict = next(v for v in ("contradicted", "undecided", "supported") if v in verdicts)
        epochs = "; ".join(each.epochs for each in found)
        return [
            self.text,
            self.compared,
            epochs,
            "; ".join(str(e.difference) for e in found),
            verdict,
        ]


def _question_word(example: Example) -> str:
    return question_type(example.question)


_BOTH, _MODELS = "for coattention and for Match-LSTM", (plan.DEFAULT, plan.MATCH)
_OTHER_WORDS = ("what", "how", "who", "when", "which", "where")
CLAIMS = [
    Claim(
        "A hidden size of 150 is enough",
        "l = 300 minus l = 150",
        "no effect",
        [between([plan.WIDE], plan.SEEDS)],
    ),
    Claim(
        "Search helps",
        f"Global minus greedy search, {_BOTH}",
        "higher",
        [between([plan.COATT], [plan.COATT_GREEDY]), between(plan.SEEDS[:1], [plan.MATCH_GREEDY])],
    ),
    Claim(
        "Boundary beats sequence",
        "Boundary minus sequence, both read greedily",
        "higher",
        [between([plan.MATCH_GREEDY], [plan.SEQUENCE])],
    ),
    Claim(
        "Long answers are hardest",
        f"Answers of 10 words or more minus the hardest length from 1 to 5, {_BOTH}",
        "lower",
        [within(run, answer_length, "10+", *"12345") for run in _MODELS],
    ),
    Claim(
        '"Why" questions are hardest',
        f'"Why" minus the hardest other question word, {_BOTH}',
        "lower",
        [within(run, _question_word, "why", *_OTHER_WORDS) for run in _MODELS],
    ),
    Claim(
        "The per-position bias hurts",
        "Coattention / LSTM with the bias minus without it",
        "lower",
        [between(plan.POSITION_BIAS, plan.NO_POSITION_BIAS)],
    ),
    Claim(
        "The attention bias b^p does nothing",
        "Boundary with the bias minus without it",
        "no effect",
        [between(plan.SEEDS, plan.NO_ATTENTION_BIAS, at=plan.COMPARED_AT)],
    ),
    Claim(
        "A learning rate of 1e-4 beats 1e-3",
        "Coattention at 1e-4 minus at 1e-3",
        "higher",
        [between([plan.SLOW], [plan.DEFAULT])],
    ),
]
