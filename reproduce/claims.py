"""The papers' claims, and the runs that decide them. `scoring/comparison.py` has the rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qa_lightning.data.files.examples import Example
from qa_lightning.reporting.analysis import answer_length, question_type
from qa_lightning.scoring.comparison import Claimed, Difference, compare
from reproduce import plan
from reproduce.budgets import most_epochs
from reproduce.check import analysed
from reproduce.plan import Entry, Rescored, Run
from reproduce.records import Record, Records

COLUMNS = ["Claim", "Compared", "Epochs", "F1 difference [95% interval]", "Verdict"]


class Waiting(Exception):
    """A record that a verdict needs is not final."""

    def __init__(self, entry: Entry) -> None:
        super().__init__(entry.path.as_posix())


class Measured(NamedTuple):
    difference: Difference
    epochs: str


@dataclass
class Evidence:
    records: Records
    examples: Sequence[Example]  # the dev set

    def final(self, entries: Sequence[Run | Rescored], epochs: int | None = None) -> list[Record]:
        """Their records after exactly `epochs` or, without that, once they are trained enough."""
        found = []
        for entry in entries:
            record = self.records.at(entry, epochs) if epochs else self.records.get(entry)
            if not record or record.result.epochs < (epochs or _enough_epochs(entry)):
                raise Waiting(entry)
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
                raise Waiting(run)
            seeds.append(record)
        epochs = min(epochs, *(record.result.epochs for record in seeds))
        return np.array([record.f1_within(epochs) for record in seeds])


def _enough_epochs(entry: Run | Rescored) -> int:
    """A run that is trained beyond its preset's epochs already counts once it has had those."""
    run = entry.members[0] if isinstance(entry, Rescored) else entry
    return min(most_epochs(run), plan.preset_config(run).trainer["max_epochs"])


Case = Callable[[Evidence], Measured]
Side = Sequence[Run | Rescored]  # one for each seed


def between(
    runs: Side, baseline: Side, at: tuple[int, int] | tuple[None, None] = (None, None)
) -> Case:
    """The F1 of `runs` less that of `baseline`, finished or else `at` these epochs."""

    def measure(evidence: Evidence) -> Measured:
        sides = evidence.final(runs, at[0]), evidence.final(baseline, at[1])
        epochs = [side[0].result.epochs for side in sides]
        seeds = evidence.boundary_seeds(min(epochs))
        difference = compare(*map(evidence.scores, sides), other_seeds=seeds)
        return Measured(difference, " and ".join(f"{n:g}" for n in dict.fromkeys(epochs)))

    return measure


def over_its_rescoring(entry: Rescored) -> Case:
    """A checkpoint's own F1, less its F1 under another search.

    Both sides share their seed and their epochs, so only the choice of questions is chance.
    """

    def measure(evidence: Evidence) -> Measured:
        (run,) = entry.members
        own, other = evidence.records.get(run), evidence.records.get(entry)
        if not (own and other) or own.result.train_seconds != other.result.train_seconds:
            raise Waiting(entry)
        difference = compare(*(evidence.scores([r]) for r in (own, other)), same_checkpoints=True)
        return Measured(difference, f"{own.result.epochs:g}")

    return measure


def within(run: Run, group_of: Callable[[Example], str], group: str, *others: str) -> Case:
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
_DROPOUT = plan.SWEEPS["dropout"].seeds
CLAIMS = [
    Claim(
        "A hidden size of 150 is enough",
        "l = 300 minus l = 150",
        "no effect",
        [between(plan.WIDE_SEEDS, plan.SEEDS, at=(10, plan.MATCH_EPOCHS))],
    ),
    Claim(
        "Search helps",
        f"Global minus greedy search, {_BOTH}",
        "higher",
        [over_its_rescoring(plan.COATT_GREEDY), over_its_rescoring(plan.MATCH_GREEDY)],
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
        [between(plan.SEEDS, plan.NO_ATTENTION_BIAS, at=(plan.BIAS_EPOCHS, plan.BIAS_EPOCHS))],
    ),
    Claim(
        "A learning rate of 1e-4 beats 1e-3",
        "Coattention at 1e-4 minus at 1e-3",
        "higher",
        [between([plan.SLOW], [plan.DEFAULT])],
    ),
    Claim(
        "Dropout of 0.2 helps",
        "Coattention with 0.2 minus with none",
        "higher",
        [between(_DROPOUT[0.2], _DROPOUT[0])],
    ),
    Claim(
        "Ans-Ptr beats the LSTM decoder",
        "The two tuned rows, both read greedily",
        "higher",
        [between([plan.COATT_GREEDY], [plan.COATT_LSTM_TUNED])],
    ),
    Claim(
        "The affine decoder is too weak",
        "Coattention / Affine minus Coattention / LSTM",
        "lower",
        [between([plan.AFFINE], [plan.COATT_LSTM])],
    ),
    Claim(
        "Coattention beats a plain LSTM encoder",
        "Coattention / LSTM minus LSTM / LSTM",
        "higher",
        [between([plan.COATT_LSTM], [plan.LSTM_LSTM])],
    ),
]
