"""What a transformer is given: the whole question, and a bounded number of windows in a call."""

from types import SimpleNamespace

import pytest
import torch

from qa_lightning import QAError, Reader
from qa_lightning.batch import SubwordRows
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.files.examples import Example
from qa_lightning.model.embeddings import transformer as embedding
from qa_lightning.storage.checkpoint import SavedModel
from tests.support import CONTEXT, QUESTION

LIMIT = 45  # three quarters of the tiny BERT's 64 positions, less its three special subwords
TOO_LONG = f"the question has more than {LIMIT} subwords"


def question_of(subwords, last="fox"):
    return "the " * (subwords - 1) + last


def words_of(saved, question, context):
    corpus = Corpus.of([Example("", "", context, question, [], None)])
    questions = Questions(corpus, saved.vocabulary.look_up(corpus.words, None))
    return questions[[0]].map(torch.tensor).words


def test_the_longest_question_is_read_to_its_end(transformer):
    reader = Reader.load(f"hf:{transformer}")
    fox, owl = (reader.answer(question_of(LIMIT, last), CONTEXT) for last in ("fox", "owl"))
    assert fox.score != pytest.approx(owl.score, rel=1e-4)
    with pytest.raises(QAError, match=TOO_LONG):
        reader.answer(question_of(LIMIT + 1), CONTEXT)


def test_no_batch_holds_part_of_a_question(transformer):
    saved = SavedModel.load(f"hf:{transformer}")
    rows = words_of(saved, question_of(LIMIT), CONTEXT).subwords
    assert len(rows.ids) > 1 and rows.ids.shape[1] == 64
    assert ((rows.types == 0).sum(1) == LIMIT + 2).all()
    with pytest.raises(QAError, match=TOO_LONG):
        words_of(saved, question_of(LIMIT + 1), CONTEXT)


@pytest.fixture
def long_text(transformer):
    saved = SavedModel.load(f"hf:{transformer}")
    return saved.network.embedding, words_of(saved, QUESTION, f"{CONTEXT} " * 400)


@torch.no_grad()
def test_several_calls_give_the_states_of_one(long_text):
    (part, words), calls = long_text, []
    part.body.register_forward_pre_hook(
        lambda body, _, given: calls.append(given["input_ids"].numel()), with_kwargs=True
    )
    states = part.read(words).states
    assert len(calls) > 1 and max(calls) <= embedding.AT_ONCE_ON_CPU
    part.training = True  # for one call; the body stays without dropout
    assert torch.allclose(states, part.read(words).states, atol=1e-5)
    assert calls[-1] == words.subwords.ids.numel()


def test_a_gpu_gets_a_long_text_in_several_calls(long_text):
    """The meta device takes a GPU's path. It holds no values, so BERT itself cannot run on it."""
    (part, words), calls = long_text, []

    def body(input_ids, **others):
        calls.append(input_ids.numel())
        return SimpleNamespace(last_hidden_state=torch.empty(*input_ids.shape, 16, device="meta"))

    part.body.forward = body
    rows = SubwordRows(*(each.to("meta") for each in words.subwords))
    assert part.read(words._replace(subwords=rows)).states.shape == (len(rows.ends), 32)
    assert len(calls) > 1 and max(calls) <= embedding.AT_ONCE_ON_GPU
    assert sum(calls) == rows.ids.numel()
