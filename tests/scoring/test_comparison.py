import functools

import numpy as np
import pytest

from qa_lightning.scoring import comparison
from qa_lightning.scoring.comparison import Difference, compare


def runs(*means, questions=100_000):
    """So many alike questions that only the seeds count."""
    return np.repeat(np.array(means, float)[:, None], questions, 1)


def gaining(differences):
    """The comparison of two systems whose scores differ by these."""
    differences = np.array([differences], float)
    return compare(differences.clip(min=0), (-differences).clip(min=0))


def test_with_one_seed_and_many_questions_the_interval_is_the_normal_one():
    scores = np.random.default_rng(1).choice([0.0, 50, 100], (1, 10_570))
    found, error = compare(scores, runs(45, 50, 55, questions=10_570)), scores.std() / 10_570**0.5
    assert not found.covers_seeds and found.mean == pytest.approx(scores.mean() - 50)
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.03)


@pytest.mark.parametrize(
    "won, lost, questions, beyond",
    [(3, 0, 6, False), (4, 0, 455, False), (5, 0, 5, False), (6, 0, 455, True), (7, 1, 20, False)],
)
def test_right_or_wrong_answers_get_the_verdict_of_the_sign_test(won, lost, questions, beyond):
    differences = np.repeat([100, -100, 0], [won, lost, questions - won - lost])
    assert gaining(differences).beyond_chance == gaining(-differences).beyond_chance == beyond


@pytest.mark.parametrize("questions", [6, 25])
@pytest.mark.parametrize(
    "values, chances",
    [([100, -100], [0.5, 0.5]), ([100, -100, 0], [0.1, 0.1, 0.8]), ([10, -90], [0.9, 0.1])],
)
def test_equal_systems_differ_beyond_chance_in_at_most_5_percent(questions, values, chances):
    is_beyond = functools.cache(lambda counts: gaining(np.repeat(values, counts)).beyond_chance)
    samples = np.random.default_rng(0).multinomial(questions, chances, 2000)
    assert np.mean([is_beyond(tuple(counts)) for counts in samples]) <= 0.05


@pytest.mark.parametrize("seeds, other_spread", [(2, 0), (2, 1), (3, 5)])
def test_lucky_seeds_are_beyond_chance_in_at_most_5_percent(seeds, other_spread, monkeypatch):
    monkeypatch.setattr(comparison, "DRAWS", 4000)
    monkeypatch.setattr(comparison, "SEEDS_TRIED", ())
    sides = np.random.default_rng(0).normal(50, [[5], [other_spread]], (300, 2, seeds))
    found = [compare(*(runs(*side, questions=2000) for side in pair)) for pair in sides]
    error = (0.05 * 0.95 / len(found)) ** 0.5  # of the simulation; with no spread, 5% is exact
    assert np.mean([each.beyond_chance for each in found]) <= 0.05 + 2 * error


def test_a_few_equal_answers_do_not_show_that_there_is_no_effect():
    assert gaining([0] * 6).verdict("no effect") == "undecided"
    assert gaining([0] * 1000).verdict("no effect") == "supported"


def test_seeds_that_disagree_widen_it_by_students_t():
    found = compare(runs(69, 70, 71), runs(68, 68, 68))
    assert found.covers_seeds and not found.beyond_chance
    assert found.high == pytest.approx(2 + 4.303 / 3**0.5, abs=0.08)
    assert found.seeds_needed == 4  # 3.182 / 4**0.5 is below 2


def test_two_seeds_a_side_stay_within_what_is_possible():
    found = compare(runs(10, 20), runs(45, 55))
    assert found.low == -100 and 0 < found.high <= 100 and found.seeds_needed == 3
    assert compare(runs(51, 52, questions=20), runs(50, 51, questions=20)).seeds_needed is None


def test_a_side_with_one_seed_takes_the_variance_of_the_others():
    five = np.array([68.0, 69, 70, 71, 72])
    found = compare(runs(75), runs(70, 70), other_seeds=five)
    assert found.covers_seeds and found.low == pytest.approx(5 - 2.776 * 2.5**0.5, abs=0.1)


def test_a_seed_that_both_sides_share_is_not_noise():
    searched, greedy = runs(61.9, 72, 82.1), runs(60, 70, 80)
    assert not compare(searched, greedy).beyond_chance
    found = compare(searched, greedy, same_checkpoints=True)
    assert found.covers_seeds and found.low == pytest.approx(2 - 0.4303 / 3**0.5, abs=0.02)


def test_groups_of_other_questions_are_reweighted_apart():
    halves = np.tile([0.0, 100.0], (1, 200))
    assert compare(halves, halves).high < 1
    apart = compare(halves, halves, paired=False)
    assert apart.high == pytest.approx(1.96 * 50 / 200**0.5, rel=0.1)


@pytest.mark.parametrize(
    "low, high, higher, lower, no_effect",
    [
        (0.1, 0.9, "supported", "contradicted", "supported"),
        (-0.9, 0.9, "undecided", "undecided", "supported"),
        (-10, 17, "undecided", "undecided", "undecided"),
        (0.5, 3, "supported", "contradicted", "undecided"),
        (-3, -1.1, "contradicted", "supported", "contradicted"),
    ],
)
def test_the_verdicts(low, high, higher, lower, no_effect):
    verdict = Difference((low + high) / 2, low, high).verdict
    assert list(map(verdict, ["higher", "lower", "no effect"])) == [higher, lower, no_effect]
