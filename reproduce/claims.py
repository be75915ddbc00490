"""The papers' claims, and the rule that turns measured differences into a verdict."""

from collections.abc import Callable
from dataclasses import dataclass

from reproduce import plan
from reproduce.plan import Entry
from reproduce.records import Record, Records

HIGHER, LEVEL, LOWER = 1, 0, -1
Measured = tuple[float, float]  # a difference in F1, and at how many epochs


def seed_spread(records: Records, epochs: float) -> float | None:
    """The five boundary seeds' highest F1 less their lowest, after `epochs` or all they had."""
    seeds = [record for run in plan.SEEDS if (record := records.get(run))]
    if len(seeds) < len(plan.SEEDS):
        return None
    epochs = min(epochs, *(record.result.epochs for record in seeds))
    scores = [f1 for record in seeds if (f1 := record.f1_within(epochs)) is not None]
    return max(scores) - min(scores)


def f1_gain(a: Record, b: Record) -> Measured:
    """At the epochs of the shorter run."""
    epochs = min(a.result.epochs, b.result.epochs)
    ours, theirs = a.f1_within(epochs), b.f1_within(epochs)
    if ours is None or theirs is None:
        raise ValueError("not scored at equal epochs")
    return ours - theirs, epochs


def long_against_short(record: Record) -> Measured:
    f1 = record.details.f1_by_answer_length
    return f1["10+"] - min(f1[str(words)] for words in range(1, 6)), record.result.epochs


def why_against_the_rest(record: Record) -> Measured:
    f1 = record.details.f1_by_question_type
    others = (score for name, score in f1.items() if name not in ("why", "other"))
    return f1["why"] - min(others), record.result.epochs


@dataclass(frozen=True)
class Claim:
    text: str
    compared: str
    expected: set[int]
    cases: list[tuple[Entry, ...]]  # each gives `measure` its records
    measure: Callable[..., Measured] = f1_gain

    def row(self, records: Records) -> list[str]:
        found = [[record for e in case if (record := records.get(e))] for case in self.cases]
        if sum(map(len, found)) < sum(map(len, self.cases)):
            return [self.text, self.compared, "", "", "", "not run"]
        try:
            differences, epochs = zip(*(self.measure(*case) for case in found), strict=True)
        except (KeyError, ValueError):
            return [self.text, self.compared, "", "", "", "its records cannot be compared"]
        shown = ", ".join(f"{x:+.1f}" for x in differences), ", ".join(f"{n:g}" for n in epochs)
        spread = seed_spread(records, min(epochs))
        if spread is None:
            return [self.text, self.compared, *shown, "", "awaits the five seeds"]
        verdict = self._verdict(differences, spread)
        return [self.text, self.compared, *shown, f"{spread:.1f}", verdict]

    def _verdict(self, differences: tuple[float, ...], spread: float) -> str:
        signs = {(x > spread) - (x < -spread) for x in differences}
        if signs <= self.expected:
            return "supported"
        return "no difference" if signs <= self.expected | {LEVEL} else "contradicted"


_BOTH, _MODELS = "coattention, then Match-LSTM", [(plan.DEFAULT,), (plan.MATCH,)]
_RATES = plan.ABLATIONS[1].runs
CLAIMS = [
    Claim(
        "150 is enough",
        "l = 300 − l = 150",
        {LEVEL, LOWER},
        [(plan.WANG["boundary_300"], plan.MATCH)],
    ),
    Claim(
        "Search helps",
        f"Global − greedy: {_BOTH}",
        {HIGHER},
        [(plan.COATT, plan.COATT_GREEDY), (plan.MATCH, plan.MATCH_GREEDY)],
    ),
    Claim(
        "Boundary beats sequence",
        "Boundary − sequence, both with global search",
        {HIGHER},
        [(plan.MATCH, plan.SEQUENCE_GLOBAL)],
    ),
    Claim(
        "Long answers are hardest",
        f"10 words or more − the hardest length of 1 to 5: {_BOTH}",
        {LOWER},
        [*_MODELS],
        long_against_short,
    ),
    Claim(
        '"Why" questions are hardest',
        f'"Why" − the hardest other question word: {_BOTH}',
        {LOWER},
        [*_MODELS],
        why_against_the_rest,
    ),
    Claim(
        "The per-position bias hurts",
        "With − without",
        {LOWER},
        [(plan.HONG["coatt_lstm"], plan.NO_POSITION_BIAS)],
    ),
    Claim(
        "b^p does nothing",
        "With − without",
        {LEVEL},
        [(plan.HONG["match_lstm_ans_ptr"], plan.NO_B_P)],
    ),
    Claim("1e-4 beats 1e-3", "1e-4 − 1e-3", {HIGHER}, [(_RATES["0.0001"], _RATES["0.001"])]),
]
