"""What a transformer is given: the whole question, and a bounded number of windows in a call."""

from types import SimpleNamespace

import pytest
import torch
from fastapi.testclient import TestClient

from qa_lightning import QAError, Reader
from qa_lightning.batch import SubwordRows
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.files.examples import Example
from qa_lightning.inference.engine import Engine
from qa_lightning.model.embeddings import transformer as embedding
from qa_lightning.serving.app import build_app
from qa_lightning.storage.checkpoint import SavedModel
from tests.support import CONTEXT, QUESTION, qa, read_json, record, refusal, train, write_records
from tests.transformers_made_here import settings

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


def test_every_command_names_the_limit(transformer, sample, capsys):
    asked = {"short": QUESTION, "middle": question_of(30), "long": question_of(LIMIT + 1)}
    file = write_records("own.jsonl", *(record(key, question=text) for key, text in asked.items()))
    own = f"data.train={file}", f"data.dev={file}", "encoder=none", "decoder=affine"
    train(sample, "run", *settings(transformer), *own, "embedding.max_pieces=32")
    assert "the question has more than 21 subwords" in "".join(capsys.readouterr())
    assert [key for key, text in read_json("run/predictions.json").items() if text] == ["short"]

    hub, long = f"hf:{transformer}", asked["long"]
    qa("export", hub, "--output", "model.onnx")
    for model in (hub, "model.onnx"):
        capsys.readouterr()
        qa("evaluate", model, "--data", file, "--predictions", "found.json")
        assert TOO_LONG in "".join(capsys.readouterr())
        assert [key for key, text in read_json("found.json").items() if text] == ["short", "middle"]
        ask = "ask", model, "--context", CONTEXT, "--question", long
        assert TOO_LONG in refusal(capsys, qa, *ask)
        assert TOO_LONG in refusal(capsys, qa, *ask, "--passages", 2)
    client = TestClient(build_app(Engine(["model.onnx"]), None, None))
    reply = client.post("/answer", json={"question": long, "context": CONTEXT})
    assert reply.status_code == 422 and TOO_LONG in reply.json()["detail"]
    with pytest.raises(QAError, match="more than 21 subwords"):  # the stricter member's limit
        Reader.load(hub, "run").answer(asked["middle"], CONTEXT)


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
