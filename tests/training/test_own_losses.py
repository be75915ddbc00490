"""A user's own losses and auxiliary terms, and what `qa verify` makes of them and of padding."""

from pathlib import Path

import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback

import qa_lightning
from qa_lightning import QAError, Reader
from qa_lightning.model import (
    LSTM,
    Encoder,
    Encoding,
    Loss,
    Sequences,
    masked_softmax,
    register_encoder,
    register_loss,
)
from qa_lightning.model.registry import losses
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.training.contract_checks import CHECKS, Specimen, failure
from tests.support import (
    CONTEXT,
    QUESTION,
    configure,
    is_span_of,
    metrics,
    qa,
    qa_train,
    refusal,
    same_weights,
    train,
    weights,
    write_parts,
)
from tests.transformers_made_here import settings as on_transformer

pytestmark = pytest.mark.usefixtures("own_parts")
OWN = "plugins=[small_states.py,focal.py]", "encoder=small_states", "loss=focal"
SMALL_STATES = """
from qa_lightning.model import LSTM, Encoder, Encoding, add_loss_term, register_encoder


@register_encoder("small_states")
class SmallStates(Encoder):
    def __init__(self, input_size: int, hidden_size: int, dropout: float, *, penalty: float = 0.1):
        super().__init__()
        self.output_size, self.penalty = 2 * hidden_size, penalty
        self.lstm = LSTM(2 * input_size, hidden_size, bidirectional=True)

    def forward(self, context, question):
        evenly = question.mask / question.lengths[:, None]  # (B, Q)
        weights = evenly[:, None].expand(-1, context.states.shape[1], -1)  # (B, P, Q)
        H = self.lstm(context, attended=(weights, question.states))
        sizes = H.square().mean(2).masked_fill(~context.mask, 0)  # (B, P)
        add_loss_term("state_size", self.penalty * sizes.sum(1) / context.lengths)
        return Encoding(H, question.states)
"""


@pytest.fixture(autouse=True)
def small_states():
    Path("small_states.py").write_text(SMALL_STATES)


def with_part(group, name, *overrides):
    config = configure("hidden_size=24", *overrides)
    setattr(config, group, {"name": name})
    return config


def test_each_term_is_logged_trained_on_and_resumed(sample):
    write_parts()
    settings = *OWN, "trainer.log_every_n_steps=4", "data.fraction=0.4"
    train(sample, "run", *settings)
    train(sample, "free", *settings, "encoder.penalty=0")
    for row in metrics("run"):
        focal, size = float(row["train/loss/focal"]), float(row["train/loss/state_size"])
        assert size > 0 and float(row["train/loss"]) == pytest.approx(focal + size, rel=1e-4)
    assert not same_weights(weights("run"), weights("free"))

    def kill(trainer, *_):
        if trainer.global_step == 2:
            raise InterruptedError

    arguments = sample.arguments(*settings, "run_dir=broken", "checkpoint_minutes=0")
    with pytest.raises(QAError):
        qa_lightning.train(*arguments, callbacks=[LambdaCallback(on_train_batch_start=kill)])
    qa_train("resume=broken", OWN[0])
    assert metrics("broken") == metrics("run")


def test_a_loss_can_hold_a_teacher_that_is_neither_trained_nor_saved(sample, run):
    @register_loss("taught")
    class Taught(Loss):
        def __init__(self, *, teacher: str):
            super().__init__()
            self.teacher = SavedModel.load(teacher).network.requires_grad_(False)

        def prepare(self, questions):
            self.questions = questions

        def forward(self, pointers, batch):
            assert not self.teacher.training
            again = self.questions[batch.examples.numpy()].map(torch.tensor)
            taught = self.teacher(again).steps(2).exp()
            soft = -(taught * pointers.steps(2)).sum((1, 2))
            return {"hard": pointers.loss(batch.gold), "soft": soft}

        def total(self, terms):
            return 0.25 * terms["hard"] + 0.75 * terms["soft"]

    train(sample, "run", "loss=taught", f"loss.teacher={run}", "trainer.max_steps=2")
    row = {key: float(value) for key, value in metrics("run")[0].items()}
    mixed = 0.25 * row["train/loss/hard"] + 0.75 * row["train/loss/soft"]
    assert row["train/loss"] == pytest.approx(mixed, rel=1e-4)
    assert weights("run").keys() == weights(run).keys()
    del losses.classes["taught"]
    assert is_span_of(CONTEXT, Reader.load("run").answer(QUESTION, CONTEXT))


def test_a_loss_with_trained_parameters_or_unnamed_terms_is_refused():
    @register_loss("learnt")
    class Learnt(Loss):
        def __init__(self):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.ones(1))

    @register_loss("bare")
    class Bare(Loss):
        def forward(self, pointers, batch):
            return pointers.loss(batch.gold)

    with pytest.raises(QAError, match="loss=learnt: its parameter scale would not be trained"):
        Specimen(with_part("loss", "learnt"))
    assert "must return its terms by name" in failure(CHECKS["shapes"], with_part("loss", "bare"))


@pytest.mark.parametrize(
    "file, old, new, failed",
    [
        ("small_states.py", ".masked_fill(~context.mask, 0)", "", "padding"),
        ("small_states.py", '"state_size"', '"focal"', "failed: shapes"),
        ("focal.py", "return -((1", "return ((1", "overfits a batch"),
    ],
)
def test_verify_checks_the_loss_and_the_terms(capsys, monkeypatch, file, old, new, failed):
    monkeypatch.setattr("qa_lightning.training.contract_checks.TRIES", 1)
    write_parts()
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert failed in refusal(capsys, qa, "verify", *OWN, "decoder=affine")


def test_a_transformer_passes_verify_with_a_smoothed_loss(transformer, capsys):
    parts = "encoder=none", "decoder=affine", "loss=label_smoothing", "no_answer=true"
    qa("verify", *on_transformer(transformer), *parts)
    heading, *lines = capsys.readouterr().out.splitlines()
    assert heading == "transformer + none + affine + label_smoothing"
    assert [line.split()[0] for line in lines] == ["ok"] * len(CHECKS)


@pytest.mark.parametrize("through_an_lstm", [False, True])
@pytest.mark.parametrize("unmasked", [None, "question", "context"])
@pytest.mark.parametrize("pool", ["amax", "amin"])
def test_verify_finds_a_maximum_over_the_padding(through_an_lstm, unmasked, pool):
    @register_encoder("pooled")
    class Pooled(Encoder):
        """Attends both ways, and weighs each token by its most similar one in the other text."""

        def __init__(self, input_size, hidden_size, dropout):
            super().__init__()
            self.output_size = 2 * hidden_size
            self.first = LSTM(input_size, input_size)
            self.lstm = LSTM(3 * input_size, hidden_size, bidirectional=True)

        def summary(self, text, other, other_name):
            scores = text.states @ other.states.mT
            if other_name != unmasked:
                scores = scores.masked_fill(~other.mask[:, None], -1e9 if pool == "amax" else 1e9)
            return masked_softmax(getattr(scores, pool)(2), text.mask)[:, None] @ text.states

        def forward(self, c, q):
            if through_an_lstm:
                c, q = (Sequences(self.first(each), each.lengths) for each in (c, q))
            both = torch.cat([self.summary(c, q, "question"), self.summary(q, c, "context")], 2)
            everywhere = torch.ones_like(c.states[:, :, :1])
            return Encoding(self.lstm(c, attended=(everywhere, both)), q.states)

    cause = failure(CHECKS["padding"], with_part("encoder", "pooled"))
    if unmasked:
        assert cause.startswith(f"the {unmasked}'s padding changes the scores")
    else:
        assert cause is None
