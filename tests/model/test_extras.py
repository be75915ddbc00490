"""The parts that go beyond the papers."""

import math

import numpy as np
import torch
from torch.testing import assert_close

from qa_lightning.batch import Tokens
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.files.examples import Example
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.model import Sequences
from qa_lightning.model.build import build_network
from qa_lightning.model.embeddings.spelling import Characters, token_features
from qa_lightning.model.embeddings.word_vectors import soft_matches
from qa_lightning.model.network import QuestionSummary, ResidualLayer
from tests.model import equations
from tests.support import configure


def one_question(question, context):
    return Corpus.of([Example("", "", context, question, [], None)])


def test_token_features():
    corpus = one_question("When was NASA founded by Who", "NASA founding who 1958 3.5 B52 who")
    lookup = Vocabulary([], [], 1).look_up(corpus.words, None)
    batch = Questions(corpus, lookup, spelling=True)[np.array([0])].map(torch.tensor)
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


def test_soft_matches_ignore_padding_and_words_without_a_vector():
    vectors = torch.tensor([[2.0, 0], [3, 4], [0, 0], [0, -5]])
    context = Tokens(torch.tensor([[0, 2, 3, 1]]), torch.tensor([3]))
    question = Tokens(torch.tensor([[1, 0]]), torch.tensor([1]))
    of_context, of_question = soft_matches(vectors, context, question)
    assert_close(of_context[0, :3, 0], 4 * torch.tensor([0.6, 0, -0.8]) - 1)
    assert_close(of_question[0, :1, 0], 4 * torch.tensor([0.6]) - 1)


def test_characters_against_a_plain_loop():
    corpus = one_question("?", "a café counterrevolutionaries")
    lookup = Vocabulary([], [], 1).look_up(corpus.words, None)
    batch, layer = (
        Questions(corpus, lookup, spelling=True)[np.array([0])].map(torch.tensor),
        Characters(5),
    )
    expected = []
    for kept in (b"a", b"caf\xc3\xa9", b"counterrionaries"):
        letters = layer.letters(torch.tensor([*kept, *[0] * (16 - len(kept))]))
        windows = [layer.filters(letters[at : at + 4].T.flatten()) for at in range(13)]
        expected.append(torch.stack(windows).amax(0).tanh())
    assert_close(layer(batch.words)[batch.context.words[0]], torch.stack(expected))


def test_layers_against_plain_loops():
    context, question = (
        Sequences(torch.randn(1, T, 4).double(), torch.tensor([T - 1])) for T in (6, 4)
    )
    C, Q = list(context.states[0, :-1]), list(question.states[0, :-1])
    layer, summary = ResidualLayer(4, 0).double(), QuestionSummary(4, 3).double()
    assert_close(
        layer(context)[0, :-1], torch.stack(C) + torch.stack(equations.lstm(layer.lstm, C))
    )
    pooled = equations.weighted(equations.softmax([summary.weigh(q)[0] for q in Q]), Q)
    assert_close(summary(question)[0], summary.project(pooled).tanh())


def test_variational_dropout_has_one_mask_for_a_text():
    network = build_network(configure("variational_dropout=true"), torch.zeros(1, 2))
    dropped = network.encoder.dropout(torch.ones(2, 5, 300))
    assert dropped.equal(dropped[:, :1].expand(-1, 5, -1)) and not dropped[0].equal(dropped[1])
