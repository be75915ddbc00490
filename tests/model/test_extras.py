"""The parts that go beyond the papers."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from qa_lightning.checkpoint import build_network
from qa_lightning.data.dataset import Questions
from qa_lightning.data.vocabulary import Vocabulary
from qa_lightning.inference.reader import one_question
from qa_lightning.model import Sequences
from qa_lightning.model.extras import Alignment, QuestionSummary, ResidualLayer, token_features
from tests.model import equations
from tests.support import configure, metrics, train


def test_token_features():
    corpus = one_question("When was NASA founded by Who", "NASA founding who 1958 3.5 B52 who")
    lookup = Vocabulary([], [], 1).look_up(corpus.words, None)
    batch = Questions(corpus, lookup, features=True)[np.array([0])]
    twice = math.log(2)
    # in the question: as written, lower, stemmed; capital, all capitals, digit, number, year; count
    expected = [
        [1, 1, 1, 1, 1, 0, 0, 0, 0],
        [0, 0, 1, 0, 0, 0, 0, 0, 0],
        [0, 1, 1, 0, 0, 0, 0, 0, twice],
        [0, 0, 0, 0, 0, 1, 1, 1, 0],
        [0, 0, 0, 0, 0, 1, 1, 0, 0],
        [0, 0, 0, 1, 1, 1, 0, 0, 0],
        [0, 1, 1, 0, 0, 0, 0, 0, twice],
    ]
    assert_close(
        token_features(batch.words, batch.context, batch.question)[0], torch.tensor(expected)
    )


def test_layers_against_plain_loops():
    context, question = (
        Sequences(torch.randn(1, T, 4).double(), torch.tensor([T - 1])) for T in (6, 4)
    )
    C, Q = list(context.states[0, :-1]), list(question.states[0, :-1])
    align, layer, summary = (
        Alignment(4).double(),
        ResidualLayer(4, 0).double(),
        QuestionSummary(4, 3).double(),
    )

    def aligned(x, others):
        likeness = [align.W(x).relu() @ align.W(other).relu() for other in others]
        return equations.weighted(equations.softmax(likeness), others)

    for ours, text, others in zip(align(context, question), (C, Q), (Q, C), strict=True):
        assert_close(ours[0, :-1], torch.stack([aligned(x, others) for x in text]))
    assert_close(
        layer(context)[0, :-1], torch.stack(C) + torch.stack(equations.lstm(layer.lstm, C))
    )
    pooled = equations.weighted(equations.softmax([summary.weigh(q)[0] for q in Q]), Q)
    assert_close(summary(question)[0], summary.project(pooled).tanh())


def test_variational_dropout_has_one_mask_for_a_text():
    network = build_network(configure("variational_dropout=true"), torch.zeros(1, 2))
    dropped = network.encoder.dropout(torch.ones(2, 5, 300))
    assert dropped.equal(dropped[:, :1].expand(-1, 5, -1)) and not dropped[0].equal(dropped[1])


def test_the_rate_rises_holds_and_falls(sample):
    schedule = "optimizer.lr=0.01", "optimizer.warmup=0.25", "optimizer.decay=0.5"
    train(sample, "run", *schedule, "trainer.max_steps=8", "trainer.log_every_n_steps=1")
    rates = [100 * float(row["train/lr"]) for row in metrics("run")]
    assert rates == pytest.approx([0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25])
