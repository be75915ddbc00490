import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.config import Search
from qa_lightning.model import masked_log_softmax
from qa_lightning.model.pointers import Boundary, TokenSequence
from qa_lightning.scoring.search import find_spans
from qa_lightning.scoring.steps import IMPOSSIBLE

LENGTHS = st.lists(st.integers(1, 9), min_size=1, max_size=4)
KINDS = st.lists(st.sampled_from(["boundary", "sequence"]), min_size=1, max_size=3)


def random_pointers(kind, lengths):
    """Pointers, and a function that scores one span from its definition."""
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    if kind == "boundary":
        start, end = masked_log_softmax(3 * torch.randn(2, *mask.shape).double(), mask)
        return Boundary(start, end).for_search(), lambda b, s, e: start[b, s] + end[b, e]
    mask = torch.nn.functional.pad(mask, (0, 1), value=True)
    beta = masked_log_softmax(3 * torch.randn(32, *mask.shape).double(), mask)

    def score(b, s, e):
        return sum(beta[k, b, s + k] for k in range(e - s + 1)) + beta[e - s + 1, b, -1]

    return TokenSequence(lambda: iter(beta)).for_search(), score


@given(KINDS, LENGTHS, st.integers(1, 11), st.integers(1, 3), st.integers(0, 999))
def test_global_equals_brute_force(kinds, lengths, max_tokens, top, seed):
    torch.manual_seed(seed)
    members, scorers = zip(*(random_pointers(kind, lengths) for kind in kinds), strict=True)
    found = find_spans(Search("global", max_tokens), members, top)
    for b, length in enumerate(lengths):
        spans = itertools.combinations_with_replacement(range(length), 2)
        scored = [(sum(f(b, s, e) for f in scorers), s, e) for s, e in spans if e - s < max_tokens]
        for n, (score, s, e) in enumerate(sorted(scored, reverse=True)[:top]):
            assert (found.start[b, n], found.end[b, n]) == (s, e)
            assert found.score[b, n] == pytest.approx(float(score) / len(kinds))


@given(KINDS, LENGTHS, st.integers(1, 11), st.integers(0, 999))
def test_beam_at_full_width_equals_global(kinds, lengths, max_tokens, seed):
    torch.manual_seed(seed)
    members = [random_pointers(kind, lengths)[0] for kind in kinds]
    beam = find_spans(Search("beam", max_tokens, width=max(lengths)), members)
    assert all(map(np.array_equal, beam, find_spans(Search("global", max_tokens), members)))


def test_the_three_searches_differ():
    pointers = Boundary(
        torch.tensor([[0.4, 0.1, 0.5]]).log(), torch.tensor([[0.1, 0.8, 0.1]]).log()
    )
    expected = {"greedy": (1, 2, 0.4), "beam": (2, 2, 0.05), "global": (0, 1, 0.32)}
    for name, (start, end, probability) in expected.items():
        found = find_spans(Search(name, width=1), [pointers.for_search()])
        assert (found.start.item(), found.end.item()) == (start, end)
        assert math.exp(found.score.item()) == pytest.approx(probability)


@pytest.mark.parametrize(
    "emitted, span",
    [
        ([1, 3, 5], (1, 3)),
        ([2, 5, 4], (2, 2)),
        ([5], (0, -1)),
        ([0] + [4] * 40, (0, 4)),
        ([3, 0, 5], (0, 3)),
    ],
)
def test_greedy_sequence_runs_from_the_first_position_to_the_last_before_stop(emitted, span):
    steps = (
        torch.eye(6)[[p]].log_softmax(1) for p in itertools.chain(emitted, itertools.repeat(5))
    )
    found = find_spans(Search("greedy"), [TokenSequence(lambda: steps).for_search()])
    assert (found.start.item(), found.end.item()) == span


@given(KINDS, LENGTHS, st.integers(1, 5), st.integers(2, 12), st.integers(0, 999))
def test_distinct_spans_are_the_best_that_touch_no_better_one(kinds, lengths, longest, top, seed):
    torch.manual_seed(seed)
    members, search = [random_pointers(k, lengths)[0] for k in kinds], Search("global", longest)
    everything, found = find_spans(search, members, 999), find_spans(search, members, top, True)
    for b in range(len(lengths)):
        expected = []
        for s, e, score in zip(*(column[b] for column in everything), strict=True):
            if score > IMPOSSIBLE and all(e < first or last < s for first, last in expected):
                expected.append((s, e))
        kept = found.score[b] > IMPOSSIBLE
        assert list(zip(found.start[b, kept], found.end[b, kept], strict=True)) == expected[:top]
