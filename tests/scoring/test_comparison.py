import numpy as np
import pytest

from qa_lightning.scoring.comparison import Difference, compare


def runs(*means, questions=50):
    return np.repeat(np.array(means, float)[:, None], questions, 1)


def test_with_one_seed_the_interval_covers_the_questions_alone():
    scores = np.random.default_rng(1).normal(1, 10, (1, 400))
    found, error = compare(scores, runs(0, 5, -5, questions=400)), scores.std() / 20
    assert not found.covers_seeds and found.mean == pytest.approx(scores.mean())
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.07)


def test_seeds_that_disagree_widen_it_by_students_t():
    found = compare(runs(69, 70, 71), runs(68, 68, 68))
    assert found.covers_seeds and not found.beyond_chance
    assert found.high == pytest.approx(2 + 4.303 / 3**0.5, abs=0.06)


def test_a_side_with_one_seed_takes_the_variance_of_the_others():
    five = np.array([68.0, 69, 70, 71, 72])
    found = compare(runs(75), runs(70, 70), other_seeds=five)
    assert found.covers_seeds and found.low == pytest.approx(5 - 2.776 * 2.5**0.5, abs=0.08)


def test_groups_of_other_questions_are_resampled_apart():
    halves = np.tile([0.0, 100.0], (1, 200))
    assert compare(halves, halves)[:3] == (0, 0, 0)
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
