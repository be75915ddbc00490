"""The verdicts on the papers' claims, from records whose answers are made up."""

from pathlib import Path

import pytest

from qa_lightning.data.files.examples import Example
from reproduce import plan
from reproduce.claims import CLAIMS, Evidence
from reproduce.records import Records, write_answers
from tests.reproduce.made_up import put

WORDS = ("why", "what", "how", "who", "when", "which", "where", "is")
QUESTIONS = 800
EXAMPLES = [
    Example(str(n), "", "fox owl", f"{WORDS[n % 8]} it?", ["fox"], (0, 3)) for n in range(QUESTIONS)
]


def record(entry, f1, epochs, is_right=None):
    """Its first questions are answered rightly, as many as give that F1."""
    is_right = is_right or (lambda n: n < f1 / 100 * QUESTIONS)
    folder = put(entry, f1, epochs, curve=[f1] * epochs, format_version=2)
    write_answers(folder, [(0, 3) if is_right(n) else (4, 7) for n in range(QUESTIONS)])


def seeds(runs, scores, epochs):
    for run, f1 in zip(runs, scores, strict=True):
        record(run, f1, epochs)


def row(words):
    (claim,) = [claim for claim in CLAIMS if words in claim.text]
    return claim.row(Evidence(Records(Path("results")), EXAMPLES))[2:]


@pytest.mark.parametrize(
    "without, verdict",
    [
        ([70, 70, 70], "supported"),
        ([60, 66.5, 73], "undecided"),  # 3.5 lower, but its seeds lie far apart
        ([60, 60.25, 60], "contradicted"),
    ],
)
def test_no_effect_needs_a_narrow_interval_at_the_fourth_epoch(without, verdict):
    seeds(plan.SEEDS, [80] * 5, 15)
    seeds(plan.NO_ATTENTION_BIAS, without, 4)
    assert row("b^p") == ["", "awaits match_lstm_ensemble/seed_1", "undecided"]
    seeds([run.at(4) for run in plan.SEEDS], [70, 70.25, 70, 69.75, 70], 4)
    epochs, _, found = row("b^p")
    assert (epochs, found) == ("4", verdict)


def test_the_wide_model_is_compared_at_fixed_epochs_and_with_all_its_seeds():
    seeds(plan.SEEDS, [75] * 5, 20)
    seeds([run.at(15) for run in plan.SEEDS], [70] * 5, 15)
    seeds(plan.WIDE_SEEDS[:2], [80, 80], 10)
    record(plan.WIDE_SEEDS[2], 80, 4)
    assert row("150") == ["", "awaits match_lstm_boundary_300/seed_2", "undecided"]
    record(plan.WIDE_SEEDS[2], 80, 10)
    epochs, difference, verdict = row("150")
    assert (epochs, verdict) == ("10 and 15", "contradicted") and difference.startswith("+10.00 [")


def test_two_searches_of_one_checkpoint_share_their_seed():
    seeds(plan.SEEDS, [70, 50, 60, 80, 90], 15)  # a spread that would hide any difference
    record(plan.COATT, 70, 8)
    for greedy, epochs in ((plan.COATT_GREEDY, 8), (plan.MATCH_GREEDY, 15)):
        record(greedy, 68, epochs)
    assert row("Search")[::2] == ["8; 15", "supported"]
    record(plan.COATT, 70, 9)
    assert row("Search") == ["", "awaits coatt_ans_ptr/greedy", "undecided"]


@pytest.mark.parametrize(
    "words, better, worse, epochs",
    [
        ("Dropout", plan.SWEEPS["dropout"].seeds[0.2], plan.SWEEPS["dropout"].seeds[0], 10),
        ("Ans-Ptr", [plan.COATT_GREEDY], [plan.COATT_LSTM_TUNED], 20),
        ("affine", [plan.COATT_LSTM], [plan.AFFINE], 10),
        ("plain LSTM", [plan.COATT_LSTM], [plan.LSTM_LSTM], 10),
    ],
)
def test_hong_et_als_models_are_compared_at_equal_budgets(words, better, worse, epochs):
    seeds(plan.SEEDS, [70] * 5, 15)
    seeds(better, [70] * len(better), epochs)
    for f1, had, verdict in ((60, 1, "undecided"), (60, epochs, "supported")):
        seeds(worse, [f1] * len(worse), had)
        assert row(words)[-1] == verdict
    seeds(worse, [80] * len(worse), epochs)
    assert row(words)[::2] == [str(epochs), "contradicted"]


def test_the_slow_rate_is_judged_at_the_authors_budget():
    seeds(plan.SEEDS, [70] * 5, 15)
    record(plan.DEFAULT, 70, 10)
    record(plan.SLOW, 60, 10)
    assert row("1e-4") == ["", "awaits default/lr_0.0001", "undecided"]
    record(plan.SLOW, 60, 20)
    assert row("1e-4")[::2] == ["20 and 10", "contradicted"]


@pytest.mark.parametrize("spread, verdict", [(0.25, "supported"), (8, "undecided")])
def test_one_seed_takes_the_boundary_seeds_variance(spread, verdict):
    record(plan.DEFAULT, 70, 10)
    record(plan.SLOW, 75, 20)
    seeds(plan.SEEDS, [70 - spread, 70, 70, 70, 70 + spread], 15)
    assert row("1e-4")[-1] == verdict


def test_hardest_means_below_every_other_group_in_both_models():
    seeds(plan.SEEDS, [70] * 5, 15)
    record(plan.DEFAULT, 70, 10, lambda n: WORDS[n % 8] not in ("why", "is"))
    record(plan.MATCH, 70, 15, lambda n: WORDS[n % 8] != "why")
    assert row("Why")[::2] == ["10; 15", "supported"]
    record(plan.MATCH, 70, 15, lambda n: WORDS[n % 8] != "how")
    assert row("Why")[-1] == "contradicted"
