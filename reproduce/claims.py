"""The papers' claims, and the rule that turns measured differences into a verdict."""

from collections.abc import Callable
from dataclasses import dataclass

from reproduce import plan
from reproduce.plan import Entry
from reproduce.records import Record, Records

MARGIN = 1.0  # F1; a smaller difference could be the seed's
EPOCHS_TO_COMPARE_RUNS = 5  # earlier than this, whichever learns faster wins
EPOCHS_TO_JUDGE_A_MODEL = 1


def higher(difference: float) -> bool:
    return difference >= MARGIN


def lower(difference: float) -> bool:
    return difference <= -MARGIN


def no_higher(difference: float) -> bool:
    return difference < MARGIN


def level(difference: float) -> bool:
    return abs(difference) < MARGIN


def f1_gain(a: Record, b: Record) -> float:
    return a.result.f1 - b.result.f1


def long_against_short(record: Record) -> float:
    f1 = record.details.f1_by_answer_length
    return f1["10+"] - min(f1[str(words)] for words in range(1, 6))


def why_against_the_rest(record: Record) -> float:
    f1 = record.details.f1_by_question_type
    return f1["why"] - min(score for name, score in f1.items() if name not in ("why", "other"))


@dataclass(frozen=True)
class Claim:
    text: str
    compared: str
    holds: Callable[[float], bool]
    cases: list[tuple[Entry, ...]]  # each gives `measure` its records
    measure: Callable[..., float] = f1_gain
    epochs_needed: int = EPOCHS_TO_COMPARE_RUNS

    def row(self, records: Records) -> list[str]:
        found = [[record for e in case if (record := records.get(e))] for case in self.cases]
        if sum(map(len, found)) < sum(map(len, self.cases)):
            return [self.text, self.compared, "", "", "not run"]
        try:
            differences = [self.measure(*case) for case in found]
        except (KeyError, ValueError):
            return [self.text, self.compared, "", "", "the dev set lacks such questions"]
        epochs = min(record.result.epochs for case in found for record in case)
        holds = all(map(self.holds, differences))
        verdict = "supported" if holds else "contradicted"
        if epochs < self.epochs_needed:
            verdict = f"too short to tell; so far {'for' if holds else 'against'}"
        shown = ", ".join(f"{difference:+.1f}" for difference in differences)
        return [self.text, self.compared, shown, f"{epochs:.2g}", verdict]


_ROWS, _BOTH = plan.OTHER_ROWS, "Coatt-Ans-Ptr, then Match-LSTM"
CLAIMS = [
    Claim(
        "150 is enough",
        "l = 300 − l = 150",
        no_higher,
        [(_ROWS["match_lstm_boundary_300"], plan.MATCH_SHORT)],
    ),
    Claim(
        "Search helps",
        f"Global − greedy: {_BOTH}",
        higher,
        [(plan.COATT_GLOBAL, plan.COATT), (plan.MATCH, plan.MATCH_GREEDY)],
        epochs_needed=EPOCHS_TO_JUDGE_A_MODEL,
    ),
    Claim(
        "Boundary beats sequence",
        "Boundary − sequence, both greedy",
        higher,
        [(plan.MATCH_SHORT_GREEDY, _ROWS["match_lstm_sequence"])],
    ),
    Claim(
        "Long answers are hardest",
        f"10 words or more − the hardest length of 1 to 5: {_BOTH}",
        lower,
        [(plan.COATT,), (plan.MATCH,)],
        long_against_short,
        EPOCHS_TO_JUDGE_A_MODEL,
    ),
    Claim(
        '"Why" questions are hardest',
        f'"Why" − the hardest other question word: {_BOTH}',
        lower,
        [(plan.COATT,), (plan.MATCH,)],
        why_against_the_rest,
        EPOCHS_TO_JUDGE_A_MODEL,
    ),
    Claim(
        "The per-position bias hurts",
        "With − without",
        lower,
        [(_ROWS["coatt_lstm"], plan.NO_POSITION_BIAS)],
    ),
    Claim(
        "b^p does nothing", "With − without", level, [(_ROWS["match_lstm_ans_ptr"], plan.NO_B_P)]
    ),
    Claim("1e-4 beats 1e-3", "1e-4 − 1e-3", higher, [(plan.COATT, plan.COATT_1E3)]),
]
